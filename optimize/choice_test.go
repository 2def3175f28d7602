package optimize

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/number/floats"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func timedVariant(name string, device target.Device, outcome Outcome, atOne, atEight time.Duration) Variant {
	return Variant{Name: name, Target: target.Target{Device: device}, Outcome: outcome, Latency: atOne,
		Timings: []Timing{{1, atOne, 1 / atOne.Seconds()}, {8, atEight, 8 / atEight.Seconds()}}}
}

func TestEachStrategyChoosesAmongThoseThatPassed(t *testing.T) {
	const ms = time.Millisecond
	for strategy, want := range map[Strategy]string{
		MinLatency:                   "[quick@0 host@0]",
		MaxThroughput:                "[wide@8 host@1]",
		MaxThroughputWithin(3 * ms):  "[quick@1]",
		MaxThroughputWithin(4 * ms):  "[wide@8]",
		MaxThroughputWithin(ms / 2):  "[]",
		MaxThroughputWithin(10 * ms): "[wide@8 host@1]",
		Named("host"):                "[host@0]",
		Named("wrong"):               "[]",
	} {
		variants := []Variant{timedVariant("host", target.CPU, Passed, 10*ms, 90*ms), timedVariant("wrong", target.CUDA, Rejected, ms/10, ms/10),
			timedVariant("wide", target.CUDA, Passed, 2*ms, 4*ms), timedVariant("quick", target.CUDA, Passed, ms, 6*ms)}
		best, got := kit.Must(strategy.parse(variants))(t).choose(variants), []string{}
		for _, o := range best {
			got = append(got, fmt.Sprint(o.Name, "@", o.at.Batch))
		}
		selected := filter(variants, func(v Variant) bool { return v.Outcome == Selected })
		unexplained := slices.ContainsFunc(variants, func(v Variant) bool { return v.Outcome != Rejected && v.Reason == "" })
		if fmt.Sprint(got) != want || len(selected) != min(len(best), 1) || len(best) > 0 && selected[0].Name != best[0].Name || unexplained {
			t.Errorf("%s chose %v, not %s:\n%s", strategy, got, want, variantTable(variants))
		}
	}
}

func TestTheBatchDoublesUntilItGainsLittleOrDoesNotFit(t *testing.T) {
	for _, c := range []struct {
		usual, limit, fits, saturated int
		want                          string
	}{{3, 256, 256, 12, "[1 2 3 6 12 24]"}, {3, 256, 7, 256, "[1 2 3 6]"}, {4, 20, 256, 256, "[1 2 4 8 16 20]"}, {8, 2, 256, 256, "[1 2 4 8]"}, {8, 256, 4, 256, "[]"}} {
		timings, err := climb(c.usual, c.limit, func(batch int) (time.Duration, error) {
			if batch > c.fits {
				return 0, errors.New("out of memory")
			}
			return time.Duration(max(batch, c.saturated)) * time.Millisecond, nil
		})
		got := []int{}
		for _, timing := range timings {
			got = append(got, timing.Batch)
		}
		if fmt.Sprint(got) != c.want || (err != nil) != (c.usual > c.fits) {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestACallIsResizedAlongEveryAxisOfTheBatch(t *testing.T) {
	x, in := kit.Must(tensor.Of([]int32{1, 2, 3, 4}, 2, 2))(t), Input{Axes: []Axis{{}, {Dim: batchDim, Scale: 1}}}
	kit.Same(t, tensors{kit.Must(atBatch(x, in, 3))(t), kit.Must(atBatch(x, in, 1))(t)},
		kit.Must(tensor.Of([]int32{1, 2, 1, 3, 4, 3}, 2, 3))(t), kit.Must(tensor.Of([]int32{1, 3}, 2, 1))(t))
}

func TestTheErrorIsRelativeToTheLargestValueAndHidesNoNaN(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for _, c := range []struct {
		got, want *tensor.Tensor
		error     float64
	}{
		{kit.Vector(t, 1.0, -8), kit.Vector(t, 0.0, -8), 0.125},
		{kit.Vector(t, -inf, 3), kit.Vector(t, -inf, 2), 0.5},
		{kit.Vector(t, nan, 1), kit.Vector(t, nan, 1), incomparable},
		{kit.Vector(t, nan, 1), kit.Vector(t, 1.0, 1), incomparable},
		{kit.Vector(t, 1.0, 1), kit.Vector(t, nan, 1), incomparable},
		{kit.Vector(t, inf, 1), kit.Vector(t, 7e4, 1), incomparable},
		{kit.Vector(t, 1.0), kit.Vector(t, 1.0, 1), incomparable},
		{kit.Vector(t, 0.0), kit.Vector(t, 0.0), 0},
		{kit.Vector[int64](t, 900, 1, 2, 3), kit.Vector[int64](t, 901, 1, 2, 3), 0.25},
	} {
		if got := kit.Must(worstError([]Call{{Got: tensors{c.got}, Want: tensors{c.want}}}))(t); got != c.error {
			t.Errorf("%v against %v: got %v, want %v", kit.Must(floats.Of(c.got))(t), kit.Must(floats.Of(c.want))(t), got, c.error)
		}
	}
}
