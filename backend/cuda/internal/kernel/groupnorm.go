package kernel

import (
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// groupNorm takes three launches: the statistics of each channel over short stretches of pixels,
// those of each group, and the result. It works on channels that lie last, so it needs no transposes.
func (c *cook) groupNorm() {
	const stretch = 16
	step := c.step
	rows, channels := rowsAndColumns(step.Shape)
	images, pixels, groups := step.Shape[0], sym.Product(step.Shape[1:len(step.Shape)-1]), step.Sizes[0]
	stretches := pixels.CeilDiv(sym.Int(stretch))
	parts := plan.Operand{Buffer: c.scratch(tensor.Float32, images.Mul(channels).Mul(stretches).Mul(sym.Int(2)))}
	statistics := plan.Operand{Buffer: c.scratch(tensor.Float32, images.Mul(channels).Mul(sym.Int(2)))}
	phase := func(name string, width int, threads sym.Expr) {
		s := newSource("group norm", plainThreads)
		if name == "NORMALIZE" {
			s.epilogue(step.Epilogue, step.Output, tensor.Float32, width)
		} else {
			s.define("V", width)
		}
		if name != "JOIN" {
			s.prologue(step.Prologue, 0, width)
		}
		s.defineAll(name, true, "STRETCH", stretch, "PARTS", parts, "STATISTICS", statistics, "IMAGES", images, "PIXELS", pixels, "STRETCHES", stretches,
			"CHANNELS", channels, "PER_GROUP", channels.Div(groups), "EPSILON", float32(step.Scalar))
		c.add(s.finish(blocksFor(threads, plainThreads), "groupnorm.cu"))
	}
	narrow, wide := runWidth(channels, tensor.Float32), runWidth(channels, step.Epilogue.DType())
	phase("MEASURE", narrow, images.Mul(stretches).Mul(channels.Div(sym.Int(narrow))))
	phase("JOIN", 1, images.Mul(groups).Mul(sym.Int(plainThreads)))
	phase("NORMALIZE", wide, rows.Mul(channels.Div(sym.Int(wide))))
}
