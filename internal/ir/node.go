// Package ir is the one graph form that every model is traced into and every pass rewrites.
package ir

import (
	"slices"
	"sync/atomic"

	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A Type is an element type and a symbolic shape.
type Type struct {
	DType tensor.DType
	Shape []sym.Expr
}

// Count returns the number of elements.
func (t Type) Count() sym.Expr { return sym.Product(t.Shape) }

// Rank returns the number of axes.
func (t Type) Rank() int { return len(t.Shape) }

// Same reports whether t and u are the same type.
func (t Type) Same(u Type) bool { return t.DType == u.DType && slices.Equal(t.Shape, u.Shape) }

func (t Type) String() string { return t.DType.String() + sym.ShapeString(t.Shape) }

// A Node is one operation. It does not change once another node uses it, so graphs share nodes.
type Node struct {
	Op   Op
	Args []*Node
	Type
	Attr

	// Origin names the imported node, or the author's file and line, for messages.
	Origin string
	// Trace belongs to package trace, and is nil in a finished graph.
	Trace any
	// Serial grows with each node made, so it orders a node after its operands.
	Serial int64
}

// Attr holds the parameters of all ops. The comment on an op says which it uses.
type Attr struct {
	Axes    []int
	Sizes   []sym.Expr
	Combine Op
	Scalar  float64
	// Centered makes a Norm subtract the mean first.
	Centered bool
	// Descending makes an ArgSort put the largest first, and NaN before it.
	Descending bool
	Masking
	Packing
	Name     string
	Data     *tensor.Tensor
	Geometry *Geometry
	Bodies   []*Graph
	Results  []Type       // of a node that has several; its own Type is empty
	Defines  []sym.Symbol // set when the node runs: by Measure, or from the shapes of Results
}

// Geometry describes a convolution, with one entry for each spatial axis. Padding is zeros.
type Geometry struct {
	Strides   []int `json:"strides"`
	Dilations []int `json:"dilations"`
	Before    []int `json:"before"`
	After     []int `json:"after"`
	Groups    int   `json:"groups"`
}

var serials atomic.Int64

// NextSerial returns a number above that of every node made so far.
func NextSerial() int64 { return serials.Add(1) }

// New returns a node. Most callers want one of the constructors that work out its type.
func New(op Op, t Type, attr Attr, args ...*Node) *Node {
	return &Node{Op: op, Args: args, Type: t, Attr: attr, Serial: NextSerial()}
}

// With returns a copy of n that has other operands.
func (n *Node) With(args ...*Node) *Node {
	c := *n
	c.Args, c.Serial = args, NextSerial()
	return &c
}

// Axis returns the only axis of an op that has one.
func (a *Attr) Axis() int { return a.Axes[0] }

// Exprs returns every size that n holds, but not those inside its bodies.
func (n *Node) Exprs() []sym.Expr {
	exprs := slices.Concat(n.Shape, n.Sizes)
	for _, r := range n.Results {
		exprs = append(exprs, r.Shape...)
	}
	return exprs
}

// IsNarrow reports whether d is a float that is stored in 16 bits and computed in 32.
func IsNarrow(d tensor.DType) bool { return d == tensor.Float16 || d == tensor.BFloat16 }

// IsByte reports whether d is an 8-bit integer type.
func IsByte(d tensor.DType) bool { return d == tensor.Int8 || d == tensor.Uint8 }

// ByteRange returns the least and greatest value of an 8-bit integer type.
func ByteRange(d tensor.DType) (least, most float64) {
	if d == tensor.Uint8 {
		return 0, 255
	}
	return -128, 127
}

// SameOp reports whether two nodes apply one op in one way. It looks at neither operands nor data.
func (n *Node) SameOp(m *Node) bool {
	return n.Op == m.Op && n.Same(m.Type) && slices.Equal(n.Axes, m.Axes) && slices.Equal(n.Sizes, m.Sizes) && n.Combine == m.Combine &&
		n.Scalar == m.Scalar && (n.Op == Const || n.Name == m.Name) && n.Centered == m.Centered && n.Descending == m.Descending && n.Masking == m.Masking &&
		n.Packing == m.Packing && n.Geometry == m.Geometry
}
