// Package kernel writes the CUDA source for each step of a plan, and says how to launch it.
// It needs no GPU. The kernels are the .cu files here; this code puts in front of one its
// constants, its arguments, and the step's fused programs as functions.
package kernel

import (
	"fmt"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/target"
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
	Divisors []sym.Expr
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
