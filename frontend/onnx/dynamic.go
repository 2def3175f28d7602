package onnx

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/onnxproto"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// Dynamic makes an axis of an input dynamic, in a model that was exported with that axis fixed.
//
// Exporters bake such a size into the model's constants. A Reshape that holds it is rewritten, where
// there is only one place for the axis in the result. Any other node that holds it, in a shape, a
// bound or a list of indices, is named in an error. A size that became a plain number, as in a sum
// divided by 48, cannot be told from any other number.
func Dynamic(input string, axis int) Option {
	return func(m *module) error {
		var names []string
		for i, in := range m.signature.Inputs {
			if names = append(names, in.Name); in.Name != input {
				continue
			}
			if axis < 0 || axis >= len(in.Shape) {
				return &diag.ShapeError{
					Kind: diag.BadRequest, Input: input, Axis: axis,
					Problem: fmt.Sprintf("input %q has no axis %d", input, axis), Fix: fmt.Sprintf("count its %d axes from 0", len(in.Shape)),
				}
			}
			if !in.Shape[axis].Dynamic {
				m.freed = append(m.freed, freedAxis{i, axis, in.Shape[axis].Size})
				in.Shape[axis] = frontend.Axis{Dynamic: true}
			}
			return nil
		}
		return &diag.ShapeError{
			Kind: diag.BadRequest, Input: input, Axis: -1,
			Problem: fmt.Sprintf("the model has no input %q", input), Fix: fmt.Sprintf("use one of its inputs: %q", names),
		}
	}
}

type freedAxis struct{ input, axis, size int }

// A refit traces a model twice: at the sizes of its export, and then at those that are wanted.
// Comparing a node's two visits shows which of its axes have changed, and which constants have not.
type refit struct {
	freed     []freedAxis
	recording bool
	exported  map[*onnxproto.Node][]visit // a node of a function or a loop has several
	factors   map[factor][]factor         // what reshapes merged into an axis; nil where they disagree
}

type visit struct{ inputs, results []value }

func (m *module) traceRefitted(inputs []value) []value {
	r := &refit{freed: m.freed, recording: true, exported: map[*onnxproto.Node][]visit{}, factors: map[factor][]factor{}}
	root, asExported := &scope{module: m, opsets: m.model.Opsets, refit: r}, slices.Clone(inputs)
	for _, f := range m.freed {
		x := asExported[f.input]
		asExported[f.input] = x.Pad(f.axis, 0, frontend.DimOf(f.size).Sub(x.Size(f.axis)), 0)
	}
	root.run(m.model.Graph, asExported)
	r.recording = false
	return root.run(m.model.Graph, inputs)
}

func (r *refit) build(op operator, n *node) []value {
	visits := r.exported[n.Node]
	if r.recording {
		results := op.build(n)
		r.exported[n.Node] = append(visits, visit{n.inputs, results})
		return results
	}
	if len(visits) == 0 {
		frontend.Failf("it is in a branch that the exported size never takes, so it cannot be checked")
	}
	old := visits[0]
	if len(visits) > 1 {
		r.exported[n.Node] = visits[1:]
	}
	if !slices.EqualFunc(old.inputs, n.inputs, sameShape) {
		r.adapt(n, old)
	}
	return op.build(n)
}

func sameShape(a, b value) bool {
	return a.IsZero() || b.IsZero() || slices.Equal(a.Shape(), b.Shape())
}

// adapt rewrites the inputs of a node that has an operand of a new shape, or refuses it. Nodes that
// are not named here either hold no size, or demand that theirs agree.
func (r *refit) adapt(n *node, old visit) {
	x, was := n.optional(0), old.inputs[0]
	if x.IsZero() {
		return
	}
	if x.Rank() != was.Rank() {
		frontend.Failf("its input's rank depends on the axis")
	}
	changed := func(axis int) bool { return x.Size(axis) != was.Size(axis) }
	baked := func(input int) bool {
		now, static := n.inputOr(input, scalar(0.0)).Static()
		then, _ := cmp.Or(firstOr(old.inputs[min(input, len(old.inputs)):], value{}), scalar(0.0)).Static()
		return static && then != nil && bytes.Equal(now.Bytes(), then.Bytes())
	}
	_, elementwise := arithmeticOperators[n.Op]
	switch {
	case n.Op == "Reshape" && n.given(1) && baked(1):
		if sizes, ok := r.reshaped(x, was, old.results[0], slices.Index(n.in(1).Dims(), frontend.DimOf(-1))); ok {
			n.inputs[1] = vectorOfSizes(sizes)
		}
	case n.Op == "Resize" && n.given(3) && n.in(3).Len() != dimZero && baked(3):
		n.inputs[3] = vectorOfSizes(resizedWithBatch(n, was))
	case n.Op == "Slice":
		starts, ends := n.sizes("starts", 1), n.sizes("ends", 2)
		for i, axis := range axesOr(n.structure("axes", 3), len(starts)) {
			if changed(axis) && (baked(1) && nearOtherEnd(starts[i], was.Size(axis)) || baked(2) && nearOtherEnd(ends[i], was.Size(axis))) {
				inTheWay("its bounds", was.Size(axis))
			}
		}
	case n.Op == "Gather" && changed(n.int("axis", 0)) && baked(1):
		if size := was.Size(n.int("axis", 0)); n.in(1).Len() != dimOne || nearOtherEnd(n.size(1), size) {
			inTheWay("its indices", size)
		}
	case (n.Op == "GatherND" || n.Op == "ScatterND") && baked(1):
		for axis := range fixed(n.in(1).Size(-1), "the number of coordinates") {
			if changed(axis) {
				inTheWay("its indices", was.Size(axis))
			}
		}
	case n.Op == "Expand" && baked(1):
		checkBroadcast([]value{x, frontend.Full(tensor.Bool, false, n.in(1).Dims())}, []value{was, frontend.Full(tensor.Bool, false, n.in(1).Dims())})
	case elementwise && n.opset >= 7 && n.Op != "Clip":
		checkBroadcast(n.inputs, old.inputs)
	}
}

func inTheWay(what string, size dim) {
	trace.FailWithFix(fmt.Sprintf("the exported size of the axis, %v here, is baked into %s", size, what), "export the model again, with that axis dynamic")
}

// nearOtherEnd reports whether a position is inside an axis, but nearer to the end that it does not count from.
func nearOtherEnd(position, size dim) bool {
	at, _ := position.Static()
	length, _ := size.Static()
	return at > length/2 && at <= length || at < -(length+1)/2 && at >= -length
}

// checkBroadcast refuses a changed axis that meets one which kept its size. At size 1 it would
// stretch to that size, and give a wrong result in place of an error.
func checkBroadcast(now, was []value) {
	for i, x := range now {
		for axis := -min(x.Rank(), was[i].Rank()); axis < 0; axis++ {
			size := was[i].Size(axis)
			stayed := func(other value) bool { return other.Rank() >= -axis && other.Size(axis) == size }
			if x.Size(axis) != size && size != dimOne && slices.ContainsFunc(now, stayed) {
				inTheWay("the shape of an operand", size)
			}
		}
	}
}

// resizedWithBatch returns the sizes of a Resize with a batch that follows its input's.
func resizedWithBatch(n *node, was value) []dim {
	x, sizes := n.in(0), n.in(3).Dims()
	for i, axis := range axesOr(n.ints("axes"), len(sizes)) {
		if x.Size(axis) == was.Size(axis) {
			continue
		}
		if axis != 0 || sizes[i] != was.Size(0) {
			inTheWay("its sizes", was.Size(axis))
		}
		sizes[i] = x.Size(0)
	}
	return sizes
}
