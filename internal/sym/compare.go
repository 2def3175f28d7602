package sym

import "slices"

// Min returns the smaller of e and f.
func (e Expr) Min(f Expr) Expr { return extremum(kindMin, e, f) }

// Max returns the larger of e and f.
func (e Expr) Max(f Expr) Expr { return extremum(kindMax, e, f) }

// extremum flattens nests of one kind and drops the operands that cannot win, so that
// max(max(a, b), a) is max(a, b).
func extremum(k kind, e, f Expr) Expr {
	beats := func(a, b Expr) bool {
		if k == kindMin {
			a, b = b, a
		}
		return a.AtLeast(b)
	}
	if beats(e, f) {
		return e
	}
	if beats(f, e) {
		return f
	}
	var kept []Expr
	for _, x := range slices.Concat(e.operands(k), f.operands(k)) {
		if !slices.ContainsFunc(kept, func(y Expr) bool { return beats(y, x) }) {
			kept = append(slices.DeleteFunc(kept, func(y Expr) bool { return beats(x, y) }), x)
		}
	}
	return nest(k, kept)
}

// Broadcast returns the size that e and f broadcast to: the one that is not 1. Bounds play no part
// in its form, so a model has the same structure over a range with 1 in it and one without.
func (e Expr) Broadcast(f Expr) Expr {
	switch {
	case e == One || f.poly == nil && f != One:
		return f
	case f == One || e.poly == nil:
		return e
	}
	return nest(kindBroadcast, slices.Concat(e.operands(kindBroadcast), f.operands(kindBroadcast)))
}

func nest(k kind, operands []Expr) Expr {
	slices.SortFunc(operands, func(a, b Expr) int { return a.digest().compare(b.digest()) })
	operands = slices.Compact(operands)
	result := operands[0]
	for _, x := range operands[1:] {
		result = newAtom(k, result, x)
	}
	return result
}

func (e Expr) operands(k kind) []Expr { return e.appendOperands(nil, k) }

func (e Expr) appendOperands(list []Expr, k kind) []Expr {
	if a, coef := e.loneAtom(); coef == 1 && a.kind == k && (k != kindBroadcast || e.constant == 0) {
		shift := Int(e.constant)
		return a.b.Add(shift).appendOperands(a.a.Add(shift).appendOperands(list, k), k)
	}
	return append(list, e)
}

// substituteInBroadcast nests a chain of broadcasts once, where its links would each nest it again.
func (a *atom) substituteInBroadcast(replace func(Symbol) Expr) Expr {
	var varying []Expr
	fixed := One
	for _, operand := range a.b.appendOperands(a.a.operands(kindBroadcast), kindBroadcast) {
		if operand = operand.Substitute(replace); operand.IsConst() {
			fixed = fixed.Broadcast(operand)
		} else {
			varying = operand.appendOperands(varying, kindBroadcast)
		}
	}
	if fixed != One || varying == nil {
		return fixed
	}
	return nest(kindBroadcast, varying)
}

// Less returns the size that is 1 where e < f, and 0 elsewhere.
func (e Expr) Less(f Expr) Expr {
	switch {
	case e.AtLeast(f):
		return Zero
	case e.interval().hi < f.interval().lo:
		return One
	}
	return f.Sub(e).Max(Zero).Min(One)
}

// Equals returns the size that is 1 where e == f, and 0 elsewhere.
func (e Expr) Equals(f Expr) Expr { return One.Sub(e.Less(f)).Sub(f.Less(e)) }

// Select returns yes where condition is 1, and no where it is 0.
func Select(condition, yes, no Expr) Expr {
	switch condition {
	case One:
		return yes
	case Zero:
		return no
	}
	return no.Add(condition.Mul(yes.Sub(no)))
}
