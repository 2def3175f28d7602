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

// placeConstants puts on the device the constants that calls read, in one allocation. One that is
// only packed passes through a temporary buffer instead.
func (d *device) placeConstants(ctx context.Context, s *stream, recipes []*kernel.Recipe) (err error) {
	d.constants = map[*plan.Buffer]uint64{}
	var kept []*plan.Buffer
	var total, largestPassing int64
	ends := make([]int64, len(recipes))
	for i, recipe := range recipes {
		for _, stage := range recipe.Stages {
			for _, p := range stage.Pointers() {
				if _, placed := d.constants[p.Buffer]; p.Buffer.Role == plan.Constant && !placed {
					d.constants[p.Buffer], kept = uint64(total), append(kept, p.Buffer)
					total += footprint(p.Buffer).Eval(nil)
				}
			}
		}
		ends[i] = total
	}
	d.planPrefetches(recipes, ends)
	// A packing step may read what an earlier one of the same recipe wrote, and no call ever reads.
	passing := make([]map[*plan.Buffer]uint64, len(recipes))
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
	if d.weights, err = d.gpu.Alloc(total); err != nil {
		return err
	}
	for _, b := range kept {
		if d.constants[b] += d.weights; b.Data != nil {
			if err := s.Upload(backend.Memory{Address: d.constants[b]}, b.Data); err != nil {
				return err
			}
		}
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

// planPrefetches tells each kernel what to bring into the L2 cache for the steps after it. The
// constants lie in the order of their recipes, and ends says where those of each stop.
func (d *device) planPrefetches(recipes []*kernel.Recipe, ends []int64) {
	const partOfTheCache = 12 << 20
	limit := int64(0)
	for i, recipe := range slices.Backward(recipes) {
		for _, k := range recipe.Kernels() {
			loaded := d.loaded[k]
			loaded.aheadOffset, loaded.aheadBytes = uint64(ends[i]), uint64(min(max(limit-ends[i], 0), partOfTheCache))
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
		if err := d.launch(s, s.own, k, nil, locate); err != nil {
			return err
		}
	}
	return nil
}
