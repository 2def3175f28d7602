package onnx

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/tensor"
)

// A node is what an operator's function is given. Its methods stop the trace on a mistake.
type node struct {
	*onnxproto.Node
	scope  *scope
	opset  int     // of the node's domain
	inputs []value // the zero Value where one is omitted
	read   *reading
}

// in returns an input that must be there.
func (n *node) in(i int) value {
	x := n.optional(i)
	if x.IsZero() || n.scope.isSequence(x) {
		frontend.Failf("input %d is missing, or is not a tensor", i)
	}
	return x
}

// optional returns an input, or the zero Value.
func (n *node) optional(i int) value {
	if i >= len(n.inputs) {
		return value{}
	}
	n.read.inputs[i] = true
	return n.inputs[i]
}

// from returns the inputs from a position on.
func (n *node) from(first int) (inputs []value) {
	for i := first; i < len(n.inputs); i++ {
		inputs = append(inputs, n.optional(i))
	}
	return inputs
}

func (n *node) inputOr(i int, fallback value) value { return cmp.Or(n.optional(i), fallback) }

func (n *node) given(i int) bool { return !n.optional(i).IsZero() }

// plus adds an optional input to x.
func (n *node) plus(x value, input int) value {
	if !n.given(input) {
		return x
	}
	return x.Add(n.in(input))
}

// refuse stops the trace if the node uses a feature that is not supported.
func (n *node) refuse(used bool, feature string) {
	if used {
		frontend.Failf("%s is not supported", feature)
	}
}

// wants reports whether the node has a name for an output.
func (n *node) wants(i int) bool { return i < len(n.Outputs) && n.Outputs[i] != "" }

var noAttribute onnxproto.Attribute

// attribute returns an attribute, which is empty if the node lacks it.
func (n *node) attribute(name string) *onnxproto.Attribute {
	for _, a := range n.Attributes {
		if a.Name != name {
			continue
		}
		if a = n.scope.substitute(a); a != nil {
			n.read.attributes = append(n.read.attributes, name)
			return a
		}
	}
	return &noAttribute
}

func (n *node) has(name string) bool { return n.attribute(name) != &noAttribute }

func firstOr[T any](list []T, fallback T) T {
	if len(list) == 0 {
		return fallback
	}
	return list[0]
}

func (n *node) int(name string, fallback int) int {
	return int(firstOr(n.attribute(name).Ints, int64(fallback)))
}

// positive returns an integer attribute that must be there, and be a count.
func (n *node) positive(name string) int {
	count := n.int(name, 0)
	if count < 1 {
		frontend.Failf("the attribute %s must be given, and be positive", name)
	}
	return count
}

func (n *node) flag(name string) bool { return n.int(name, 0) != 0 }

func (n *node) float(name string, fallback float32) float64 {
	return float64(firstOr(n.attribute(name).Floats, fallback))
}

func (n *node) string(name, fallback string) string {
	return firstOr(n.attribute(name).Strings, fallback)
}

func (n *node) ints(name string) []int { return asInts(n.attribute(name).Ints) }

func asInts(wide []int64) []int {
	ints := make([]int, len(wide))
	for i, n := range wide {
		ints[i] = int(n)
	}
	return ints
}

// choice returns what a string attribute stands for.
func choice[T any](n *node, name, fallback string, choices map[string]T) T {
	chosen, ok := choices[n.string(name, fallback)]
	if !ok {
		frontend.Failf("the attribute %s is %q, but it must be one of %q", name, n.string(name, fallback), slices.Sorted(maps.Keys(choices)))
	}
	return chosen
}

// dtype returns an attribute that names an element type.
func (n *node) dtype(name string, fallback tensor.DType) tensor.DType {
	element := onnxproto.ElementType(n.int(name, 0))
	if element == 0 && fallback != 0 {
		return fallback
	}
	if element.DType() == 0 {
		frontend.Failf("the element type %v is not supported", element)
	}
	return element.DType()
}

// subgraph traces a graph attribute, which sees the values around the node.
func (n *node) subgraph(name string, inputs ...value) []value {
	return n.scope.refuseFloat8(n.graph(name), n.scope.run(n.graph(name), inputs))
}

func (n *node) graph(name string) *onnxproto.Graph {
	g := n.attribute(name).Graph
	if g == nil {
		frontend.Failf("the attribute %s must be a graph", name)
	}
	return g
}

// structure returns integers that decide the graph's structure, such as axes. Like many operands,
// they are an attribute in early opsets and an input in later ones.
func (n *node) structure(name string, input int) []int {
	if !n.given(input) || n.in(input).Len() == frontend.DimOf(0) {
		return n.ints(name)
	}
	return asInts(elements[int64](n.in(input).Specialize(), tensor.Int64))
}

// sizes is like structure, for integers that only set sizes, and so may change from call to call.
func (n *node) sizes(name string, input int) []dim {
	if n.given(input) {
		return n.in(input).Dims()
	}
	return dimsOf(n.ints(name)...)
}

// size returns an input that holds one size.
func (n *node) size(input int) dim { return n.in(input).Reshape().Dims()[0] }

func dimsOf(sizes ...int) []dim {
	dims := make([]dim, len(sizes))
	for i, size := range sizes {
		dims[i] = frontend.DimOf(size)
	}
	return dims
}

// elements returns the elements of a host tensor as dtype, which must be T's own.
func elements[T tensor.Element](t *tensor.Tensor, dtype tensor.DType) []T {
	converted, _ := t.Convert(dtype)
	data, _ := tensor.Data[T](converted)
	return data
}

// fixed returns a size that the graph's structure depends on.
func fixed(size dim, what string) int {
	n, ok := size.Static()
	if !ok {
		frontend.Failf("%s must be fixed, but it is %v", what, size)
	}
	return n
}

// maxParts bounds the tensors that one node is taken apart into.
const maxParts = 1 << 16

func partCount(size dim) int {
	count := fixed(size, "the number of parts")
	if count < 0 || count > maxParts {
		frontend.Failf("%d parts are beyond the limit of %d", count, maxParts)
	}
	return count
}

// unstack returns each position of an axis.
func unstack(x value, axis int) []value {
	parts := make([]value, partCount(x.Size(axis)))
	for i := range parts {
		parts[i] = x.Index(axis, i)
	}
	return parts
}
