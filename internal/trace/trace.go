// Package trace is the machinery behind package frontend.
//
// Tracing has no context object: each op makes nodes that point at their operands, and a graph is
// collected from the outputs afterwards. So weights are ordinary values, made once outside any
// trace and shared by all of them.
package trace

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A Value is what a frontend.Value converts to, so that the node stays out of the public API.
type Value struct{ node *ir.Node }

// Node returns v's node, which is nil for the zero Value.
func (v Value) Node() *ir.Node { return v.node }

// A Dim is what a frontend.Dim converts to.
type Dim struct{ expr sym.Expr }

// DimOf wraps a size.
func DimOf(e sym.Expr) Dim { return Dim{abbreviated(e)} }

// Expr returns d's size.
func (d Dim) Expr() sym.Expr { return d.expr }

// notes is what tracing keeps on a node.
type notes struct {
	checks   []ir.Check
	contents *contents
	detached bool  // no input of a graph or body reaches it
	scoped   bool  // a Scope has named its origin
	made     int64 // orders the nodes that were dated back to one Serial
	// read is set once a trace has used the node's values. It is atomic since traces share weights.
	read atomic.Bool

	// ctx is that of the trace whose input reaches the node. It is how an op learns of a cancelled build.
	ctx context.Context

	example *tensor.Tensor // of an input that may be specialised
	guarded bool           // the trace used the example

	initial  *tensor.Tensor // of a state
	changed  bool           // of an input that has been given a next value
	replaces *ir.Node       // the input or state whose next value this is
	after    []*ir.Node     // are in any graph that this is in
}

func notesOf(n *ir.Node) *notes { return n.Trace.(*notes) }

// maxRank keeps a damaged model from making shapes of any length.
const maxRank = 32

// Finish turns the nodes that one frontend op made into a value that demands checks.
func Finish(n *ir.Node, checks ...ir.Check) Value {
	origin, _ := caller()
	if n = withLightShape(n); len(checks) > 0 {
		n = ir.New(ir.Reshape, n.Type, ir.Attr{}, n)
	}
	annotate(n, origin)
	if len(checks) > 0 {
		notesOf(n).checks = checks
	} else if plain := respell(n); plain != nil {
		markRead(n)
		known := notesOf(n).contents
		annotate(plain, origin)
		n, notesOf(plain).contents = plain, known
	}
	return Value{n}
}

func annotate(n *ir.Node, origin string) {
	if n.Trace != nil {
		return
	}
	if n.Rank() > maxRank {
		Failf("a tensor of rank %d is beyond the limit of %d", n.Rank(), maxRank)
	}
	info := &notes{detached: n.Op != ir.Input && n.Op.Class() != ir.Control}
	for _, arg := range n.Args {
		annotate(arg, origin)
		info.detached = info.detached && notesOf(arg).detached
		if info.ctx == nil {
			info.ctx = notesOf(arg).ctx
		}
	}
	if info.ctx != nil && info.ctx.Err() != nil {
		Fail(info.ctx.Err())
	}
	if slices.ContainsFunc(n.Shape, func(size sym.Expr) bool { return size.Weight() > sym.MaxWeight }) {
		Failf("%v", sym.ErrTooComplex)
	}
	n.Origin, n.Trace = origin, info
	info.contents = deduce(n)
}

// NewInput returns an input of a model. If it has an example, the trace may depend on its values.
func NewInput(name string, t ir.Type, example *tensor.Tensor) Value {
	v := Finish(ir.New(ir.Input, t, ir.Attr{Name: name}))
	notesOf(v.node).example = example
	return v
}

// StopWith makes every op that depends on an input fail once ctx is done.
func StopWith(ctx context.Context, input Value) { notesOf(input.node).ctx = ctx }

// Guarded reports whether the trace holds only for the values of the input's example.
func Guarded(input Value) bool { return notesOf(input.node).guarded }

// FirstFreshID is above the ID of any input's symbol. Fresh symbols are renumbered after tracing.
const FirstFreshID = 1 << 24

// FreshPrefix starts the name of a fresh symbol, until it is renumbered.
const FreshPrefix = "data#"

var freshSymbols atomic.Int64

// Define returns a new symbol that owner sets when it runs.
func Define(owner *ir.Node, lo, hi int64) sym.Expr {
	serial := int(freshSymbols.Add(1))
	s := sym.Symbol{ID: FirstFreshID + serial, Name: fmt.Sprint(FreshPrefix, serial), Min: lo, Max: hi, Owner: owner}
	owner.Defines = append(owner.Defines, s)
	return sym.Var(s)
}

// Measure returns the value of an int64 scalar as a size in lo..hi, read during the run.
func Measure(scalar *ir.Node, lo, hi int64) sym.Expr {
	if sizes, ok := Sizes(Finish(scalar).node); ok {
		return sizes[0]
	}
	n := ir.New(ir.Measure, ir.Type{}, ir.Attr{}, scalar)
	size := Define(n, lo, hi)
	Finish(n)
	return size
}

// Demands gathers what one op needs of its sizes.
type Demands []ir.Check

// Add records a relation, unless it is proved. If it is refuted, tracing stops.
// The reason completes the sentence "the op needs ...".
func (d *Demands) Add(a sym.Expr, relation ir.Relation, b sym.Expr, reason string, args ...any) {
	c := ir.Check{Relation: relation, A: a, B: b}
	if c.Proved() {
		return
	}
	if c.Reason = fmt.Sprintf(reason, args...); c.Refuted() {
		origin, op := caller()
		panic(&failure{error: &diag.ModelError{Node: origin, Op: op, Problem: "needs " + c.Reason}, misfit: true})
	}
	*d = append(*d, c)
}
