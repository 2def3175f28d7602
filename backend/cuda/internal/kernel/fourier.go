package kernel

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func (c *cook) fourier() {
	const (
		usualPoints, mostPoints = 2048, 8192 // in a block; the most fit any GPU's shared memory
		linesAcross             = 8          // two sectors of neighbours
		banks                   = 16         // of complex numbers
		mostThreads             = 512
	)
	step, axis := c.step, c.step.Axes[0]
	bins, rowAxes := int(step.Shape[axis].Typical()), step.Shape[:len(step.Shape)-1]
	points, inner := int(step.Sizes[0].Typical()), sym.Product(rowAxes[axis+1:])
	lines, radices := sym.Product(rowAxes[:axis]).Mul(inner), radicesOf(points)

	loadsAcross, strides := inner != sym.One, step.Output.Strides
	transposes := len(strides) > 2 && strides[len(strides)-2] != sym.Int(2)
	together := max(usualPoints/points, 1)
	if loadsAcross || transposes {
		together = max(together, min(linesAcross, mostPoints/points))
	}
	together = 1 << (bits.Len(uint(together)) - 1)

	// An odd stride between threads, and an odd number of shares between lines, spread accesses over the banks.
	gapAfter, share := radices[0], max(banks/together, 1)
	if gapAfter%2 == 1 {
		gapAfter = points + 1
	}
	pitch := (ceilDiv(points+points/gapAfter, share) | 1) * share

	s := newSource("fourier", min(ceilDiv(together*points/radices[0], 32)*32, mostThreads))
	s.Shared = together * pitch * 8
	s.epilogue(step.Epilogue, step.Output, tensor.Float32, 2)
	s.prologue(step.Prologue, 0, 2)
	s.defineAll("LINES", lines, "INNER", inner, "POINTS", points, "BINS", bins, "TOGETHER", together, "PITCH", pitch, "GAP_AFTER", gapAfter,
		"LOADS_ACROSS", loadsAcross, "STORES_ACROSS", loadsAcross != transposes, "ROOTS", rootsFor(points, radices),
		"RADICES", strings.ReplaceAll(strings.Trim(fmt.Sprint(radices), "[]"), " ", ", "))
	c.add(s.finish(blocksFor(lines, together), "butterfly.cu", "fourier.cu"))
}

// radicesOf splits a length into the fewest passes, as evenly as may be, the largest first.
// A short one takes two even so, since a thread with a line to itself would use a quarter of each sector.
func radicesOf(points int) []int {
	const largest = 16
	var split func(rest, most int) []int
	split = func(rest, most int) (best []int) {
		if rest == 1 {
			return []int{}
		}
		for radix := 2; radix <= most; radix++ {
			if rest%radix != 0 || radix == points {
				continue
			}
			if later := split(rest/radix, radix); later != nil && (best == nil || len(later)+1 < len(best)) {
				best = append([]int{radix}, later...)
			}
		}
		return best
	}
	if radices := split(points, largest); len(radices) > 0 {
		return radices
	}
	return []int{points}
}

// rootsFor lists each pass's turns in the order that threads read them, and then those that separate a real signal.
func rootsFor(points int, radices []int) plan.Operand {
	all, roots, done := number.RootsOfUnity[float32](2*points), []float32{1, 0}, 1
	for _, radix := range radices {
		for i := done; i < done*radix; i++ {
			power := i / done * (i % done) * (2 * points / (done * radix))
			roots = append(roots, all[2*power:][:2]...)
		}
		done *= radix
	}
	roots = append(roots, all[:points/2*2+2]...)
	data, _ := tensor.Of(roots, len(roots))
	return plan.Operand{Buffer: &plan.Buffer{ID: -1, Role: plan.Constant, DType: tensor.Float32, Count: sym.Int(len(roots)), Data: data}}
}
