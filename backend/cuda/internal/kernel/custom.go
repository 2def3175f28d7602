package kernel

import (
	"cmp"
	"slices"

	"github.com/trident-compiler/trident/internal/ir/registry"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// custom launches a user's own kernel.
func (c *cook) custom() {
	step, user := c.step, registry.Lookup(c.step.Name).Kernel
	attributes, err := registry.AttributesOf(&step.Attr)
	if err != nil {
		c.err = err
		return
	}
	launch := func(sizes []int64) (int, []int64) {
		shapes := func(operands []plan.Operand) (all [][]int) {
			for _, o := range operands {
				all = append(all, sym.EvalAll(o.Shape, sizes))
			}
			return all
		}
		return user.Launch(shapes(step.Outputs()), shapes(step.Inputs), attributes)
	}
	k := &Kernel{
		Name: "custom", Source: user.Source, Entry: user.Entry, Threads: cmp.Or(user.Threads, plainThreads),
		Blocks:    func(sizes []int64) int64 { blocks, _ := launch(sizes); return int64(blocks) },
		Arguments: func(sizes []int64) []int64 { _, args := launch(sizes); return args },
	}
	for _, o := range slices.Concat(step.Inputs, step.Outputs()) {
		k.Pointers = append(k.Pointers, Pointer{o.Buffer, o.Offset})
	}
	c.add(k)
}
