package cuda

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/backend/cuda/internal/kernel"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// footprint returns the bytes that a buffer takes, up to where the next may start.
func footprint(b *plan.Buffer) sym.Expr {
	alignment := sym.Int(backend.Alignment)
	return b.Count.Mul(sym.Int(b.DType.Size())).Max(sym.One).CeilDiv(alignment).Mul(alignment)
}

func (d *device) ConstantBytes() (total int64) {
	for b := range d.constants {
		total += footprint(b).Eval(nil)
	}
	return total
}

// placeConstants puts on the device the constants that calls read. Those that no other engine has
// there go into one allocation, in the order of their steps.
func (d *device) placeConstants(ctx context.Context, s *stream, recipes []*kernel.Recipe) (err error) {
	d.constants = map[*plan.Buffer]uint64{}
	kept, ends := keptConstants(recipes)
	identities := identify(recipes, kept)
	if missing := d.borrow(kept, identities); len(missing) > 0 {
		own := &block{gpu: d.gpu, addresses: map[identity]uint64{}, users: 1}
		for _, b := range missing {
			own.bytes += footprint(b).Eval(nil)
		}
		if own.address, err = d.gpu.Alloc(own.bytes); err != nil {
			return err
		}
		d.blocks = append(d.blocks, own)
		next := own.address
		for _, b := range missing {
			d.constants[b], own.addresses[identities[b]] = next, next
			next += uint64(footprint(b).Eval(nil))
		}
		if err := d.fill(ctx, s, recipes, missing); err != nil {
			return err
		}
		delete(own.addresses, identity{}) // of a constant whose contents nothing here decides
		own.offer()
	}
	d.planPrefetches(recipes, kept, ends)
	return nil
}

// keptConstants returns the constants that calls read, and for each recipe how many have been read by its end.
func keptConstants(recipes []*kernel.Recipe) (kept []*plan.Buffer, ends []int) {
	seen := map[*plan.Buffer]bool{}
	for _, recipe := range recipes {
		for _, stage := range recipe.Stages {
			for _, p := range stage.Pointers() {
				if p.Buffer.Role == plan.Constant && !seen[p.Buffer] {
					seen[p.Buffer], kept = true, append(kept, p.Buffer)
				}
			}
		}
		ends = append(ends, len(kept))
	}
	return kept, ends
}

// fill uploads and packs some constants, and waits. One that is only packed passes through a temporary buffer.
func (d *device) fill(ctx context.Context, s *stream, recipes []*kernel.Recipe, missing []*plan.Buffer) (err error) {
	wanted := map[*plan.Buffer]bool{}
	for _, b := range missing {
		if wanted[b] = true; b.Data != nil {
			if err := s.Upload(backend.Memory{Address: d.constants[b]}, b.Data); err != nil {
				return err
			}
		}
	}
	recipes = slices.DeleteFunc(slices.Clone(recipes), func(recipe *kernel.Recipe) bool {
		return !slices.ContainsFunc(recipe.Packed, func(b *plan.Buffer) bool { return wanted[b] })
	})
	// A packing step may read what an earlier one of the same recipe wrote, and no call ever reads.
	passing, largestPassing := make([]map[*plan.Buffer]uint64, len(recipes)), int64(0)
	for i, recipe := range recipes {
		bytes := int64(0)
		passing[i] = map[*plan.Buffer]uint64{}
		for _, p := range (&kernel.Stage{Variants: recipe.Packing}).Pointers() {
			_, isKept := d.constants[p.Buffer]
			if _, placed := passing[i][p.Buffer]; !isKept && !placed {
				passing[i][p.Buffer], bytes = uint64(bytes), bytes+footprint(p.Buffer).Eval(nil)
			}
		}
		largestPassing = max(largestPassing, bytes)
	}
	temporary, err := d.gpu.Alloc(largestPassing)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Wait(), driver.Free(temporary)) }()
	for i, recipe := range recipes {
		if err := errors.Join(ctx.Err(), d.pack(s, recipe, temporary, passing[i])); err != nil {
			return err
		}
	}
	return nil
}

// planPrefetches tells each kernel what to bring into the L2 cache for the steps after it: their
// constants up to those of the next product, as far as they are neighbours in memory.
func (d *device) planPrefetches(recipes []*kernel.Recipe, kept []*plan.Buffer, ends []int) {
	const partOfTheCache = 12 << 20
	limit := 0
	for i, recipe := range slices.Backward(recipes) {
		var start, bytes uint64
		for _, b := range kept[ends[i]:max(limit, ends[i])] {
			if start = cmp.Or(start, d.constants[b]); d.constants[b] != start+bytes || bytes >= partOfTheCache {
				break
			}
			bytes += uint64(footprint(b).Eval(nil))
		}
		for _, k := range recipe.Kernels() {
			loaded := d.loaded[k]
			loaded.ahead, loaded.aheadBytes = start, min(bytes, partOfTheCache)
			d.loaded[k] = loaded
		}
		if len(recipe.Packed) > 0 {
			limit = ends[i]
		}
	}
}

func (d *device) pack(s *stream, recipe *kernel.Recipe, temporary uint64, passing map[*plan.Buffer]uint64) error {
	for b, offset := range passing {
		if b.Data != nil {
			if err := s.Upload(backend.Memory{Address: temporary + offset}, b.Data); err != nil {
				return err
			}
		}
	}
	locate := func(b *plan.Buffer) uint64 {
		if offset, ok := passing[b]; ok {
			return temporary + offset
		}
		return d.constants[b]
	}
	for _, k := range recipe.Packing {
		if err := d.launch(s, s.own, k, 0, nil, locate); err != nil {
			return err
		}
	}
	return nil
}
