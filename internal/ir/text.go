package ir

import (
	"fmt"
	"strings"
)

// String writes g with one node on each line.
func (g *Graph) String() string {
	var b strings.Builder
	g.write(&b, "")
	return b.String()
}

func (g *Graph) write(b *strings.Builder, indent string) {
	number := make(map[*Node]int, len(g.Nodes))
	list := func(nodes []*Node) string {
		names := make([]string, len(nodes))
		for i, n := range nodes {
			names[i] = fmt.Sprintf("%%%d", number[n])
		}
		return strings.Join(names, ", ")
	}
	for i, n := range g.Nodes {
		number[n] = i
		fmt.Fprintf(b, "%s%%%d = %v(%s)%s", indent, i, n.Op, list(n.Args), n.Details())
		if n.DType != 0 {
			fmt.Fprintf(b, " : %v", n.Type)
		}
		b.WriteString("\n")
		for _, body := range n.Bodies {
			body.write(b, indent+"    ")
		}
	}
	for _, c := range g.Checks {
		fmt.Fprintf(b, "%scheck %v\n", indent, c)
	}
	fmt.Fprintf(b, "%sreturn %s\n", indent, list(g.Outputs))
}

// Details writes the attributes that n has, each after a space.
func (n *Node) Details() string {
	var b strings.Builder
	add := func(has bool, format string, value any) {
		if has {
			fmt.Fprintf(&b, " "+format, value)
		}
	}
	add(n.Name != "", "%q", n.Name)
	if value, ok := n.Uniform(); ok && n.Op == Const {
		add(true, "%v", value)
	}
	add(n.Combine != Invalid, "%v", n.Combine)
	add(len(n.Axes) > 0, "axes=%v", n.Axes)
	add(len(n.Sizes) > 0, "sizes=%v", n.Sizes)
	add(n.Scalar != 0, "scalar=%v", n.Scalar)
	add(n.Centered, "%s", "centered")
	add(n.Descending, "%s", "descending")
	add(n.Causal, "%s", "causal")
	add(n.Window != 0, "window=%v", n.Window)
	add(n.Filler != 0, "filler=%v", n.Filler)
	add(n.Cap != 0, "cap=%v", n.Cap)
	add(n.ZeroIfBlind, "%s", "zero-if-blind")
	add(n.Bits != 0, "%+v", n.Packing)
	if n.Geometry != nil {
		add(true, "%+v", *n.Geometry)
	}
	for _, s := range n.Defines {
		add(true, "defines=%s", s.Name)
	}
	return b.String()
}
