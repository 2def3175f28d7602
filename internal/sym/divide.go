package sym

import "slices"

// Div returns e / f, rounded down. Where f is 0 the result is unspecified, which lets
// (n*6) / (n*2) be 3 for an n that may be 0.
func (e Expr) Div(f Expr) Expr {
	if k, ok := f.Const(); ok {
		return e.divConst(k)
	}
	content := gcdOfTerms(f.allTerms(), 0)
	if q, ok := e.DivExact(f.divConst(content)); ok {
		return q.divConst(content)
	}
	if common := commonAtoms(slices.Concat(e.allTerms(), f.allTerms())); common != One {
		e, _ = e.DivExact(common)
		f, _ = f.DivExact(common)
		return e.Div(f)
	}
	if e.AtLeast(Zero) && f.AtLeast(e.Add(One)) {
		return Zero
	}
	return newAtom(kindDiv, e, f)
}

// CeilDiv returns e / f, rounded up, for a positive f.
func (e Expr) CeilDiv(f Expr) Expr {
	if q, ok := e.DivExact(f); ok {
		return q
	}
	return e.Add(f).Sub(One).Div(f)
}

func (e Expr) divConst(k int64) Expr {
	switch {
	case e.poly == nil || k == 0:
		return Int(floorDiv(e.constant, k))
	case k == 1:
		return e
	case k < 0 && -k > 0:
		return e.Neg().divConst(-k)
	}
	whole, rest := e.split(k)
	if b := rest.interval(); b.lo > -infinity && b.hi < infinity && floorDiv(b.lo, k) == floorDiv(b.hi, k) {
		return whole.Add(Int(floorDiv(b.lo, k)))
	}
	if g := gcdOfTerms(rest.poly.terms, k); g > 1 {
		reduced, _ := rest.split(g)
		return whole.Add(reduced.divConst(k / g))
	}
	if a, coef := rest.loneAtom(); coef == 1 && a.kind == kindDiv && a.b.IsConst() && times(a.b.constant, k) < infinity {
		return whole.Add(a.a.Add(Int(rest.constant).Mul(a.b)).divConst(a.b.constant * k))
	}
	return whole.Add(newAtom(kindDiv, rest, Int(k)))
}

// split writes e as whole*k + rest, where no coefficient of rest is a multiple of k.
func (e Expr) split(k int64) (whole, rest Expr) {
	wholeTerms := []term{{coef: floorDiv(e.constant, k)}}
	restTerms := []term{{coef: floorMod(e.constant, k)}}
	for _, t := range e.poly.terms {
		if t.coef%k == 0 {
			wholeTerms = append(wholeTerms, term{t.coef / k, t.atoms})
		} else {
			restTerms = append(restTerms, t)
		}
	}
	return fromTerms(wholeTerms), fromTerms(restTerms)
}

// Mod returns e - f*(e/f), which has the sign of f.
func (e Expr) Mod(f Expr) Expr {
	k, ok := f.Const()
	switch {
	case ok && (e.poly == nil || k == 0):
		return Int(floorMod(e.constant, k))
	case ok && k > 0:
		_, e = e.split(k)
	}
	if q := e.Div(f); q.IsConst() || q.Mul(f) == e {
		return e.Sub(q.Mul(f))
	}
	return newAtom(kindMod, e, f)
}

// MultipleOf reports whether e is always a multiple of k.
func (e Expr) MultipleOf(k int) bool { return gcdOfTerms(e.allTerms(), int64(k)) == int64(k) }

// DivExact returns q with q*f == e as polynomials, if there is one.
func (e Expr) DivExact(f Expr) (q Expr, ok bool) {
	if f == Zero {
		return Zero, false
	}
	lead := f.allTerms()[0]
	for e != Zero {
		t := e.allTerms()[0]
		atoms, ok := withoutAtoms(t.atoms, lead.atoms)
		if !ok || t.coef%lead.coef != 0 {
			return Zero, false
		}
		part := fromTerms([]term{{t.coef / lead.coef, atoms}})
		q, e = q.Add(part), e.Sub(part.Mul(f))
	}
	return q, true
}

func withoutAtoms(atoms, divisor []*atom) ([]*atom, bool) {
	atoms = slices.Clone(atoms)
	for _, d := range divisor {
		i, found := slices.BinarySearchFunc(atoms, d, compareAtoms)
		if !found {
			return nil, false
		}
		atoms = slices.Delete(atoms, i, i+1)
	}
	return atoms, true
}

// commonAtoms returns the largest monomial that divides every term.
func commonAtoms(terms []term) Expr {
	var common []*atom
	for _, a := range terms[0].atoms {
		larger := append(slices.Clip(common), a)
		lacks := func(t term) bool { _, ok := withoutAtoms(t.atoms, larger); return !ok }
		if !slices.ContainsFunc(terms, lacks) {
			common = larger
		}
	}
	return fromTerms([]term{{1, common}})
}

func gcdOfTerms(terms []term, g int64) int64 {
	for _, t := range terms {
		for b := abs(t.coef); b != 0; {
			g, b = b, g%b
		}
	}
	return g
}

func floorDiv(a, b int64) int64 {
	if b == 0 {
		return 0
	}
	q := a / b
	if a%b != 0 && (a < 0) != (b < 0) {
		q--
	}
	return q
}

func floorMod(a, b int64) int64 {
	if b == 0 {
		return 0
	}
	return a - b*floorDiv(a, b)
}
