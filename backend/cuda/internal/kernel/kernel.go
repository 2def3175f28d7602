// Package kernel writes the CUDA source for each step of a plan, and says how to launch it.
// It needs no GPU. The kernels are the .cu files here; this code puts in front of one its
// constants, its arguments, and the step's fused programs as functions.
package kernel

import (
	"fmt"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A Machine is what kernels are written for.
type Machine struct {
	Capability  int // 90 for sm_90
	Processors  int
	SharedBytes int // the most that one block may have
	Target      target.Target
	// HasCuBLASLt is asked only where the library would be used, since loading it is slow.
	HasCuBLASLt func() bool
	// MixesSigns reports whether the compiler has Hopper's product of uint8 and int8. It is asked only for one.
	MixesSigns func() bool
}

// MixesSignsSince is NVRTC 12.4, which brought PTX 8.4.
const MixesSignsSince = 12040

// Architecture returns NVRTC's name for the machine.
func (m *Machine) Architecture() string {
	if m.Capability == 90 {
		return "sm_90a"
	}
	return fmt.Sprintf("sm_%d", m.Capability)
}

// CompilerOptions forbids contracting a multiply and an add, which fusion would otherwise allow.
func (m *Machine) CompilerOptions() []string {
	return []string{"--gpu-architecture=" + m.Architecture(), "--std=c++17", "--fmad=false"}
}

// A Recipe is how one step runs. The buffers that it adds to the plan's have negative IDs.
type Recipe struct {
	Tactic string
	// Packing runs once, during the build. It fills Packed from constants.
	Packing []*Kernel
	Packed  []*plan.Buffer
	// Stages run in each call. They may use Scratch.
	Stages  []*Stage
	Scratch []*plan.Buffer
	InPlace bool // the step updates its output, so running it twice is wrong
}

// A Stage is one launch: one of several variants of a kernel, or a library call with a kernel that stands in for it.
type Stage struct {
	Product  *Product
	Variants []*Kernel
	// Launches is 0 at the sizes that the stage does not serve. Where it is above 1, each launch is told its turn.
	Launches sym.Expr
	// Choose picks the variant for concrete sizes. It is nil where there is one.
	Choose func(sizes []int64) int
	// Cost, if not nil, estimates a variant's time. All then give the same bits, so that timing may
	// pick among them, and Work is the size by which a timing applies to a call.
	Cost func(variant int, sizes []int64) float64
	Work sym.Expr

	part *part // its work, if that is the last of its step and can share a launch
}

// A Kernel is source whose entry point takes one structure, which [Kernel.Args] fills.
type Kernel struct {
	Name     string
	Source   string
	Entry    string
	Pointers []Pointer
	Sizes    []sym.Expr
	Literals []uint64
	Sites    []string // the origin of each index check
	Gathers  bool     // it reads at indices that come from data
	Apart    bool     // it ends its run, and does not wait for the kernel before it
	Threads  int
	Shared   int // dynamic bytes
	// arrange, if not nil, returns what a launch takes of Shared, and the blocks in a cluster.
	arrange func(sizes []int64) (shared, cluster int)
	// even asks that no processor take more than its share of the blocks.
	even bool
	// Blocks returns the size of the grid. At 0 there is nothing to do.
	Blocks func(sizes []int64) int64
	Maps   []func(sizes []int64) TensorMap
	// Arguments is set for a user's kernel, which takes Pointers and then these as separate parameters.
	Arguments func(sizes []int64) []int64
}

// A Pointer is an element of a buffer.
type Pointer struct {
	Buffer *plan.Buffer
	Offset sym.Expr
}

// A TensorMap describes a tensor to Hopper's tensor memory accelerator. Axes go from the innermost.
type TensorMap struct {
	Base    Pointer
	Rounded bool     // float32 elements are rounded to tf32 as they load
	Shape   []uint64 // elements
	Strides []uint64 // bytes, from the second axis on
	Box     []uint32 // elements; for an image, the channels and the pixels
	// For an image: the corners of the box in which windows start, and the steps between them.
	Lower, Upper []int32
	Steps        []uint32
}

// A Product is a batch of dense matrix products for cuBLASLt.
type Product struct {
	A, B, Result, Workspace Pointer
	Batch, M, N, K          sym.Expr
	TF32                    bool
}

// A cook writes one recipe.
type cook struct {
	*Machine
	*Recipe
	step  *plan.Step
	next  *plan.Step // nil at the end of a run
	apart bool       // see standsApart
	err   error
}

// WriteAll returns the recipe for each of a run of steps.
func (m *Machine) WriteAll(steps []*plan.Step) ([]*Recipe, error) {
	recipes := make([]*Recipe, len(steps))
	deferred := 0
	for i, step := range steps {
		tactic, err := tactics.For(step)
		if err != nil {
			return nil, err
		}
		c := &cook{Machine: m, Recipe: &Recipe{Tactic: tactic.Name}, step: step}
		if i < len(steps)-1 {
			c.next = steps[i+1]
		}
		c.apart = c.next == nil && standsApart(step, steps[:i])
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
	if c.next == nil || c.step.Op != plan.Map && c.step.Tactic != "generated" ||
		(c.next.Op == ir.Conv || c.next.MultipliesMatrices()) && sym.Product(c.next.Inputs[1].Shape).Typical() >= largeWeights {
		return
	}
	for _, stage := range c.Stages {
		for _, k := range stage.Variants {
			k.Source = "#define YIELDS\n" + k.Source
		}
	}
}

// standsApart reports whether a Map can run beside the steps before it: it reads only constants,
// and fills a part of an output that they do not read. Parts never overlap, and lie in no arena.
func standsApart(step *plan.Step, before []*plan.Step) bool {
	apart := step.Op == plan.Map && step.Output.Buffer.Role == plan.External
	step.Reads(func(b *plan.Buffer) { apart = apart && b.Role == plan.Constant })
	for _, other := range before {
		other.Reads(func(b *plan.Buffer) { apart = apart && b != step.Output.Buffer })
	}
	return apart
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
	if _, static := sym.Static(k.Sizes); static && from.Buffer.Role == plan.Constant && from.Offset.IsConst() && count.IsConst() {
		to.Role, c.Packed, c.Packing = plan.Constant, append(c.Packed, to), append(c.Packing, k)
	} else {
		c.Scratch = append(c.Scratch, to)
		c.add(k)
	}
	return to
}

// Pointers returns what the stage reads and writes.
func (s *Stage) Pointers() []Pointer {
	if p := s.Product; p != nil {
		return []Pointer{p.A, p.B, p.Result, p.Workspace}
	}
	var pointers []Pointer
	for _, k := range s.Variants {
		pointers = append(pointers, k.Pointers...)
	}
	return pointers
}

// Kernels returns every kernel of the recipe.
func (r *Recipe) Kernels() []*Kernel {
	kernels := append([]*Kernel{}, r.Packing...)
	for _, stage := range r.Stages {
		kernels = append(kernels, stage.Variants...)
	}
	return kernels
}

// blocksFor returns the grid in which each block does perBlock of the items.
func blocksFor(items sym.Expr, perBlock int) func([]int64) int64 {
	return func(sizes []int64) int64 { return ceilDiv(items.Eval(sizes), int64(perBlock)) }
}

func ceilDiv[T int | int64](a, b T) T { return (a + b - 1) / b }

func roundUp(e sym.Expr, multiple int) sym.Expr {
	return e.CeilDiv(sym.Int(multiple)).Mul(sym.Int(multiple))
}
