package program

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// The checks on one symbol are arbitrary arithmetic, so they are probed rather than solved.
// These bound the search for one size that works, and for the next one after it.
const (
	searchLimit = 1 << 17
	longestGap  = 1 << 12
)

// A Solution describes the values of a symbol, within its range, at which a set of checks holds.
type Solution struct {
	Found    bool
	Min, Max int64
	Gap      int64 // the longest step from one value that works to the next; 0 if only one works
}

type probe struct {
	symbol  sym.Symbol
	checks  []ir.Check
	sizes   []int64
	derived []*ir.Node // the abbreviations that follow from the symbol alone
}

// isAbbreviation reports whether n gives a name to a size that follows from others.
func isAbbreviation(n *ir.Node) bool { return n.Op == ir.Measure && n.Args[0].Op == ir.Size }

// inputsBehind returns the symbols of exprs, with each abbreviation replaced by those that it follows from.
func (p *Program) inputsBehind(exprs ...sym.Expr) []sym.Symbol {
	symbols := sym.Symbols(exprs...)
	for _, n := range slices.Backward(p.Graph.Nodes) {
		if !isAbbreviation(n) {
			continue
		}
		if i := slices.IndexFunc(symbols, func(s sym.Symbol) bool { return s.ID == n.Defines[0].ID }); i >= 0 {
			exprs = []sym.Expr{n.Args[0].Sizes[0]}
			for _, s := range slices.Delete(symbols, i, i+1) {
				exprs = append(exprs, sym.Var(s))
			}
			symbols = sym.Symbols(exprs...)
		}
	}
	return symbols
}

// newProbe gathers the checks that involve only one symbol.
func (p *Program) newProbe(s sym.Symbol, sizes []int64) *probe {
	search := &probe{symbol: s, sizes: slices.Clone(sizes)}
	follows := map[int]bool{s.ID: true}
	involvesOnly := func(exprs ...sym.Expr) bool {
		holdsOther := func(e sym.Expr) bool { return e.Holds(func(used *sym.Symbol) bool { return !follows[used.ID] }) }
		return !slices.ContainsFunc(exprs, holdsOther) && slices.ContainsFunc(exprs, func(e sym.Expr) bool { return !e.IsConst() })
	}
	for _, n := range p.Graph.Nodes {
		if isAbbreviation(n) && involvesOnly(n.Args[0].Sizes[0]) {
			follows[n.Defines[0].ID], search.derived = true, append(search.derived, n)
		}
	}
	for _, c := range p.Graph.Checks {
		if involvesOnly(c.A, c.B) {
			search.checks = append(search.checks, c)
		}
	}
	return search
}

// failing returns the first check that does not hold at a value.
func (p *probe) failing(value int64) *ir.Check {
	p.sizes[p.symbol.ID] = value
	for _, n := range p.derived {
		p.sizes[n.Defines[0].ID] = n.Args[0].Sizes[0].Eval(p.sizes)
	}
	for i := range p.checks {
		if !p.checks[i].HoldsAt(p.sizes) {
			return &p.checks[i]
		}
	}
	return nil
}

// next returns the first value that works among count of them, going from start by step.
func (p *probe) next(start, step, count int64) (int64, bool) {
	for value := start; count > 0 && value >= p.symbol.Min && value <= p.symbol.Max; value, count = value+step, count-1 {
		if p.failing(value) == nil {
			return value, true
		}
	}
	return 0, false
}

func (p *probe) solve(near int64) Solution {
	anchor, found := p.next(near, 1, longestGap)
	if !found {
		if anchor, found = p.next(p.symbol.Min, 1, searchLimit); !found {
			return Solution{}
		}
	}
	s := Solution{Found: true, Min: anchor, Max: anchor}
	for _, step := range []int64{-1, 1} {
		for at, i := anchor, 0; i < 16; i++ {
			neighbour, ok := p.next(at+step, step, longestGap)
			if !ok {
				break
			}
			s.Gap, at = max(s.Gap, (neighbour-at)*step), neighbour
		}
	}
	// Going outward, the end is the last point that still has a working value within one gap behind it.
	end := func(step, room int64) int64 {
		beyond := sort.Search(int(room)+1, func(distance int) bool {
			_, ok := p.next(anchor+step*int64(distance), -step, s.Gap)
			return !ok
		})
		value, _ := p.next(anchor+step*int64(beyond-1), -step, s.Gap)
		return value
	}
	if s.Gap > 0 {
		s.Min, s.Max = end(-1, anchor-p.symbol.Min), end(1, p.symbol.Max-anchor)
	}
	return s
}

// narrowest returns the check that, on its own, leaves the least room around a value. The one that
// fails next to the value may only ask for a multiple.
func (p *probe) narrowest(value int64) (blame *ir.Check) {
	least := p.symbol.Max - p.symbol.Min
	for i := range p.checks {
		alone := probe{p.symbol, p.checks[i : i+1], p.sizes, p.derived}
		if s := alone.solve(value); s.Max-s.Min < least {
			blame, least = &p.checks[i], s.Max-s.Min
		}
	}
	return blame
}

// Survey solves the checks that involve only one symbol, starting from its value in sizes. If the
// symbol is pinned or an end of its range is cut off, it also returns the check that is to blame.
func (p *Program) Survey(s sym.Symbol, sizes []int64) (Solution, *ir.Check) {
	search := p.newProbe(s, sizes)
	solution := search.solve(sizes[s.ID])
	gap := max(solution.Gap, 1)
	switch {
	case !solution.Found:
		return solution, search.failing(sizes[s.ID])
	case solution.Gap == 0:
		return solution, search.narrowest(solution.Min)
	case solution.Min-s.Min >= gap:
		return solution, search.failing(solution.Min - gap)
	case s.Max-solution.Max >= gap:
		return solution, search.failing(solution.Max + gap)
	}
	return solution, nil
}

// Explain reports a check that failed at a call's sizes.
func (p *Program) Explain(c ir.Check, sizes []int64) error {
	e := &diag.ShapeError{Kind: diag.Unsatisfied, Axis: -1, Node: c.Origin}
	var facts, fixes []string
	for _, s := range p.inputsBehind(c.A, c.B) {
		input, axis := p.Home(s.ID)
		if input < 0 {
			facts = append(facts, fmt.Sprintf("the size %s, which %s finds in the data, is %d", s.Name, p.definer(s.ID), sizes[s.ID]))
			continue
		}
		size := p.Graph.Inputs[input].Shape[axis]
		facts = append(facts, fmt.Sprintf("%s is %d", p.AxisName(input, axis), size.Eval(sizes)))
		if e.Input == "" {
			e.Input, e.Axis = p.Graph.Inputs[input].Name, axis
		}
		if advice := p.advise(s, size, c, sizes); advice != "" {
			fixes = append(fixes, fmt.Sprintf("make %s %s", p.AxisName(input, axis), advice))
		}
	}
	e.Problem = fmt.Sprintf("%s, but %s needs %s", strings.Join(facts, " and "), c.Origin, c.Reason)
	if e.Fix = strings.Join(fixes, ", or "); e.Fix == "" {
		e.Fix = fmt.Sprintf("use sizes for which %v; here the two sides are %d and %d", c, c.A.Eval(sizes), c.B.Eval(sizes))
	}
	return e
}

// definer returns the origin of the node that sets a symbol during the run.
func (p *Program) definer(id int) string {
	origin := "the model"
	p.Graph.Each(func(n *ir.Node) {
		if n.Origin != "" && slices.ContainsFunc(n.Defines, func(s sym.Symbol) bool { return s.ID == id }) {
			origin = n.Origin
		}
	})
	return origin
}

// advise says which sizes of one axis would work, were the others left as they are.
func (p *Program) advise(s sym.Symbol, size sym.Expr, failed ir.Check, sizes []int64) string {
	search := p.newProbe(s, sizes)
	search.checks = append(search.checks, failed)
	_, scale, offset, _ := size.Affine()
	solution := search.solve(sizes[s.ID])
	if !solution.Found {
		return ""
	}
	if solution.Gap <= 1 {
		return Range(solution.Min*scale+offset, solution.Max*scale+offset)
	}
	var nearby []string
	regular := true
	for _, step := range []int64{-1, 1} {
		if value, ok := search.next(sizes[s.ID], step, longestGap); ok {
			nearby = append(nearby, fmt.Sprint(value*scale+offset))
			regular = regular && (value*scale+offset)%(solution.Gap*scale) == 0
		}
	}
	if regular {
		return fmt.Sprintf("a multiple of %d, such as %s", solution.Gap*scale, strings.Join(nearby, " or "))
	}
	return strings.Join(nearby, " or ")
}
