package cuda

import (
	"context"
	"errors"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/backend/cuda/internal/kernel"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

type executable struct {
	*device
	recipes []*kernel.Recipe // by step
	// A decoder binds for each token, so what does not depend on the sizes is worked out here.
	scratch      []sym.Expr // bytes, by step
	scratchParts map[*plan.Buffer]scratchPart
	variables    []*plan.Buffer // those that the steps use, but for constants
}

type scratchPart struct {
	step   int
	offset sym.Expr
}

func (d *device) newExecutable(recipes []*kernel.Recipe) *executable {
	e := &executable{device: d, recipes: recipes, scratch: make([]sym.Expr, len(recipes)), scratchParts: map[*plan.Buffer]scratchPart{}}
	seen := map[*plan.Buffer]bool{}
	for step, recipe := range recipes {
		for _, b := range recipe.Scratch {
			e.scratchParts[b] = scratchPart{step, e.scratch[step]}
			e.scratch[step] = e.scratch[step].Add(footprint(b))
		}
		for _, stage := range recipe.Stages {
			for _, p := range stage.Pointers() {
				if p.Buffer.Role != plan.Constant && !seen[p.Buffer] {
					e.variables, seen[p.Buffer] = append(e.variables, p.Buffer), true
				}
			}
		}
	}
	return e
}

func (e *executable) Scratch(step int) sym.Expr { return e.scratch[step] }

func (e *executable) Tactic(step int) string { return e.recipes[step].Tactic }

// maxGraphs bounds the sets of addresses that one binding keeps a graph for. Each session has its own.
const maxGraphs = 64

type binding struct {
	*executable
	stream *stream
	layout *backend.Layout
	stages [][]boundStage // by step
	blocks []int          // those that the steps use
	graphs []replay       // the most recently used first
}

type boundStage struct {
	*kernel.Stage
	kernel  *kernel.Kernel
	product *driver.Product // nil unless the library serves these sizes
}

// A replay is the graph for one set of addresses. It is captured when they come a second time,
// so that a caller whose tensors always move does not pay for graphs that are never replayed.
type replay struct {
	addresses []uint64
	graph
}

func (e *executable) Bind(s backend.Stream, layout *backend.Layout) (backend.Binding, error) {
	return &binding{executable: e, stream: s.(*stream), layout: layout, stages: make([][]boundStage, len(e.recipes))}, nil
}

// stagesOf binds a step as it is first launched, so that the GPU works on those before it meanwhile.
func (b *binding) stagesOf(step int) []boundStage {
	if b.stages[step] == nil {
		for _, stage := range b.recipes[step].Stages {
			b.stages[step] = append(b.stages[step], b.bindStage(stage, b.layout.Sizes))
		}
	}
	return b.stages[step]
}

func (d *device) bindStage(stage *kernel.Stage, sizes []int64) boundStage {
	bound := boundStage{Stage: stage, kernel: stage.Variants[d.choose(stage, sizes)]}
	if p := stage.Product; p != nil {
		operands := map[tensor.DType]int{tensor.Float32: driver.LtFloat32, tensor.Float16: driver.LtFloat16, tensor.BFloat16: driver.LtBFloat16}
		shape := driver.ProductShape{Operands: operands[p.A.Buffer.DType], TF32: p.TF32, WorkspaceBytes: p.Workspace.Buffer.Count.Eval(nil),
			Batch: p.Batch.Eval(sizes), M: p.M.Eval(sizes), N: p.N.Eval(sizes), K: p.K.Eval(sizes)}
		if min(shape.Batch, shape.M, shape.N, shape.K) > 0 {
			bound.product, _ = d.lt.Plan(shape) // without a plan the kernel stands in
		}
	}
	return bound
}

func (b *binding) place(buffer *plan.Buffer) backend.Place {
	if buffer.ID < 0 {
		part := b.scratchParts[buffer]
		place := b.layout.Scratch[part.step]
		place.Offset += part.offset.Eval(b.layout.Sizes)
		return place
	}
	return b.layout.Buffers[buffer.ID]
}

// enqueue puts the steps from first up to end in a CUDA stream.
func (b *binding) enqueue(into driver.Stream, blocks []backend.Memory, first, end int) error {
	sizes := b.layout.Sizes
	var locate locator = func(buffer *plan.Buffer) uint64 {
		if buffer.Role == plan.Constant {
			return b.constants[buffer]
		}
		place := b.place(buffer)
		return blocks[place.Block].Address + uint64(place.Offset)
	}
	for step := first; step < end; step++ {
		for _, stage := range b.stagesOf(step) {
			if p := stage.Product; stage.product != nil &&
				stage.product.Launch(into, locate.at(p.A, sizes), locate.at(p.B, sizes), locate.at(p.Result, sizes), locate.at(p.Workspace, sizes)) == nil {
				continue
			}
			for turn := range stage.Launches.Eval(sizes) {
				if err := b.launch(b.stream, into, stage.kernel, turn, sizes, locate); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (b *binding) Launch(_ context.Context, blocks []backend.Memory) error {
	if len(b.stages) == 0 {
		return nil
	}
	if b.stream.recording {
		return b.enqueue(b.stream.active, blocks, 0, len(b.stages))
	}
	at := slices.IndexFunc(b.graphs, func(r replay) bool {
		return slices.EqualFunc(r.addresses, b.blocks, func(address uint64, block int) bool { return address == blocks[block].Address })
	})
	if at < 0 {
		return errors.Join(b.enqueue(b.stream.active, blocks, 0, len(b.stages)), b.remember(blocks))
	}
	r := b.graphs[at]
	copy(b.graphs[1:], b.graphs[:at])
	b.graphs[0] = r
	return b.stream.launchGraph(&b.graphs[0].graph, func() error { return b.enqueue(b.stream.active, blocks, 0, len(b.stages)) })
}

func (b *binding) remember(blocks []backend.Memory) (err error) {
	if last := len(b.graphs) - 1; len(b.graphs) == maxGraphs {
		err, b.graphs = b.graphs[last].close(), b.graphs[:last]
	}
	if b.blocks == nil {
		for _, buffer := range b.variables {
			if block := b.place(buffer).Block; !slices.Contains(b.blocks, block) {
				b.blocks = append(b.blocks, block)
			}
		}
	}
	addresses := make([]uint64, len(b.blocks))
	for i, block := range b.blocks {
		addresses[i] = blocks[block].Address
	}
	b.graphs = slices.Insert(b.graphs, 0, replay{addresses: addresses})
	return err
}

// Profile times each step as the mean of a few runs in one graph, which is how steps follow one
// another in a call. A step that updates its result in place can run only once.
func (b *binding) Profile(ctx context.Context, blocks []backend.Memory) ([]float64, error) {
	seconds := make([]float64, len(b.stages))
	for step := range seconds {
		b.stagesOf(step) // which is not to be timed
		work := func() error { return b.enqueue(b.stream.active, blocks, step, step+1) }
		err := ctx.Err()
		if err == nil && b.recipes[step].InPlace {
			seconds[step], err = b.stream.active.Time(work)
		} else if err == nil {
			seconds[step], err = b.stream.timeRepeated(10, work)
		}
		if err != nil {
			return nil, err
		}
	}
	return seconds, nil
}

func (b *binding) Close() {
	for _, r := range b.graphs {
		b.stream.note(r.close())
	}
	for _, stages := range b.stages {
		for _, stage := range stages {
			if stage.product != nil {
				b.stream.note(stage.product.Close())
			}
		}
	}
}
