package executor

import (
	"context"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// maxBindings bounds the shapes for which one segment of one caller stays bound.
const maxBindings = 64

// A frame is one caller's memory and bindings for one routine.
type frame struct {
	*routine
	caller *caller
	stream backend.Stream
	memory []backend.Memory // by block
	places []backend.Place  // by buffer ID, for the segments bound so far in this run
	states []segmentState
	// results holds the outputs of a body, and those of the root that cannot be written in place.
	results []holder
}

type segmentState struct {
	arena    holder
	bindings []*binding // the most recently used first
	bodies   []*frame
	held     []holder // a control's own memory
}

type binding struct {
	backend.Binding
	*placement
	key []int64
}

// A holder is memory that grows on demand.
type holder struct {
	backend.Memory
	capacity int64
}

// maxSlack bounds what a holder takes beyond its need.
const maxSlack = 4 << 20

// ensure makes room for bytes, dropping the contents if it has to grow. What grows a little in
// each call, as with a decoder's past, then seldom has to, since freeing waits for the device.
func (h *holder) ensure(stream backend.Stream, bytes int64) error {
	if bytes = max(bytes, backend.Alignment); bytes <= h.capacity {
		return nil
	}
	bytes = max(bytes, h.capacity+min(h.capacity, maxSlack))
	h.release(stream)
	memory, err := stream.Alloc(bytes)
	if err == nil {
		*h = holder{memory, bytes}
	}
	return err
}

func (h *holder) release(stream backend.Stream) {
	if h.capacity > 0 {
		stream.Free(h.Memory)
	}
	*h = holder{}
}

func newFrame(c *caller, r *routine) *frame {
	f := &frame{
		routine: r, caller: c, stream: c.streams[r.device], memory: make([]backend.Memory, r.arenas+len(r.segments)),
		places: make([]backend.Place, len(r.Buffers)), states: make([]segmentState, len(r.segments)), results: make([]holder, len(r.Outputs)),
	}
	for id, block := range r.blocks {
		f.places[id].Block = max(block, 0)
	}
	for i, s := range r.segments {
		for _, body := range s.bodies {
			f.states[i].bodies = append(f.states[i].bodies, newFrame(c, body))
		}
		if s.Then != nil {
			f.states[i].held = make([]holder, len(s.Then.Outputs)+2)
		}
	}
	return f
}

func (f *frame) close() {
	for i := range f.states {
		state := &f.states[i]
		for _, b := range state.bindings {
			b.Close()
		}
		for _, body := range state.bodies {
			body.close()
		}
		for _, h := range append(state.held, state.arena) {
			h.release(f.stream)
		}
	}
	for _, h := range f.results {
		h.release(f.stream)
	}
}

// locate returns the memory of an operand that starts its buffer.
func (f *frame) locate(o plan.Operand) backend.Memory {
	place := f.places[o.Buffer.ID]
	return f.memory[place.Block].At(place.Offset)
}

// provide says where an External buffer is.
func (f *frame) provide(o plan.Operand, m backend.Memory) { f.memory[f.blocks[o.Buffer.ID]] = m }

func (f *frame) bytes(o plan.Operand) int64 {
	bytes := float64(o.Buffer.DType.Size()) // exact up to maxArena, and safe from overflow beyond
	for _, size := range o.Shape {
		bytes *= float64(size.EvalCapped(f.caller.sizes, maxArena))
	}
	return int64(min(bytes, maxArena))
}

func (f *frame) shape(o plan.Operand) []int { return sym.EvalAll(o.Shape, f.caller.sizes) }

// hold gives an output memory of the frame's own.
func (f *frame) hold(output int) error {
	err := f.results[output].ensure(f.stream, f.bytes(f.Outputs[output]))
	f.provide(f.Outputs[output], f.results[output].Memory)
	return err
}

// run executes the routine, whose inputs have been provided.
func (f *frame) run(ctx context.Context) error {
	for i, s := range f.segments {
		if err := ctx.Err(); err != nil {
			return err
		}
		b, err := f.bindWithArena(i)
		if err != nil {
			return err
		}
		if s.Then == nil {
			err = f.provideOutputs()
		}
		if err == nil {
			err = f.caller.launch(ctx, s, b, f.memory)
		}
		if err == nil && s.Then != nil {
			err = f.control(ctx, s.Then, &f.states[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *frame) bindWithArena(number int) (*binding, error) {
	b, err := f.bind(number)
	if err != nil {
		return nil, err
	}
	arena := &f.states[number].arena
	err = arena.ensure(f.stream, b.total)
	f.memory[f.arenas+number] = arena.Memory
	return b, err
}

func (f *frame) provideOutputs() error {
	if f == f.caller.root {
		return f.caller.provideOutputs()
	}
	for i := range f.Outputs {
		if err := f.hold(i); err != nil {
			return err
		}
	}
	return nil
}

// bind returns a segment's binding for the current sizes. A binding exists only for sizes that
// passed the segment's checks, so a call that finds one need not check again.
func (f *frame) bind(number int) (*binding, error) {
	s, state, sizes := f.segments[number], &f.states[number], f.caller.sizes
	at := slices.IndexFunc(state.bindings, func(b *binding) bool {
		for i, id := range s.symbols {
			if b.key[i] != sizes[id] {
				return false
			}
		}
		return true
	})
	if at < 0 {
		fresh, err := f.newBinding(s, number)
		if err != nil {
			return nil, err
		}
		if at = len(state.bindings); at == maxBindings {
			at--
			state.bindings[at].Close()
		}
		state.bindings = append(state.bindings[:at], fresh)
	}
	b := state.bindings[at]
	copy(state.bindings[1:], state.bindings[:at])
	state.bindings[0] = b
	if len(f.segments) > 1 {
		f.settle(s, b.offsets)
	}
	return b, nil
}

func (f *frame) settle(s *segment, offsets []int64) {
	for i, t := range s.arena.tenants {
		if t.buffer != nil {
			f.places[t.buffer.ID].Offset = offsets[i]
		}
	}
}

func (f *frame) newBinding(s *segment, number int) (*binding, error) {
	sizes := f.caller.sizes
	for _, c := range s.Checks {
		if !c.HoldsAt(sizes) {
			return nil, f.caller.runtime.program.Explain(c, sizes)
		}
	}
	b := &binding{placement: s.arena.place(sizes)}
	for _, id := range s.symbols {
		b.key = append(b.key, sizes[id])
	}
	f.settle(s, b.offsets)
	layout := &backend.Layout{Sizes: slices.Clone(sizes), Buffers: slices.Clone(f.places), Scratch: make([]backend.Place, len(s.Steps))}
	for i, t := range s.arena.tenants {
		if t.buffer == nil {
			layout.Scratch[t.first] = backend.Place{Block: f.arenas + number, Offset: b.offsets[i]}
		}
	}
	var err error
	if b.Binding, err = s.executable.Bind(f.stream, layout); err != nil {
		return nil, err
	}
	f.caller.runtime.bindings.Add(1)
	return b, nil
}
