package compose

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// mostQuestions bounds the cases of one model to 16.
const mostQuestions = 4

// Cases traces a model whose ranks depend on its sizes, as they do after a Squeeze of whichever axes
// are 1. An engine has one rank for each tensor, so from the step that asks, the rest of the model
// is traced once for each answer, and the two become the branches of an If.
type Cases struct {
	Steps   int
	Step    func(i int)
	Results func() []frontend.Value
	// Save returns a function that undoes what later steps do to the importer's state.
	Save func() (restore func())

	answers map[dim]bool
	current trace.Body // the step that is being traced
}

// A question stops a step that needs to know whether a size is 1 or 0.
type question struct {
	truth          dim
	origin, reason string
}

func (q *question) Error() string { return q.origin + " needs " + q.reason }

// Answer returns whether a size that is 0 or 1 is 1, if that is known in this case.
func (c *Cases) Answer(truth frontend.Dim) (holds, known bool) {
	if n, static := truth.Static(); static || c == nil {
		return n != 0, static
	}
	holds, known = c.answers[truth]
	return holds, known
}

// Ask is Answer, but starts the step again in two cases if it can. Where their results differ in
// rank, only the usual one is kept, and the reason completes "origin needs ...".
func (c *Cases) Ask(truth frontend.Dim, origin, reason string) (holds, known bool) {
	holds, known = c.Answer(truth)
	if !known && c != nil && len(c.answers) < mostQuestions && !c.current.IsLocal(trace.Dim(truth).Expr()) {
		trace.Fail(&question{truth, origin, reason})
	}
	return holds, known
}

// Trace runs the steps, and returns the results.
func (c *Cases) Trace() []frontend.Value {
	c.answers = map[dim]bool{}
	return c.from(0)
}

func (c *Cases) from(first int) []value {
	for i := first; i < c.Steps; i++ {
		c.current = trace.Now()
		if q, asked := trace.Intercept[*question](func() { c.Step(i) }); asked {
			return frontend.Scope(q.origin, func() []value { return c.fork(i, q) })
		}
	}
	return c.Results()
}

func (c *Cases) fork(step int, q *question) []value {
	var results [2][]value // by the answer
	restore := c.Save()
	given := func(answer int) func() []value {
		return func() []value {
			defer delete(c.answers, q.truth)
			restore()
			c.answers[q.truth] = answer == 1
			results[answer] = c.from(step)
			return results[answer]
		}
	}
	merged := frontend.If(q.truth.Value().Cast(tensor.Bool), given(1), given(0))
	if results[0] == nil || results[1] == nil || SameRanks(results[0], results[1]) {
		return merged
	}
	usual := trace.Dim(q.truth).Expr().Typical()
	for i, x := range results[usual] {
		results[usual][i] = x.RequireEqual(q.truth, usual, q.reason)
	}
	return results[usual]
}

// SameRanks reports whether two lists could be the results of one If.
func SameRanks(a, b []frontend.Value) bool {
	return slices.EqualFunc(a, b, func(x, y value) bool { return x.Rank() == y.Rank() && x.DType() == y.DType() })
}

// UnitAxes returns those of the axes whose size is 1, and x with a demand on any that cannot be told.
func (c *Cases) UnitAxes(x frontend.Value, axes []int, origin string) (frontend.Value, []int) {
	const reason = "each dynamic axis to be longer than 1, as it squeezes whichever axes have size 1"
	var units []int
	for _, axis := range axes {
		switch unit, known := c.Ask(x.Size(axis).Equal(1), origin, reason); {
		case !known:
			x = x.RequireEqual(x.Size(axis).Equal(1), 0, reason)
		case unit:
			units = append(units, axis)
		}
	}
	return x, units
}
