package capture

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program"
)

// fitRanges compares each range with the sizes at which the graph's checks hold. It narrows the
// ranges that may shrink, and refuses the others, all in one error so that one fix mends them.
func fitRanges(p *program.Program, shapes *inputShapes, request Request) (narrowed bool, err error) {
	usual := p.SizesAt(p.Profiles[0].Opt)
	var refusals []*diag.ShapeError
	for _, r := range shapes.roots {
		if r.min == r.max {
			continue
		}
		switch solution, blame := p.Survey(r.symbol, usual); {
		case blame == nil:
		case solution.Found && (r.mode <= Auto || r.mode == Dynamic && solution.Min != solution.Max):
			r.min, r.max, narrowed = solution.Min, solution.Max, true
			r.opt = min(max(r.opt, r.min), r.max)
		default:
			refusals = append(refusals, refuse(p, shapes, r, solution, blame))
		}
	}
	if len(refusals) == 0 {
		return narrowed, nil
	}
	e := refusals[0]
	for _, other := range refusals[1:] {
		e.Problem, e.Fix, e.Limits = e.Problem+"\n"+other.Problem, e.Fix+"; and "+other.Fix, append(e.Limits, other.Limits...)
	}
	if slices.ContainsFunc(refusals, func(e *diag.ShapeError) bool { return e.Kind == diag.Unsatisfied }) {
		e.Limits = nil
	} else if request.Spell != nil {
		e.Fix = Respell(e.Fix, request.Spell(e.Limits))
	}
	return false, e
}

// Respell returns the fix of an error that has Limits, with other lines to paste under its advice.
func Respell(fix string, lines []string) string {
	advice, _, _ := strings.Cut(fix, "\n")
	return strings.Join(append([]string{advice}, lines...), "\n       ")
}

// Clamp returns a copy of an input's shape with each size moved within the limits on its axis.
func Clamp(input string, shape []int, limits []diag.Limit) []int {
	shape = slices.Clone(shape)
	for _, l := range limits {
		if l.Input == input && l.Axis < len(shape) {
			shape[l.Axis] = min(max(shape[l.Axis], l.Min), l.Max)
		}
	}
	return shape
}

func refuse(p *program.Program, shapes *inputShapes, r *root, solution program.Solution, blame *ir.Check) *diag.ShapeError {
	var limits []diag.Limit
	for _, a := range shapes.axes {
		if a.root == r {
			limits = append(limits, diag.Limit{Input: a.input, Axis: a.index, Min: a.at(solution.Min), Max: a.at(solution.Max)})
		}
	}
	input, axis := p.Home(r.symbol.ID)
	size := p.Graph.Inputs[input].Shape[axis]
	e := &diag.ShapeError{Kind: diag.RangeCut, Input: limits[0].Input, Axis: axis, Node: blame.Origin, Min: limits[0].Min, Max: limits[0].Max, Limits: limits}
	works := "works only for " + program.Range(e.Min, e.Max)
	e.Fix = "use the range " + program.Range(e.Min, e.Max)
	switch {
	case !solution.Found:
		e.Kind, e.Min, e.Max, works = diag.Unsatisfied, 0, 0, "works for none of those sizes"
		e.Fix = fmt.Sprintf("use a range in which %v", blame)
	case solution.Min == solution.Max:
		e.Kind = diag.Pinned
		e.Fix = fmt.Sprintf("make %s take that size from its input (for a reshape, use -1 or the input's own size), or keep the axis static at %d", blame.Origin, e.Min)
	}
	e.Problem = fmt.Sprintf("%s has the range %s, but the model %s: %s needs %s",
		p.AxisName(input, axis), program.Range(size.Bounds()), works, blame.Origin, blame.Reason)
	return e
}
