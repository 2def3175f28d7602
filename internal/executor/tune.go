package executor

import (
	"context"
	"errors"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// maxTuningBytes keeps tuning to shapes that fit easily.
const maxTuningBytes = 4 << 30

// tune has the device time its kernels at each rung of the ladder of sizes, and at the usual shapes.
func (r *Runtime) tune(ctx context.Context, cache backend.Cache) error {
	var given []sym.Symbol
	for _, s := range r.program.Symbols {
		if input, _ := r.program.Home(s.ID); input >= 0 {
			given = append(given, s)
		}
	}
	rungs := sym.Ladder(given)
	for _, profile := range r.program.Profiles {
		rungs = append(rungs, r.program.SizesAt(profile.Opt))
	}
	for _, rung := range rungs {
		sizes := r.presumed(rung)
		if r.workingBytes(sizes) > maxTuningBytes {
			continue
		}
		err := r.tuneAt(ctx, cache, sizes)
		if half := r.root.halved(sizes); err == nil && !slices.Equal(half, sizes) {
			err = r.tuneAt(ctx, cache, half)
		}
		if _, short := errors.AsType[*diag.MemoryError](err); err != nil && !short {
			return err
		}
	}
	return nil
}

// tuneAt goes through the segments for as long as the inputs' shapes decide their sizes.
func (r *Runtime) tuneAt(ctx context.Context, cache backend.Cache, sizes []int64) (err error) {
	c, err := r.acquire(0)
	if err != nil {
		return err
	}
	copy(c.sizes, sizes)
	externals := make([]holder, r.root.arenas)
	defer func() {
		for i := range externals {
			externals[i].release(c.streams[0])
		}
		for _, s := range c.streams {
			s.End()
		}
		err = errors.Join(err, c.close()) // its bindings hold whichever variants were tried
	}()
	for i, s := range r.root.segments {
		tuner, tunes := s.executable.(backend.Tuner)
		fromData := func(id int) bool { input, _ := r.program.Home(id); return input < 0 && r.root.surveyOf(id) == nil }
		if !tunes || slices.ContainsFunc(s.symbols, fromData) || slices.ContainsFunc(s.Checks, func(c ir.Check) bool { return !c.HoldsAt(sizes) }) {
			return nil
		}
		if err := tuner.Tune(ctx, sizes, cache, func() (backend.Binding, []backend.Memory, error) { return c.root.bindBlank(i, externals) }); err != nil {
			return err
		}
	}
	return nil
}

// bindBlank binds a segment, with memory that holds nothing in particular for all that it may touch.
func (f *frame) bindBlank(number int, externals []holder) (backend.Binding, []backend.Memory, error) {
	for _, buffer := range f.Buffers {
		if block := f.blocks[buffer.ID]; buffer.Role == plan.External {
			if err := externals[block].ensure(f.stream, f.bytes(plan.Whole(buffer, []sym.Expr{buffer.Count}))); err != nil {
				return nil, nil, err
			}
			f.memory[block] = externals[block].Memory
		}
	}
	var b *binding
	for i := range number + 1 {
		var err error
		if b, err = f.bindWithArena(i); err != nil {
			return nil, nil, err
		}
	}
	return b.Binding, f.memory, nil
}
