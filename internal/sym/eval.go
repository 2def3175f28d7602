package sym

import "slices"

// Eval returns e's value, where values[id] is the value of the symbol with that ID.
func (e Expr) Eval(values []int64) int64 {
	if e.poly == nil {
		return e.constant
	}
	return e.EvalFunc(func(s *Symbol) int64 { return values[s.ID] })
}

// EvalFunc returns e's value, asking value for that of each symbol.
func (e Expr) EvalFunc(value func(*Symbol) int64) int64 {
	sum := e.constant
	if e.poly == nil {
		return sum
	}
	for _, t := range e.poly.terms {
		product := t.coef
		for _, a := range t.atoms {
			product *= a.eval(value)
		}
		sum += product
	}
	return sum
}

func (a *atom) eval(value func(*Symbol) int64) int64 {
	if a.kind == kindSymbol {
		return value(&a.symbol)
	}
	x, y := a.a.EvalFunc(value), a.b.EvalFunc(value)
	if a.kind >= kindReal {
		return evalReal(a.kind, x, y)
	}
	switch a.kind {
	case kindDiv:
		return floorDiv(x, y)
	case kindMod:
		return floorMod(x, y)
	case kindMin:
		return min(x, y)
	case kindBroadcast:
		if x == 1 || y == 1 {
			return x * y
		}
	}
	return max(x, y)
}

// EvalAll evaluates each of exprs.
func EvalAll(exprs []Expr, values []int64) []int {
	ints := make([]int, len(exprs))
	for i, e := range exprs {
		ints[i] = int(e.Eval(values))
	}
	return ints
}

// Static returns exprs as ints if all of them are constants.
func Static(exprs []Expr) ([]int, bool) {
	if slices.ContainsFunc(exprs, func(e Expr) bool { return !e.IsConst() }) {
		return nil, false
	}
	return EvalAll(exprs, nil), true
}

// Typical evaluates e with each symbol at an ordinary size in its range. It serves heuristics
// that must rank sizes, and never a choice that changes rounding.
func (e Expr) Typical() int64 {
	return e.EvalFunc(func(s *Symbol) int64 { return max(s.Min, min(s.Max, 64)) })
}

// Substitute returns e with each symbol replaced.
func (e Expr) Substitute(replace func(Symbol) Expr) Expr {
	sum := Int(e.constant)
	if e.poly == nil {
		return sum
	}
	for _, t := range e.poly.terms {
		product := Int(t.coef)
		for _, a := range t.atoms {
			switch a.kind {
			case kindSymbol:
				product = product.Mul(replace(a.symbol))
			case kindBroadcast:
				product = product.Mul(a.substituteInBroadcast(replace))
			default:
				product = product.Mul(constructor(a.kind)(a.a.Substitute(replace), a.b.Substitute(replace)))
			}
		}
		sum = sum.Add(product)
	}
	return sum
}

func constructor(k kind) func(Expr, Expr) Expr {
	if k >= kindReal {
		return func(a, b Expr) Expr { return realAtom(k, a, b) }
	}
	return [...]func(Expr, Expr) Expr{
		kindDiv: Expr.Div, kindMod: Expr.Mod, kindMin: Expr.Min, kindMax: Expr.Max, kindBroadcast: Expr.Broadcast,
	}[k]
}

// Holds reports whether a symbol of e passes a test. It stops at the first, and looks at the last
// link of a chain before the rest.
func (e Expr) Holds(test func(*Symbol) bool) bool {
	return e.poly != nil && slices.ContainsFunc(e.poly.terms, func(t term) bool {
		return slices.ContainsFunc(t.atoms, func(a *atom) bool {
			if a.kind == kindSymbol {
				return test(&a.symbol)
			}
			return a.b.Holds(test) || a.a.Holds(test)
		})
	})
}

// Symbols returns the symbols that exprs hold, once each, by ID.
func Symbols(exprs ...Expr) []Symbol {
	var found []Symbol
	for _, e := range exprs {
		e.EvalFunc(func(s *Symbol) int64 {
			if i, seen := slices.BinarySearchFunc(found, s.ID, func(f Symbol, id int) int { return f.ID - id }); !seen {
				found = slices.Insert(found, i, *s)
			}
			return 1
		})
	}
	return found
}

// EvalCapped is Eval for a count that may overflow. It returns limit for any value above that.
func (e Expr) EvalCapped(values []int64, limit int64) int64 {
	estimate := float64(e.constant)
	if e.poly != nil {
		for _, t := range e.poly.terms {
			product := float64(t.coef)
			for _, a := range t.atoms {
				product *= float64(a.eval(func(s *Symbol) int64 { return values[s.ID] }))
			}
			estimate += product
		}
	}
	if estimate > float64(limit) {
		return limit
	}
	return e.Eval(values)
}
