package kernel

import (
	"fmt"

	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func (c *cook) depthwise() { c.convolution().direct() }

// plainWeights returns the weights as [z, y, x, a group's channels, out], in the type of the sums.
func (v *convolution) plainWeights() plan.Operand {
	w := v.w.Transposed([]int{1, 2, 3, 4, 0})
	if w.Buffer.DType != v.step.Compute && v.step.Compute.IsFloat() {
		w = v.copyInto(w.Shape, w)
	}
	return v.copyAs(v.mode().sums(), w.Shape, w)
}

// describe writes what conv_plain.cu needs. The weights must be the plain ones.
func (v *convolution) describe(s *source) {
	s.defineWindow("PLAIN_", &v.window, alongZ, alongY, alongX)
	s.defineAll("IMAGE", v.x, "WEIGHTS", v.w, "SIZE_Z", v.x.Shape[1], "SIZE_Y", v.x.Shape[2], "SIZE_X", v.x.Shape[3], "CHANNELS", v.x.Shape[4],
		"GROUP_IN", sym.Int(v.in), "GROUP_OUT", sym.Int(v.out), "ALL_OUT", sym.Int(v.groups*v.out))
	s.include("conv_plain.cu")
}

// direct is the tactic for groups that tensor cores cannot serve. A thread computes a few
// neighbours along a row, which share their loads. How many does not affect bits.
func (v *convolution) direct() {
	v.Tactic, v.w = "direct, "+v.mode().String(), v.plainWeights()
	channels, across := sym.Int(v.groups*v.out), v.window.out[alongX]
	threads := func(t tile) sym.Expr {
		return sym.Product([]sym.Expr{v.x.Shape[0], v.window.out[alongZ], v.window.out[alongY], across.CeilDiv(sym.Int(t.rows)), channels.Div(sym.Int(t.columns))})
	}
	area, widest := v.taps[alongZ]*v.taps[alongY]*v.taps[alongX], runWidth(channels, tensor.Float32)
	small, large := tile{rows: 2, columns: min(widest, 2)}, tile{rows: 8, columns: widest}
	if across.MultipleOf(7) && !across.MultipleOf(8) {
		large.rows = 7
	}
	// A large tile saves loads, unless it leaves too few threads to hide their latency.
	cost := func(t tile, sizes []int64) float64 {
		return float64(number.Truth((t == large) != (threads(large).Eval(sizes) > int64(128*v.Processors))))
	}
	v.addCheapest([]tile{small, large}, false, sym.Symbols(threads(small)), cost, func(t tile) *Kernel {
		s := newSource(fmt.Sprintf("direct conv %dx%d", t.rows, t.columns), 128)
		s.epilogue(v.step.Epilogue, v.step.Output, v.mode().sums(), t.columns)
		s.defineAll("T", v.step.Compute, "Sum", v.mode().sums(), "IMAGES", v.x.Shape[0], "PIXELS", t.rows, "OWN_CHANNEL", v.in == 1 && v.out == 1 && v.x.Offset.MultipleOf(t.columns),
			"SMALL_WINDOW", v.in == 1 && (t == small && area <= 49 || area <= 9), "TAPS", v.taps[alongX], "STRIDE", v.strides[alongX], "DILATION", v.dilations[alongX])
		v.describe(s)
		return s.finish(blocksFor(threads(t), s.Threads), "conv_direct.cu")
	})
}
