// Package onnxproto reads ONNX's wire format.
//
// It has no generated types, because a second registration of ONNX's messages panics in any program
// that also links another ONNX package. It keeps only what decides a model's results, and a tensor
// shares the bytes that it was read from.
package onnxproto

import "fmt"

// The limits on a model. They are far above real ones, and bound the time, memory and stack that a
// damaged file can take.
const (
	MaxNodes   = 1 << 21 // in all graphs and functions together
	MaxNesting = 64      // of subgraphs
	maxParts   = 1 << 21 // attributes, tensors, inputs, outputs, declared axes and functions, all together
)

// A Model is a ModelProto.
type Model struct {
	Producer  string
	Opsets    map[string]int // by domain; the standard one is ""
	Graph     *Graph
	Functions []*Function
	Tensors   []*Tensor // every tensor of the model, wherever it is
}

// A Graph is a GraphProto, without the declared types of its outputs and inner values.
type Graph struct {
	Nodes        []*Node
	Initializers []*Tensor
	Inputs       []Input
	Outputs      []string
}

// An Input is a ValueInfoProto.
type Input struct {
	Name    string
	Kind    string // "tensor", "sequence" and so on, or empty if the type is not declared
	Element ElementType
	Ranked  bool // Shape is declared
	Shape   []Dim
}

// A Dim is one axis of a declared shape.
type Dim struct {
	Size int64 // negative if it is not fixed
	Name string
}

// A Function is a FunctionProto. Its body has no initializers.
type Function struct {
	Domain, Name, Overload string
	Opsets                 map[string]int
	Defaults               []*Attribute
	Body                   Graph
}

// A Node is a NodeProto. An input or output that is left out has the empty name.
type Node struct {
	Name                 string
	Domain, Op, Overload string
	Inputs, Outputs      []string
	Attributes           []*Attribute
}

// An Attribute is an AttributeProto. A single number or string is held as a list of one.
type Attribute struct {
	Name    string
	Ref     string // in a function, the caller's attribute that this one stands for
	Ints    []int64
	Floats  []float32
	Strings []string
	Tensor  *Tensor
	Graph   *Graph
}

// Decode reads a model. Its tensors share data, which must not change afterwards.
func Decode(data []byte) (*Model, error) {
	d, m := &decoder{}, &Model{Opsets: map[string]int{}}
	for f := range d.fields(data) {
		switch f.number {
		case 2:
			m.Producer = string(f.bytes)
		case 7:
			m.Graph = d.graph(f.bytes)
		case 8:
			d.opset(f.bytes, m.Opsets)
		case 25:
			m.Functions = append(m.Functions, d.function(f.bytes))
		}
	}
	if m.Graph == nil {
		d.fail(ErrNoGraph)
	}
	if d.err != nil {
		return nil, d.err
	}
	m.Tensors = d.tensors
	return m, nil
}

// countPart is called for each message that takes far more memory than its few bytes in the file.
func (d *decoder) countPart() {
	if d.parts++; d.parts > maxParts {
		d.fail(fmt.Errorf("there are more attributes, tensors and declarations than the limit of %d", maxParts))
	}
}

func domain(name []byte) string {
	if string(name) == "ai.onnx" {
		return ""
	}
	return string(name)
}

func (d *decoder) opset(data []byte, opsets map[string]int) {
	name, version := "", 0
	for f := range d.fields(data) {
		switch f.number {
		case 1:
			name = domain(f.bytes)
		case 2:
			version = int(f.varint)
		}
	}
	opsets[name] = version
}

func (d *decoder) graph(data []byte) *Graph {
	g := &Graph{}
	if d.depth++; d.depth > MaxNesting {
		d.fail(fmt.Errorf("subgraphs are nested deeper than the limit of %d", MaxNesting))
	}
	for f := range d.fields(data) {
		switch f.number {
		case 1:
			g.Nodes = append(g.Nodes, d.node(f.bytes))
		case 5:
			t := d.tensor(f.bytes)
			d.need(t.Name != "", "an initializer has no name")
			g.Initializers = append(g.Initializers, t)
		case 15:
			g.Initializers = append(g.Initializers, d.sparseTensor(f.bytes))
		case 11:
			g.Inputs = append(g.Inputs, d.input(f.bytes))
		case 12:
			g.Outputs = append(g.Outputs, d.input(f.bytes).Name)
		}
	}
	d.depth--
	return g
}

func (d *decoder) input(data []byte) (in Input) {
	d.countPart()
	kinds := [...]string{1: "tensor", 4: "sequence", 5: "map", 7: "opaque value", 8: "sparse tensor", 9: "optional"}
	for f := range d.fields(data) {
		switch f.number {
		case 1:
			in.Name = string(f.bytes)
		case 2:
			for kind := range d.fields(f.bytes) {
				if int(kind.number) < len(kinds) && kinds[kind.number] != "" {
					in.Kind = kinds[kind.number]
				}
				if kind.number == 1 {
					d.tensorType(kind.bytes, &in)
				}
			}
		}
	}
	d.need(in.Name != "", "an input or output has no name")
	return in
}

func (d *decoder) tensorType(data []byte, in *Input) {
	for f := range d.fields(data) {
		switch f.number {
		case 1:
			in.Element = ElementType(f.varint)
		case 2:
			in.Ranked = true
			for axis := range d.fields(f.bytes) {
				in.Shape = append(in.Shape, d.dim(axis.bytes))
			}
		}
	}
}

func (d *decoder) dim(data []byte) Dim {
	d.countPart()
	dim := Dim{Size: -1}
	for f := range d.fields(data) {
		switch f.number {
		case 1:
			dim.Size = int64(f.varint)
		case 2:
			dim.Name = string(f.bytes)
		}
	}
	return dim
}

func (d *decoder) function(data []byte) *Function {
	d.countPart()
	fn := &Function{Opsets: map[string]int{}}
	for f := range d.fields(data) {
		switch f.number {
		case 1:
			fn.Name = string(f.bytes)
		case 4:
			d.countPart()
			fn.Body.Inputs = append(fn.Body.Inputs, Input{Name: string(f.bytes)})
		case 5:
			fn.Body.Outputs = append(fn.Body.Outputs, string(f.bytes))
		case 7:
			fn.Body.Nodes = append(fn.Body.Nodes, d.node(f.bytes))
		case 9:
			d.opset(f.bytes, fn.Opsets)
		case 10:
			fn.Domain = domain(f.bytes)
		case 11:
			fn.Defaults = append(fn.Defaults, d.attribute(f.bytes))
		case 13:
			fn.Overload = string(f.bytes)
		}
	}
	d.need(fn.Name != "", "a function has no name")
	return fn
}

func (d *decoder) node(data []byte) *Node {
	n := &Node{}
	if d.nodes++; d.nodes > MaxNodes {
		d.fail(fmt.Errorf("there are more nodes than the limit of %d", MaxNodes))
	}
	for f := range d.fields(data) {
		switch f.number {
		case 1:
			n.Inputs = append(n.Inputs, string(f.bytes))
		case 2:
			n.Outputs = append(n.Outputs, string(f.bytes))
		case 3:
			n.Name = string(f.bytes)
		case 4:
			n.Op = string(f.bytes)
		case 5:
			n.Attributes = append(n.Attributes, d.attribute(f.bytes))
		case 7:
			n.Domain = domain(f.bytes)
		case 8:
			n.Overload = string(f.bytes)
		}
	}
	d.need(n.Op != "", "a node has no operator")
	return n
}

func (d *decoder) attribute(data []byte) *Attribute {
	d.countPart()
	a, kind := &Attribute{}, uint64(0)
	for f := range d.fields(data) {
		switch f.number {
		case 1:
			a.Name = string(f.bytes)
		case 2, 7:
			a.Floats = appendFloats(a.Floats, f.bytes)
		case 3, 8:
			d.varints(f, func(n uint64) { a.Ints = append(a.Ints, int64(n)) })
		case 4, 9:
			a.Strings = append(a.Strings, string(f.bytes))
		case 5:
			a.Tensor = d.tensor(f.bytes)
		case 6:
			a.Graph = d.graph(f.bytes)
		case 20:
			kind = f.varint
		case 21:
			a.Ref = string(f.bytes)
		case 22:
			a.Tensor = d.sparseTensor(f.bytes)
		}
	}
	switch { // a proto3 writer leaves out a value that is zero
	case kind == 1 && a.Floats == nil:
		a.Floats = []float32{0}
	case kind == 2 && a.Ints == nil:
		a.Ints = []int64{0}
	case kind == 3 && a.Strings == nil:
		a.Strings = []string{""}
	}
	d.need(a.Name != "", "an attribute has no name")
	return a
}
