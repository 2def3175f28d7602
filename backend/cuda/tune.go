package cuda

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/backend/cuda/internal/kernel"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// A timing is the fastest variant of a stage at one amount of work.
type timing struct {
	work    int64
	variant int
}

// choose returns the variant of a stage to launch: by the nearest timing, or else by its own rule.
func (d *device) choose(stage *kernel.Stage, sizes []int64) int {
	if timings := d.tuned[stage]; timings != nil {
		distance := func(t timing) float64 { return math.Abs(math.Log(float64(stage.Work.Eval(sizes)) / float64(t.work))) }
		return slices.MinFunc(timings, func(a, b timing) int { return cmp.Compare(distance(a), distance(b)) }).variant
	}
	if stage.Choose == nil {
		return 0
	}
	return stage.Choose(sizes)
}

// maxTuningBytes keeps tuning to rungs of the ladder that fit easily.
const maxTuningBytes = 2 << 30

// tune times the variants that give the same bits, at each rung of the ladder of sizes.
func (d *device) tune(ctx context.Context, s *stream, recipes []*kernel.Recipe, cache backend.Cache) error {
	d.tuned = map[*kernel.Stage][]timing{}
	for _, recipe := range recipes {
		for _, stage := range recipe.Stages {
			if stage.Work == sym.Zero || len(stage.Variants) < 2 {
				continue
			}
			exprs := slices.Clone(stage.Variants[0].Sizes)
			for _, p := range stage.Pointers() {
				exprs = append(exprs, p.Offset, p.Buffer.Count)
			}
			for _, sizes := range kernel.Ladder(sym.Symbols(exprs...)) {
				if err := errors.Join(ctx.Err(), d.tuneAt(s, stage, sizes, cache)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// A storedTiming is an entry of the timing cache.
type storedTiming struct {
	Version      int                `json:"version"`
	Sizes        []int              `json:"sizes"`
	Microseconds map[string]float64 `json:"us"` // by the variant's name
}

func (d *device) tuneAt(s *stream, stage *kernel.Stage, sizes []int64, cache backend.Cache) error {
	offsets, total := map[*plan.Buffer]int64{}, int64(0)
	for _, p := range stage.Pointers() {
		if _, placed := offsets[p.Buffer]; !placed && p.Buffer.Role != plan.Constant {
			offsets[p.Buffer], total = total, total+footprint(p.Buffer).Eval(sizes)
		}
	}
	first, work := stage.Variants[0], stage.Work.Eval(sizes)
	// A kernel with gathers would follow whatever the scratch memory holds.
	if total > maxTuningBytes || work <= 0 || first.Gathers {
		return nil
	}
	stored := storedTiming{Version: 1, Sizes: sym.EvalAll(first.Sizes, sizes)}
	entry, err := cache.Get(cacheKey("timing", d.Name(), first.Source, fmt.Sprint(stored.Sizes)), func() (_ []byte, err error) {
		if stored.Microseconds, err = d.timeVariants(s, stage, sizes, offsets, total); err != nil {
			return nil, err
		}
		return json.Marshal(stored)
	})
	if err == nil {
		err = json.Unmarshal(entry, &stored)
	}
	fastest := slices.MinFunc(stage.Variants, func(a, b *kernel.Kernel) int {
		return cmp.Compare(cmp.Or(stored.Microseconds[a.Name], math.Inf(1)), cmp.Or(stored.Microseconds[b.Name], math.Inf(1)))
	})
	d.tuned[stage] = append(d.tuned[stage], timing{work, slices.Index(stage.Variants, fastest)})
	return err
}

func (d *device) timeVariants(s *stream, stage *kernel.Stage, sizes []int64, offsets map[*plan.Buffer]int64, total int64) (_ map[string]float64, err error) {
	const aboutOne = 0x3c // in every float type, when each byte holds it: zeros would run faster than data does
	memory, err := d.gpu.Alloc(total)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.own.Wait(), driver.Free(memory)) }()
	locate := func(b *plan.Buffer) uint64 { return cmp.Or(d.constants[b], memory+uint64(offsets[b])) }
	err = s.own.Fill(memory, aboutOne, total)
	times := map[string]float64{}
	for i := 0; err == nil && i < len(stage.Variants); i++ {
		var seconds float64
		seconds, err = s.timeRepeated(func() error { return d.launch(s, s.own, stage.Variants[i], sizes, locate) })
		times[stage.Variants[i].Name] = math.Round(seconds*1e8) / 100
	}
	return times, err
}
