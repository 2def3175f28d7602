// Package sym is the algebra of symbolic sizes.
//
// A size is a canonical polynomial whose variables are atoms: symbols, floor divisions,
// remainders, minima, maxima, broadcasts, and floats that are rounded down.
// Polynomials are interned, so == on two Exprs says that they are
// the same polynomial. Each symbol carries its bounds, and simplification uses them.
package sym

import (
	"cmp"
	"slices"
)

// Unbounded is the maximum of a size that has no stated one.
const Unbounded = 1 << 40

// A Symbol is a size that is not known until a call is made.
type Symbol struct {
	ID       int // its index in the values given to Eval
	Name     string
	Min, Max int64
	Counts   bool // it counts the positions of several axes, and so runs larger than one does; not part of its identity
	Owner    any  // during tracing, the node that sets it; not part of its identity
}

// An Expr is a size. The zero Expr is the constant 0.
type Expr struct {
	constant int64
	poly     *poly // nil for a constant
}

type poly struct {
	terms  []term // in descending monomial order, none constant
	hash   digest
	bounds interval
	weight int
}

type term struct {
	coef  int64
	atoms []*atom // ascending; a power repeats its atom
}

type kind uint8

const (
	kindSymbol kind = iota
	kindDiv
	kindMod
	kindMin
	kindMax
	kindBroadcast

	// These make up a Real: from a size, through operations on floats, back to a size.
	kindReal
	kindSum
	kindProduct
	kindQuotient
	kindLarger
	kindRoot
	kindSingle
	kindRound
	kindFloor
)

type atom struct {
	kind   kind
	symbol Symbol
	a, b   Expr
	hash   digest
	bounds interval
	span   span // of one that is a float
}

// Zero and One are the commonest constants.
var (
	Zero = Int(0)
	One  = Int(1)
)

// Int returns a constant.
func Int[T ~int | ~int64](n T) Expr { return Expr{constant: int64(n)} }

// Ints returns one constant for each of ns.
func Ints[T ~int | ~int64](ns ...T) []Expr {
	exprs := make([]Expr, len(ns))
	for i, n := range ns {
		exprs[i] = Int(n)
	}
	return exprs
}

// Var returns the size that s stands for.
func Var(s Symbol) Expr {
	return fromAtom(&atom{symbol: s, hash: hashSymbol(s), bounds: interval{s.Min, s.Max}})
}

// Const returns e's value if it is a constant.
func (e Expr) Const() (int64, bool) { return e.constant, e.poly == nil }

// IsConst reports whether e holds no symbol.
func (e Expr) IsConst() bool { return e.poly == nil }

// Affine returns e as scale*s + offset, if it has that form.
func (e Expr) Affine() (s Symbol, scale, offset int64, ok bool) {
	if a, coef := e.loneAtom(); a != nil && a.kind == kindSymbol {
		return a.symbol, coef, e.constant, true
	}
	return Symbol{}, 0, 0, false
}

// Weight is the number of operations that evaluating e takes.
func (e Expr) Weight() int {
	if e.poly == nil {
		return 0
	}
	return e.poly.weight
}

// Add returns e + f.
func (e Expr) Add(f Expr) Expr {
	if e.poly == nil || f.poly == nil {
		return Expr{e.constant + f.constant, cmp.Or(e.poly, f.poly)}
	}
	return fromTerms(slices.Concat(e.allTerms(), f.allTerms()))
}

// Sub returns e - f.
func (e Expr) Sub(f Expr) Expr {
	if e.poly == f.poly {
		return Int(e.constant - f.constant)
	}
	return e.Add(f.Neg())
}

// Neg returns -e.
func (e Expr) Neg() Expr { return e.Mul(Int(-1)) }

// Mul returns e * f.
func (e Expr) Mul(f Expr) Expr {
	switch {
	case e.poly == nil && f.poly == nil:
		return Int(e.constant * f.constant)
	case e == Zero || f == One:
		return e
	case f == Zero || e == One:
		return f
	}
	var terms []term
	for _, s := range e.allTerms() {
		for _, t := range f.allTerms() {
			atoms := slices.Concat(s.atoms, t.atoms)
			slices.SortFunc(atoms, compareAtoms)
			terms = append(terms, term{s.coef * t.coef, atoms})
		}
	}
	return fromTerms(terms)
}

// Product returns the product of the factors: the element count of a shape.
func Product(factors []Expr) Expr {
	product := One
	for _, f := range factors {
		product = product.Mul(f)
	}
	return product
}

// allTerms returns e's terms, the constant last.
func (e Expr) allTerms() []term {
	var terms []term
	if e.poly != nil {
		terms = slices.Clip(e.poly.terms)
	}
	if e.constant != 0 {
		terms = append(terms, term{coef: e.constant})
	}
	return terms
}

// loneAtom returns a and coef if e is coef*a plus a constant.
func (e Expr) loneAtom() (a *atom, coef int64) {
	if e.poly == nil || len(e.poly.terms) != 1 || len(e.poly.terms[0].atoms) != 1 {
		return nil, 0
	}
	return e.poly.terms[0].atoms[0], e.poly.terms[0].coef
}

func fromAtom(a *atom) Expr { return fromTerms([]term{{1, []*atom{a}}}) }

func newAtom(k kind, a, b Expr) Expr {
	return fromAtom(&atom{kind: k, a: a, b: b, hash: hashAtom(k, a, b), bounds: atomBounds(k, a, b)})
}

// fromTerms takes ownership of terms, and returns their canonical sum.
func fromTerms(terms []term) Expr {
	slices.SortFunc(terms, func(s, t term) int { return compareMonomials(t.atoms, s.atoms) })
	var e Expr
	merged := terms[:0]
	for _, t := range terms {
		switch last := len(merged) - 1; {
		case len(t.atoms) == 0:
			e.constant += t.coef
		case last >= 0 && compareMonomials(merged[last].atoms, t.atoms) == 0:
			merged[last].coef += t.coef
		default:
			merged = append(merged, t)
		}
	}
	if merged = slices.DeleteFunc(merged, func(t term) bool { return t.coef == 0 }); len(merged) > 0 {
		e.poly = intern(merged)
	}
	return e
}

func compareAtoms(a, b *atom) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.symbol.ID, b.symbol.ID), a.hash.compare(b.hash))
}

// compareMonomials is a graded order, which long division needs: multiplying both sides keeps it.
func compareMonomials(a, b []*atom) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), slices.CompareFunc(b, a, compareAtoms))
}
