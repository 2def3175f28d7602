package cuda

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cuda/internal/kernel"
	"github.com/trident-compiler/trident/internal/sym"
)

// A timing is the fastest variant of a stage at one amount of work.
type timing struct {
	work     int64
	variant  int
	handicap float64
}

// choose returns the variant of a stage to launch: that of the nearest timing, unless it suits these
// sizes worse than those it was timed at, and otherwise the stage's own choice.
func (d *device) choose(stage *kernel.Stage, sizes []int64) int {
	if timings := d.tuned[stage]; timings != nil {
		distance := func(t timing) float64 { return math.Abs(math.Log(float64(stage.Work.Eval(sizes)) / float64(t.work))) }
		nearest := slices.MinFunc(timings, func(a, b timing) int { return cmp.Compare(distance(a), distance(b)) })
		if distance(nearest) <= math.Ln2 && handicap(stage, nearest.variant, sizes) <= 1.03*nearest.handicap {
			return nearest.variant
		}
	}
	if stage.Choose == nil {
		return 0
	}
	return stage.Choose(sizes)
}

// handicap is a variant's estimated cost over that of the stage's own choice.
func handicap(stage *kernel.Stage, variant int, sizes []int64) float64 {
	return stage.Cost(variant, sizes) / stage.Cost(stage.Choose(sizes), sizes)
}

// maxHandicap leaves out of timing the variants that have no chance.
const maxHandicap = 1.7

// A family is the stages of a run that have the same kernels and sizes, and so take the same variant.
type family struct {
	key     string
	stages  []*kernel.Stage
	steps   []int
	indices []int // within the steps
}

func (e *executable) families(sizes []int64) (families []*family) {
	byKey := map[string]*family{}
	for step, recipe := range e.recipes {
		for index, stage := range recipe.Stages {
			if stage.Cost == nil || len(stage.Variants) < 2 || !isHarmless(recipe) || stage.Work.Eval(sizes) <= 0 {
				continue
			}
			key := cacheKey("stage", stage.Variants[0].Source, fmt.Sprint(sym.EvalAll(stage.Variants[0].Sizes, sizes)))
			if byKey[key] == nil {
				byKey[key] = &family{key: key}
				families = append(families, byKey[key])
			}
			f := byKey[key]
			f.stages, f.steps, f.indices = append(f.stages, stage), append(f.steps, step), append(f.indices, index)
		}
	}
	return families
}

// isHarmless reports whether a step stays within its buffers whatever they hold.
func isHarmless(r *kernel.Recipe) bool {
	return !r.InPlace && !slices.ContainsFunc(r.Kernels(), func(k *kernel.Kernel) bool { return k.Gathers || k.Arguments != nil })
}

// storedTimings is an entry of the timing cache.
type storedTimings struct {
	Version int `json:"version"`
	// Microseconds has, for each family in order, the time of its stretch of steps by the variant's name.
	Microseconds []map[string]float64 `json:"us"`
}

const timingsVersion = 1

// readTimings returns nil for an entry that it does not understand.
func readTimings(entry []byte) []map[string]float64 {
	var stored storedTimings
	if json.Unmarshal(entry, &stored) != nil || stored.Version != timingsVersion {
		return nil
	}
	return stored.Microseconds
}

// Tune times the variants that give the same bits. How fast one is depends on its neighbours, which
// it overlaps, and on whether its weights are in the cache. So each is timed in its place in the run.
func (e *executable) Tune(ctx context.Context, sizes []int64, cache backend.Cache, bind func() (backend.Binding, []backend.Memory, error)) error {
	families := e.families(sizes)
	if len(families) == 0 {
		return nil
	}
	keys := []string{e.Name()}
	for _, f := range families {
		keys = append(keys, f.key)
	}
	entry, err := cache.Get(cacheKey("timing", keys...), func() ([]byte, error) {
		bound, blocks, err := bind()
		stored := storedTimings{Version: timingsVersion, Microseconds: make([]map[string]float64, len(families))}
		for i := 0; err == nil && i < len(families); i++ {
			stored.Microseconds[i], err = bound.(*binding).timeFamily(ctx, families[i], blocks)
		}
		if err != nil {
			return nil, err
		}
		return json.Marshal(stored)
	})
	if err != nil {
		return err
	}
	times := readTimings(entry)
	if len(times) != len(families) {
		return nil // the stages' own choices give the same results
	}
	for i, f := range families {
		for _, stage := range f.stages {
			variant := fastest(stage, times[i])
			e.tuned[stage] = append(e.tuned[stage], timing{stage.Work.Eval(sizes), variant, handicap(stage, variant, sizes)})
		}
	}
	return nil
}

func fastest(stage *kernel.Stage, times map[string]float64) int {
	time := func(k *kernel.Kernel) float64 { return cmp.Or(times[k.Name], math.Inf(1)) }
	return slices.Index(stage.Variants, slices.MinFunc(stage.Variants, func(a, b *kernel.Kernel) int { return cmp.Compare(time(a), time(b)) }))
}

// timeFamily times the steps around a family with each variant, and leaves the fastest bound.
func (b *binding) timeFamily(ctx context.Context, f *family, blocks []backend.Memory) (map[string]float64, error) {
	const margin, stepsPerTiming = 2, 40
	first, end := max(f.steps[0]-margin, 0), min(f.steps[len(f.steps)-1]+margin+1, len(b.stages))
	stretch := func() (err error) {
		b.stream.cold = first == 0
		for step := first; step < end && err == nil; step++ {
			if isHarmless(b.recipes[step]) {
				err = b.enqueue(b.stream.own, blocks, step, step+1)
			}
		}
		return err
	}
	take := func(variant int) {
		for i, stage := range f.stages {
			b.stagesOf(f.steps[i])[f.indices[i]].kernel = stage.Variants[variant]
		}
	}
	times := map[string]float64{}
	for variant, k := range f.stages[0].Variants {
		if handicap(f.stages[0], variant, b.layout.Sizes) > maxHandicap {
			continue
		}
		take(variant)
		seconds, err := b.stream.timeRepeated(min(max(stepsPerTiming/(end-first), 1), 10), stretch)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		times[k.Name] = math.Round(seconds*1e8) / 100
	}
	take(fastest(f.stages[0], times))
	return times, nil
}
