package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A cook writes one recipe.
type cook struct {
	*Machine
	*Recipe
	step *plan.Step
	// Its neighbours in the run. The first two are nil at the start.
	previous       *plan.Step
	previousRecipe *Recipe
	later          []*plan.Step
	apart          bool // see standsApart
	backwards      bool // see goBackwards
	err            error
}

// WriteAll returns the recipe for each of a run of steps.
func (m *Machine) WriteAll(steps []*plan.Step) ([]*Recipe, error) {
	recipes := make([]*Recipe, len(steps))
	deferred, backwards := 0, goBackwards(steps)
	for i, step := range steps {
		tactic, err := tactics.For(step)
		if err != nil {
			return nil, err
		}
		c := &cook{Machine: m, Recipe: &Recipe{Tactic: tactic.Name}, step: step, later: steps[i+1:], backwards: backwards[i]}
		if i > 0 {
			c.previous, c.previousRecipe = steps[i-1], recipes[i-1]
		}
		c.apart = len(c.later) == 0 && standsApart(step, steps[:i])
		if tactic.Write(c); c.err != nil {
			return nil, c.err
		}
		if recipes[i] = c.Recipe; step.Deferred {
			deferred++
		} else if deferred > 0 {
			bundle(recipes[i-deferred : i+1])
			deferred = 0
		}
		c.yield()
	}
	return recipes, nil
}

// yield lets the kernel after a generated one start before that one's own wait ends, which hides its
// launch. A large product must not: its blocks would take the first processors to come free, rather
// than spread over all.
func (c *cook) yield() {
	const largeWeights = 1 << 20
	if len(c.later) == 0 || c.step.Op != plan.Map && c.step.Tactic != "generated" {
		return
	}
	if next := c.later[0]; (next.Op == ir.Conv || next.MultipliesMatrices()) && sym.Product(next.Inputs[1].Shape).Typical() >= largeWeights {
		return
	}
	for _, stage := range c.Stages {
		for _, k := range stage.Variants {
			k.yield()
		}
	}
}

func (k *Kernel) yield() { k.Source = "#define YIELDS\n" + k.Source }

// goBackwards says of each step whether it should take its tiles from the last. Products alternate, and
// other kernels go forwards, so that each starts with the results that are still in the cache.
func goBackwards(steps []*plan.Step) []bool {
	backwards := make([]bool, len(steps)+1)
	for i, step := range slices.Backward(steps) {
		backwards[i] = (step.Op == ir.Conv && step.Tactic == "product" || step.MultipliesMatrices()) && !backwards[i+1]
	}
	return backwards
}

// standsApart reports whether a Map can run beside the steps before it: it reads only constants,
// and fills a part of an output that they do not read. Parts never overlap, and lie in no arena.
func standsApart(step *plan.Step, before []*plan.Step) bool {
	apart := step.Op == plan.Map && step.Output.Buffer.Role == plan.External
	step.Reads(func(b *plan.Buffer) { apart = apart && b.Role == plan.Constant })
	return apart && timesRead(step.Output.Buffer, before...) == 0
}

func timesRead(buffer *plan.Buffer, steps ...*plan.Step) (times int) {
	for _, step := range steps {
		step.Reads(func(b *plan.Buffer) { times += int(number.Truth(b == buffer)) })
	}
	return times
}

func (c *cook) add(k *Kernel) *Stage { return c.addStage(&Stage{Variants: []*Kernel{k}}) }

// onlyIf adds stages that run, and take scratch space, only at the sizes where a condition is 1.
func (c *cook) onlyIf(condition sym.Expr, write func()) {
	if condition.UpperBound() < 1 {
		return
	}
	stages, scratch := len(c.Stages), len(c.Scratch)
	write()
	for _, stage := range c.Stages[stages:] {
		stage.Launches, stage.Work = stage.Launches.Mul(condition), stage.Work.Mul(condition)
	}
	for _, b := range c.Scratch[scratch:] {
		b.Count = b.Count.Mul(condition)
	}
}

func (c *cook) addStage(stage *Stage) *Stage {
	stage.Launches, c.Stages = sym.One, append(c.Stages, stage)
	return stage
}

func newBuffer(dtype tensor.DType, count sym.Expr) *plan.Buffer {
	return &plan.Buffer{ID: -1, DType: dtype, Count: count}
}

func (c *cook) scratch(dtype tensor.DType, count sym.Expr) *plan.Buffer {
	c.Scratch = append(c.Scratch, newBuffer(dtype, count))
	return c.Scratch[len(c.Scratch)-1]
}

// derive adds a kernel that fills a new buffer from an operand: once, during the build, if the
// operand is constant, and otherwise in each call.
func (c *cook) derive(from plan.Operand, dtype tensor.DType, count sym.Expr, write func(to *plan.Buffer) *Kernel) *plan.Buffer {
	to := newBuffer(dtype, count)
	k := write(to)
	if _, static := sym.Static(slices.Concat(k.Sizes, k.Divisors)); static && from.Buffer.Role == plan.Constant && from.Offset.IsConst() && count.IsConst() {
		to.Role, c.Packed, c.Packing = plan.Constant, append(c.Packed, to), append(c.Packing, k)
	} else {
		c.Scratch = append(c.Scratch, to)
		c.add(k)
	}
	return to
}

// blocksFor returns the grid in which each block does perBlock of the items.
func blocksFor(items sym.Expr, perBlock int) func([]int64) int64 {
	return func(sizes []int64) int64 { return ceilDiv(items.Eval(sizes), int64(perBlock)) }
}

func ceilDiv[T int | int64](a, b T) T { return (a + b - 1) / b }

func roundUp(e sym.Expr, multiple int) sym.Expr {
	return e.CeilDiv(sym.Int(multiple)).Mul(sym.Int(multiple))
}
