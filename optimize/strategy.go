package optimize

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
)

// A Strategy chooses among the variants that pass their checks.
type Strategy string

// The strategies that have no parameter.
const (
	MinLatency    Strategy = "min-latency"    // at the median recorded batch
	MaxThroughput Strategy = "max-throughput" // at each variant's best batch
)

// MaxThroughputWithin chooses the most throughput among the batch sizes whose latency is in the budget.
func MaxThroughputWithin(budget time.Duration) Strategy {
	return MaxThroughput + ":" + Strategy(budget.String())
}

// Named chooses one variant, such as "cuda-fp16", provided that it passes.
func Named(variant string) Strategy { return "variant:" + Strategy(variant) }

// A chooser is a parsed Strategy.
type chooser struct {
	byThroughput bool
	budget       time.Duration // or 0 for none
	only         string        // the name of a variant, or ""
}

func (s Strategy) parse(variants []Variant) (chooser, error) {
	kind, argument, _ := strings.Cut(string(s), ":")
	switch budget, _ := time.ParseDuration(argument); {
	case s == MinLatency:
		return chooser{}, nil
	case s == MaxThroughput || Strategy(kind) == MaxThroughput && budget > 0:
		return chooser{byThroughput: true, budget: budget}, nil
	case kind != "variant":
		return chooser{}, fmt.Errorf("%q is not a strategy\n  fix: use min-latency, max-throughput, max-throughput:BUDGET (as in max-throughput:5ms) or variant:NAME", s)
	}
	var names []string
	for _, v := range variants {
		if v.Outcome != Skipped {
			names = append(names, v.Name)
		}
	}
	if !slices.Contains(names, argument) {
		return chooser{}, fmt.Errorf("the strategy names the variant %q, which is not tried here\n  fix: use one of %s", argument, program.Quoted(names))
	}
	return chooser{only: argument}, nil
}

// An offer is the timing by which a variant competes.
type offer struct {
	*Variant
	at Timing
}

// offer returns false, and gives the variant the reason, if the strategy rules it out.
func (c chooser) offer(v *Variant) (offer, bool) {
	timings := slices.DeleteFunc(slices.Clone(v.Timings), func(t Timing) bool { return c.budget > 0 && t.Latency > c.budget })
	switch {
	case c.only != "" && c.only != v.Name:
		v.Reason = "the strategy names another"
	case len(timings) == 0:
		v.Reason = fmt.Sprintf("no batch size is within the budget of %v", c.budget)
	case c.byThroughput:
		return offer{v, mostThroughput(timings)}, true
	default:
		return offer{v, Timing{Latency: v.Latency}}, true
	}
	return offer{}, false
}

func (c chooser) compare(a, b offer) int {
	if c.byThroughput {
		return cmp.Compare(b.at.Throughput, a.at.Throughput)
	}
	return cmp.Compare(a.at.Latency, b.at.Latency)
}

// choose marks the winner, and gives every variant that passed a reason. It returns the best on
// each device, the winner first.
func (c chooser) choose(variants []Variant) (best []offer) {
	var offers []offer
	for i := range variants {
		if variants[i].Outcome != Passed {
			continue
		}
		if o, eligible := c.offer(&variants[i]); eligible {
			offers = append(offers, o)
		}
	}
	slices.SortStableFunc(offers, c.compare)
	taken := map[target.Device]bool{}
	for i, o := range offers {
		if i == 0 {
			o.Outcome, o.Reason = Selected, c.merit(o)
		} else {
			o.Reason = c.shortfall(o, offers[0])
		}
		if device := o.Target.Device; !taken[device] {
			if taken[device], best = true, append(best, o); i > 0 {
				o.Reason += fmt.Sprintf("; kept as the best for %s", device)
			}
		}
	}
	return best
}

func (c chooser) merit(winner offer) string {
	switch {
	case c.only != "":
		return "the strategy names it"
	case c.budget > 0:
		return fmt.Sprintf("the most throughput within %v: %.0f/s at batch %d", c.budget, winner.at.Throughput, winner.at.Batch)
	case c.byThroughput:
		return fmt.Sprintf("the most throughput, at batch %d", winner.at.Batch)
	}
	return "the least latency"
}

func (c chooser) shortfall(loser, winner offer) string {
	if c.byThroughput {
		return fmt.Sprintf("%.2fx the throughput of %s", loser.at.Throughput/winner.at.Throughput, printable(winner.Name))
	}
	return fmt.Sprintf("%.2fx the latency of %s", float64(loser.at.Latency)/float64(winner.at.Latency), printable(winner.Name))
}
