package trace

import (
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// abbreviations holds, weakly, the node that names each heavy size, so that equal sizes stay equal.
// Like a weight, such a node depends on no input's values, and traces may share it.
var abbreviations = struct {
	sync.Mutex
	nodes map[sym.Expr]weak.Pointer[ir.Node]
}{nodes: map[sym.Expr]weak.Pointer[ir.Node]{}}

// abbreviated returns e, or, if it is heavy, a symbol that the host computes from it. Sizes are
// trees, so without that a chain of ops that each use a size twice would double it at every step.
func abbreviated(e sym.Expr) sym.Expr {
	if !e.Heavy() {
		return e
	}
	if e.Weight() > sym.MaxWeight {
		Failf("%v", sym.ErrTooComplex)
	}
	abbreviations.Lock()
	defer abbreviations.Unlock()
	n := abbreviations.nodes[e].Value()
	if n == nil {
		n = newAbbreviation(e)
		abbreviations.nodes[e] = weak.Make(n)
		runtime.AddCleanup(n, forgetAbbreviation, e)
	}
	return sym.Var(n.Defines[0])
}

func forgetAbbreviation(e sym.Expr) {
	abbreviations.Lock()
	defer abbreviations.Unlock()
	if abbreviations.nodes[e].Value() == nil {
		delete(abbreviations.nodes, e)
	}
}

// newAbbreviation dates its nodes back to when the last of e's symbols was defined. That puts them
// in the outermost graph that can compute e, where every later use finds them.
func newAbbreviation(e sym.Expr) *ir.Node {
	earliest := int64(1)
	for _, s := range sym.Symbols(e) {
		if owner, ok := s.Owner.(*ir.Node); ok {
			earliest = max(earliest, owner.Serial)
		}
	}
	measure := ir.New(ir.Measure, ir.Type{}, ir.Attr{}, ir.NewSize(e))
	for _, n := range []*ir.Node{measure.Args[0], measure} {
		n.Trace, n.Origin, n.Serial = &notes{scoped: true, made: n.Serial}, "the arithmetic of sizes", earliest
	}
	lo, hi := e.Bounds()
	Define(measure, lo, hi)
	return measure
}

// withLightShape returns n with its heavy sizes abbreviated.
func withLightShape(n *ir.Node) *ir.Node {
	if !slices.ContainsFunc(n.Shape, sym.Expr.Heavy) {
		return n
	}
	shape := slices.Clone(n.Shape)
	for axis, size := range shape {
		shape[axis] = abbreviated(size)
	}
	return n.Reshape(shape...)
}
