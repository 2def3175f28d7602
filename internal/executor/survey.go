package executor

import (
	"context"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// This file runs the Surveys that a plan may start with. Their segments have no steps. What they find
// is at most what they presume, so memory and tuning are planned as if they had not run.

func (f *frame) survey(ctx context.Context, c *plan.Control, body *frame) (err error) {
	asked, size := c.Node.Sizes[0].Eval(f.caller.sizes) != 0, &f.caller.sizes[c.Node.Defines[0].ID]
	if *size = c.Node.Sizes[1].Eval(f.caller.sizes); asked {
		for i, in := range c.Inputs {
			body.provide(body.Inputs[i], f.locate(in))
		}
		if err = body.run(ctx); err == nil {
			*size, err = f.read(body.results[0].Memory, tensor.Int64)
		}
	} else {
		err = body.provideOutputs()
	}
	for i, out := range c.Outputs {
		f.provide(out, body.results[i].Memory)
	}
	return err
}

// surveys returns the segments before the first that may have steps.
func (r *routine) surveys() []*segment {
	return r.segments[:slices.IndexFunc(r.segments, func(s *segment) bool { return s.Then == nil || s.Then.Node.Op != ir.Survey })]
}

// first returns the segment after the surveys.
func (r *routine) first() *segment { return r.segments[len(r.surveys())] }

// presumed returns the values of the program's symbols, followed by those that the surveys presume.
func (a *arrangement) presumed(given []int64) []int64 {
	sizes := make([]int64, len(a.program.Symbols))
	copy(sizes, given)
	for _, s := range a.root.surveys() {
		id := s.Then.Node.Defines[0].ID
		sizes = append(sizes, make([]int64, max(id+1-len(sizes), 0))...)
		sizes[id] = s.Then.Node.Sizes[1].Eval(sizes)
	}
	return sizes
}

// presuming returns a size in terms of the program's symbols alone.
func (r *routine) presuming(size sym.Expr) sym.Expr {
	return size.Substitute(func(symbol sym.Symbol) sym.Expr {
		if survey := r.surveyOf(symbol.ID); survey != nil {
			return survey.Sizes[1]
		}
		return sym.Var(symbol)
	})
}

// surveyOf returns the Survey that defines a symbol, or nil.
func (r *routine) surveyOf(id int) *ir.Node {
	for _, s := range r.surveys() {
		if s.Then.Node.Defines[0].ID == id {
			return s.Then.Node
		}
	}
	return nil
}

// halved returns the sizes at which each survey that is asked finds half of what it presumes.
func (r *routine) halved(sizes []int64) []int64 {
	sizes = slices.Clone(sizes)
	for _, s := range r.surveys() {
		if n := s.Then.Node; n.Sizes[0].Eval(sizes) != 0 {
			sizes[n.Defines[0].ID] = max(sizes[n.Defines[0].ID]/2, n.Defines[0].Min)
		}
	}
	return sizes
}
