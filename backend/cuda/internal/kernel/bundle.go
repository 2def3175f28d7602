package kernel

import (
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/sym"
)

// A part is the work of a plain kernel, which can share its launch with others. Its file defines
// work(a, block), for blocks of plainThreads.
type part struct {
	name, file string
	blocks     sym.Expr
	describe   func(*source)
}

func (c *cook) addPart(p part) { c.add(kernelOf(c.apart, p)).part = &p }

// kernelOf returns the kernel in which each part has some of the blocks.
func kernelOf(apart bool, parts ...part) *Kernel {
	s, first, dispatch := newSource(parts[0].name, plainThreads), sym.Zero, ""
	s.Apart = apart
	for i, p := range parts {
		s.enclose(fmt.Sprint("part", i), func() {
			p.describe(s)
			s.include(p.file)
		})
		dispatch = fmt.Sprintf("PART(part%d, %s) %s", i, s.size(first), dispatch)
		first = first.Add(p.blocks)
	}
	s.defineAll("APART", apart, "LAST_PART_FIRST", dispatch)
	return s.finish(blocksFor(first, 1), "bundle.cu")
}

// bundle moves the parts of steps that may run at once into one kernel, in the last one's recipe.
func bundle(recipes []*Recipe) {
	var parts []part
	last := recipes[len(recipes)-1]
	for _, recipe := range recipes {
		recipe.Stages = slices.DeleteFunc(recipe.Stages, func(stage *Stage) bool {
			if stage.part != nil {
				stage.part.blocks = stage.part.blocks.Mul(stage.Launches)
				parts = append(parts, *stage.part)
			}
			return stage.part != nil
		})
		if last.InPlace = last.InPlace || recipe.InPlace; recipe != last {
			recipe.Tactic += ", launched with the next"
		}
	}
	if len(parts) > 0 {
		last.Stages = append(last.Stages, &Stage{Launches: sym.One, Variants: []*Kernel{kernelOf(false, parts...)}})
	}
}
