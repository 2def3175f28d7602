package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/tensor"
)

// ceilings are the rates from which a step's floor is worked out.
type ceilings struct{ gigabytes, teraflops float64 }

type stepResult struct {
	Kind       string  `json:"kind"`
	Tactic     string  `json:"tactic"`
	Result     string  `json:"result"`
	Origin     string  `json:"origin"`
	Fused      string  `json:"fused"`
	TimeUS     float64 `json:"time_us"`
	FloorUS    float64 `json:"floor_us"`
	Bytes      int64   `json:"bytes"`
	Operations int64   `json:"operations"`
}

// profileSteps keeps each step's best time over a few runs.
func profileSteps(ctx context.Context, e *engine.Engine, inputs []*tensor.Tensor, given ceilings) (steps []stepResult, err error) {
	session, err := newEndless(e, inputs)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	for range 5 {
		times, err := session.TimeSteps(ctx, inputs...)
		if err != nil {
			return nil, err
		}
		for i, t := range times {
			if i == len(steps) {
				steps = append(steps, stepResult{t.Kind, t.Tactic, t.Result, t.Origin, strings.Join(t.Fused, " "), microseconds(t.Time), 0, t.Bytes, t.Operations})
			}
			steps[i].TimeUS = max(min(steps[i].TimeUS, microseconds(t.Time)), 1e-3)
		}
	}
	reached := ceilings{1e-9, 1e-9}
	for _, s := range steps {
		reached = ceilings{max(reached.gigabytes, float64(s.Bytes)/s.TimeUS/1e3), max(reached.teraflops, float64(s.Operations)/s.TimeUS/1e6)}
	}
	for i, s := range steps {
		steps[i].FloorUS = max(float64(s.Bytes)/cmp.Or(given.gigabytes, reached.gigabytes)/1e3, float64(s.Operations)/cmp.Or(given.teraflops, reached.teraflops)/1e6)
	}
	return steps, nil
}

// printProfile starts with the costliest steps, and then lists all in their order.
func printProfile(cmd *cobra.Command, steps []stepResult) {
	const costliest = 5
	total := 0.0
	for _, s := range steps {
		total += s.TimeUS
	}
	table := func(title string, steps []stepResult) {
		printf(cmd, "%6s %10s %10s %8s %8s  %s\n", "share", "time µs", "floor µs", "GB/s", "TFLOP/s", title)
		for _, s := range steps {
			printf(cmd, "%5.1f%% %10.1f %10.1f %8.0f %8.2f  %s %s (%s) [%s] %s\n", 100*s.TimeUS/total, s.TimeUS, s.FloorUS,
				float64(s.Bytes)/s.TimeUS/1e3, float64(s.Operations)/s.TimeUS/1e6, s.Kind, text.Line(s.Result), s.Tactic, s.Fused, text.Line(s.Origin))
		}
	}
	byCost := slices.SortedStableFunc(slices.Values(steps), func(a, b stepResult) int { return cmp.Compare(b.TimeUS, a.TimeUS) })
	table("the costliest steps", byCost[:min(len(byCost), costliest)])
	if len(steps) > costliest {
		printf(cmd, "\n")
		table("every step, in order", steps)
	}
}
