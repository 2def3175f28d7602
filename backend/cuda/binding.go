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
	product *driver.Product // nil if the product is empty
}

// A replay is the graph for one set of addresses. It is captured when they come a second time,
// so that a caller whose tensors always move does not pay for graphs that are never replayed.
type replay struct {
	addresses []uint64
	graph     driver.Graph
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
			bound, err := e.bindStage(stage, layout.Sizes)
			if err != nil {
				b.Close()
				return nil, err
			}
			b.stages[step] = append(b.stages[step], bound)
			for _, p := range stage.Pointers() {
				if p.Buffer.Role != plan.Constant && !slices.Contains(b.blocks, b.place(p.Buffer).Block) {
					b.blocks = append(b.blocks, b.place(p.Buffer).Block)
				}
			}
		}
	}
	return b, nil
}

func (d *device) bindStage(stage *kernel.Stage, sizes []int64) (bound boundStage, err error) {
	bound.Stage = stage
	if p := stage.Product; p != nil {
		operands := map[tensor.DType]int{tensor.Float32: driver.LtFloat32, tensor.Float16: driver.LtFloat16, tensor.BFloat16: driver.LtBFloat16}
		shape := driver.ProductShape{Operands: operands[p.A.Buffer.DType], TF32: p.TF32, WorkspaceBytes: p.Workspace.Buffer.Count.Eval(nil),
			Batch: p.Batch.Eval(sizes), M: p.M.Eval(sizes), N: p.N.Eval(sizes), K: p.K.Eval(sizes)}
		if min(shape.Batch, shape.M, shape.N, shape.K) > 0 {
			bound.product, err = d.lt.Plan(shape)
		}
		return bound, err
	}
	bound.kernel = stage.Variants[d.choose(stage, sizes)]
	return bound, nil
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
		var err error
		switch p := stage.Product; {
		case p == nil:
			for turn := int64(0); turn < stage.Launches.Eval(sizes) && err == nil; turn++ {
				err = b.launch(b.stream, into, stage.kernel, turn, sizes, locate)
			}
		case stage.product != nil:
			err = stage.product.Launch(into, locate.at(p.A, sizes), locate.at(p.B, sizes), locate.at(p.Result, sizes), locate.at(p.Workspace, sizes))
		default: // a sum of nothing
			err = into.Fill(locate.at(p.Result, sizes), 0, 4*p.Batch.Mul(p.M).Mul(p.N).Eval(sizes))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *binding) Launch(_ context.Context, blocks []backend.Memory) (err error) {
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
	if r.graph == 0 {
		if r.graph, err = b.stream.capture(func() error { return b.enqueue(b.stream.own, blocks, 0, len(b.stages)) }); err != nil {
			return err
		}
	}
	copy(b.graphs[1:], b.graphs[:at])
	b.graphs[0] = r
	return r.graph.Launch(b.stream.active)
}

func (b *binding) remember(blocks []backend.Memory) (err error) {
	if last := len(b.graphs) - 1; len(b.graphs) == maxGraphs {
		err, b.graphs = b.graphs[last].graph.Close(), b.graphs[:last]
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
		work := func() error { return b.enqueue(b.stream.own, blocks, step, step+1) }
		err := ctx.Err()
		if err == nil && b.recipes[step].InPlace {
			seconds[step], err = b.stream.own.Time(work)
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
		b.stream.note(r.graph.Close())
	}
	for _, stage := range slices.Concat(b.stages...) {
		if stage.product != nil {
			b.stream.note(stage.product.Close())
		}
	}
}
