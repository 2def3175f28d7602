package program

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// Reconcile returns the inputs' shapes near usual at which the program's checks hold, or usual if it
// finds none. It keeps the sizes of the inputs that have a shape in given. An axis whose name is a
// formula, such as "past + tokens", is taken at its word.
func (p *Program) Reconcile(usual, given [][]int) [][]int {
	var free []sym.Symbol
	for _, s := range p.Symbols {
		input, _ := p.Home(s.ID)
		stated := false
		for i, shape := range given {
			stated = stated || shape != nil && slices.Contains(sym.Symbols(p.Graph.Inputs[i].Shape...), s)
		}
		if input >= 0 && !stated {
			free = append(free, s)
		}
	}
	checks, start := p.inputChecks(), p.SizesAt(usual)
	// Where the usual sizes cannot all be had, the first inputs give way: one token, after a long past.
	for shrunk := 0; shrunk <= len(free); shrunk++ {
		if sizes, found := satisfy(checks, free[shrunk:], start); found {
			shapes := make([][]int, len(usual))
			for i, n := range p.Inputs() {
				if shapes[i] = sym.EvalAll(n.Shape, sizes); i < len(given) && given[i] != nil {
					shapes[i] = given[i]
				}
			}
			return shapes
		}
		if shrunk < len(free) {
			start[free[shrunk].ID] = max(free[shrunk].Min, min(1, free[shrunk].Max))
		}
	}
	return usual
}

// inputChecks returns what the graph and the names of axes demand of the inputs' sizes alone.
func (p *Program) inputChecks() []ir.Check {
	var checks []ir.Check
	for _, s := range p.Symbols {
		formula, err := sym.Parse(s.Name, func(name string) (sym.Expr, bool) {
			if i := slices.IndexFunc(p.Symbols, func(other sym.Symbol) bool { return other.Name == name }); i >= 0 {
				return sym.Var(p.Symbols[i]), true
			}
			return sym.Zero, false
		})
		if err == nil {
			checks = append(checks, ir.Check{Relation: ir.Equals, A: sym.Var(s), B: formula})
		}
	}
	return slices.DeleteFunc(append(checks, p.Graph.Checks...), func(c ir.Check) bool {
		return slices.ContainsFunc(sym.Symbols(c.A, c.B), func(s sym.Symbol) bool { input, _ := p.Home(s.ID); return input < 0 })
	})
}

// satisfy makes all checks hold by changing at most one of the free symbols, and as little as it can.
func satisfy(checks []ir.Check, free []sym.Symbol, start []int64) (sizes []int64, found bool) {
	if !slices.ContainsFunc(checks, func(c ir.Check) bool { return !c.HoldsAt(start) }) {
		return start, true
	}
	for _, s := range slices.Backward(free) {
		search := probe{symbol: s, checks: checks, sizes: slices.Clone(start)}
		for _, step := range []int64{-1, 1} {
			if _, found := search.next(start[s.ID], step, searchLimit); found {
				return search.sizes, true
			}
		}
	}
	return nil, false
}
