package ir

import (
	"fmt"

	"github.com/trident-compiler/trident/internal/sym"
)

// A Relation is what a Check demands of its two sizes.
type Relation string

// The relations.
const (
	Equals    Relation = "=="
	AtLeast   Relation = ">="
	Stretches Relation = "stretches to" // A == B, or A == 1
)

// A Check is a demand on sizes that could not be proved while tracing.
type Check struct {
	Relation Relation
	A, B     sym.Expr
	Origin   string
	Reason   string // completes "ORIGIN needs ..."
}

// Holds evaluates c.
func (c Check) Holds(value func(*sym.Symbol) int64) bool {
	a, b := c.A.EvalFunc(value), c.B.EvalFunc(value)
	return a == b || c.Relation == AtLeast && a > b || c.Relation == Stretches && a == 1
}

// HoldsAt evaluates c with the values of symbols by ID.
func (c Check) HoldsAt(sizes []int64) bool {
	return c.Holds(func(s *sym.Symbol) int64 { return sizes[s.ID] })
}

// Proved reports whether c holds over the whole range.
func (c Check) Proved() bool {
	switch c.Relation {
	case AtLeast:
		return c.A.AtLeast(c.B)
	case Stretches:
		return c.A == c.B || c.A == sym.One
	}
	return c.A == c.B
}

// Refuted reports whether c fails whatever the values of its symbols.
func (c Check) Refuted() bool {
	gap, constant := c.A.Sub(c.B).Const()
	switch c.Relation {
	case AtLeast:
		return constant && gap < 0
	case Stretches:
		return c.A.IsConst() && c.B.IsConst() && !c.Proved()
	}
	return constant && gap != 0
}

func (c Check) String() string { return fmt.Sprintf("%v %s %v", c.A, c.Relation, c.B) }
