package cpu

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/step"
	"github.com/trident-compiler/trident/internal/host/hostmemory"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

type executable struct {
	steps     []*step.Compiled
	constants map[int][]byte       // by buffer ID; those that steps read as they are
	variables map[int]*plan.Buffer // by buffer ID
}

// add appends a step. shared holds the memory of the constants that any executable has used.
func (e *executable) add(s *step.Compiled, shared map[*plan.Buffer][]byte) {
	if e.steps == nil {
		e.constants, e.variables = map[int][]byte{}, map[int]*plan.Buffer{}
	}
	e.steps = append(e.steps, s)
	for _, b := range s.Buffers {
		if b.Role != plan.Constant {
			e.variables[b.ID] = b
			continue
		}
		if shared[b] == nil {
			shared[b] = constantMemory(b)
		}
		e.constants[b.ID] = shared[b]
	}
}

// constantMemory aligns a small constant, which is read often. A large one is not worth holding twice.
func constantMemory(b *plan.Buffer) []byte {
	data := b.Data.Bytes()
	if len(data) > 1<<16 && !b.Borrowed {
		return data
	}
	hostmemory.Reserve(int64(len(data)))
	return hostmemory.Intern(append(kernel.Aligned(len(data), 64)[:0], data...))
}

func (e *executable) Scratch(i int) sym.Expr { return e.steps[i].Scratch }
func (e *executable) Tactic(i int) string    { return e.steps[i].Tactic }

func (e *executable) Bind(s backend.Stream, layout *backend.Layout) (_ backend.Binding, err error) {
	defer hostmemory.Catch(&err)
	own, ok := s.(*stream)
	if !ok {
		return nil, errors.New("the stream belongs to another device")
	}
	last := own.latest[e]
	b := &binding{stream: own, sizes: layout.Sizes, steps: make([]boundStep, len(e.steps))}
	count := len(layout.Buffers)
	for id := range e.constants {
		count = max(count, id+1)
	}
	b.memory = make([][]byte, count)
	for id, data := range e.constants {
		b.memory[id] = data
	}
	for id, buffer := range e.variables {
		if size := buffer.Count.Eval(layout.Sizes) * int64(buffer.DType.Size()); size > 0 {
			b.variables = append(b.variables, variable{id, extent{layout.Buffers[id], size}})
		}
	}
	for i, compiled := range e.steps {
		// A decoder's past grows with each token, but most of its steps do not see that.
		if last != nil && !slices.ContainsFunc(compiled.Symbols, func(s sym.Symbol) bool { return last.sizes[s.ID] != layout.Sizes[s.ID] }) {
			b.steps[i].Bound = last.steps[i].Bound
		} else {
			b.steps[i].Bound = compiled.Bind(layout.Sizes)
		}
		if size := compiled.Scratch.Eval(layout.Sizes); size > 0 {
			b.steps[i].scratch = extent{layout.Scratch[i], size}
		}
	}
	own.latest[e] = b
	return b, nil
}

type binding struct {
	stream    *stream
	sizes     []int64
	steps     []boundStep
	variables []variable
	memory    [][]byte // by buffer ID
}

type boundStep struct {
	step.Bound // nil if there is nothing to do
	scratch    extent
}

type variable struct {
	id int
	extent
}

type extent struct {
	backend.Place
	size int64
}

// in returns the extent's memory. Steps check their reads and writes against its length.
func (e extent) in(blocks []backend.Memory) []byte {
	if e.size == 0 {
		return nil
	}
	rest := blocks[e.Block].Host[e.Offset:]
	return rest[:min(e.size, int64(len(rest)))]
}

func (b *binding) Launch(ctx context.Context, blocks []backend.Memory) error {
	return b.run(ctx, blocks, nil)
}

func (b *binding) Profile(ctx context.Context, blocks []backend.Memory) ([]float64, error) {
	seconds := make([]float64, len(b.steps))
	return seconds, b.run(ctx, blocks, seconds)
}

func (b *binding) run(ctx context.Context, blocks []backend.Memory, seconds []float64) error {
	for _, v := range b.variables {
		b.memory[v.id] = v.in(blocks)
	}
	defer b.forget()
	m := &b.stream.machine
	m.Threads, m.Memory = b.stream.device.threads(), b.memory
	for i, s := range b.steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if s.Bound == nil {
			continue
		}
		var start time.Time
		if seconds != nil {
			start = time.Now()
		}
		m.Scratch = s.scratch.in(blocks)
		if err := m.Run(s.Bound); err != nil {
			return err
		}
		if seconds != nil {
			seconds[i] = time.Since(start).Seconds()
		}
	}
	return nil
}

// forget keeps a cached binding from holding on to the caller's tensors, or to an outgrown arena.
func (b *binding) forget() {
	for _, v := range b.variables {
		b.memory[v.id] = nil
	}
}

func (b *binding) Close() {}
