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
}

func (e *executable) Scratch(step int) sym.Expr {
	total := sym.Zero
	for _, b := range e.recipes[step].Scratch {
		total = total.Add(footprint(b))
	}
	return total
}

func (e *executable) Tactic(step int) string { return e.recipes[step].Tactic }

// maxGraphs bounds the sets of addresses that one binding keeps a graph for. Each session has its own.
const maxGraphs = 64

type binding struct {
	*executable
	stream *stream
	layout *backend.Layout
	places map[*plan.Buffer]backend.Place // of scratch buffers
	stages [][]boundStage                 // by step
	blocks []int                          // those that the steps use
	graphs []replay                       // the most recently used first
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
	b := &binding{executable: e, stream: s.(*stream), layout: layout, places: map[*plan.Buffer]backend.Place{}, stages: make([][]boundStage, len(e.recipes))}
	for step, recipe := range e.recipes {
		next := layout.Scratch[step]
		for _, scratch := range recipe.Scratch {
			b.places[scratch] = next
			next.Offset += footprint(scratch).Eval(layout.Sizes)
		}
		for _, stage := range recipe.Stages {
			b.stages[step] = append(b.stages[step], e.bindStage(stage, layout.Sizes))
			for _, p := range stage.Pointers() {
				if p.Buffer.Role != plan.Constant && !slices.Contains(b.blocks, b.place(p.Buffer).Block) {
					b.blocks = append(b.blocks, b.place(p.Buffer).Block)
				}
			}
		}
	}
	return b, nil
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
		return b.places[buffer]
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
	for _, stage := range slices.Concat(b.stages[first:end]...) {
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
		return errors.Join(b.remember(blocks), b.enqueue(b.stream.active, blocks, 0, len(b.stages)))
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
	for _, stage := range slices.Concat(b.stages...) {
		if stage.product != nil {
			b.stream.note(stage.product.Close())
		}
	}
}
