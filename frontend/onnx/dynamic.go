package onnx

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/internal/trace"
)

// StaticAxisFix is the fix in an error about a static axis.
func (*module) StaticAxisFix(input string, axis int) string {
	return fmt.Sprintf("export the model with that axis dynamic, or pass --dynamic=%[1]s:%[2]d (in Go, onnx.Dynamic(%[1]q, %[2]d))", input, axis)
}

// Dynamic makes an axis of an input dynamic, in a model that was exported with that axis fixed.
//
// Exporters bake such a size into the model's constants. A Reshape that holds it is rewritten, where
// there is only one place for the axis in the result, and so is a constant that is the same all
// along the axis. Any other node that holds it, in a shape, a bound or a list of indices, is named
// in an error. So is a size that became the divisor of a sum over the axis, or a pooling window.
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
	tallies   map[value]tally
}

type visit struct{ inputs, results []value }

func (m *module) traceRefitted(inputs []value, starts map[value]filled) []value {
	r := &refit{freed: m.freed, recording: true, exported: map[*onnxproto.Node][]visit{}, factors: map[factor][]factor{}, tallies: map[value]tally{}}
	asExported := slices.Clone(inputs)
	for _, f := range m.freed {
		x := asExported[f.input]
		asExported[f.input] = x.Pad(f.axis, 0, frontend.DimOf(f.size).Sub(x.Size(f.axis)), 0)
	}
	m.trace(asExported, r, nil)
	r.recording = false
	return m.trace(inputs, r, starts)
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
		r.adapt(change{n, old})
	}
	results := op.build(n)
	r.checkNumbers(change{n, old}, results)
	return results
}

func sameShape(a, b value) bool {
	return a.IsZero() || b.IsZero() || slices.Equal(a.Shape(), b.Shape())
}

// A change is a node that has an operand of a new shape, with its visit at the exported sizes.
type change struct {
	*node
	old visit
}

// adapt rewrites a node's inputs, or refuses it. Operators that are not named here either hold no
// size, or demand that theirs agree.
func (r *refit) adapt(c change) {
	for i, x := range c.inputs {
		if !x.IsZero() && x.Rank() != c.old.inputs[i].Rank() {
			frontend.Failf("the rank of its input depends on the axis")
		}
	}
	switch c.Op {
	case "Reshape":
		r.adaptReshape(c)
	case "Resize":
		c.adaptResize()
	case "Slice":
		c.checkSlice()
	case "Gather":
		c.checkGather()
	case "GatherND", "ScatterND":
		c.checkCoordinates()
	case "Expand":
		c.checkExpand()
	case "Concat":
		c.followAxes(compose.Position(c.int("axis", 1), c.in(0).Rank()) - c.in(0).Rank())
	default:
		if _, elementwise := arithmeticOperators[c.Op]; elementwise && c.opset >= 7 {
			c.followAxes(0)
		}
	}
}

// was returns the exported size of an input's axis, and whether it has changed.
func (c change) was(input, axis int) (size dim, changed bool) {
	size = c.old.inputs[input].Size(axis)
	return size, size != c.in(input).Size(axis)
}

// baked reports whether an operand is the same constant, or attribute, as in the export.
func (c change) baked(input int) bool {
	if !c.given(input) {
		return true
	}
	now, static := c.in(input).Static()
	then, wasStatic := c.old.inputs[input].Static()
	return static && wasStatic && bytes.Equal(now.Bytes(), then.Bytes())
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

func (c change) checkSlice() {
	starts, ends := c.sizes("starts", 1), c.sizes("ends", 2)
	for i, axis := range axesOr(c.structure("axes", 3), len(starts)) {
		if size, changed := c.was(0, axis); changed && (c.baked(1) && nearOtherEnd(starts[i], size) || c.baked(2) && nearOtherEnd(ends[i], size)) {
			inTheWay("its bounds", size)
		}
	}
}

func (c change) checkGather() {
	if size, changed := c.was(0, c.int("axis", 0)); changed && c.baked(1) && (c.in(1).Len() != dimOne || nearOtherEnd(c.size(1), size)) {
		inTheWay("its indices", size)
	}
}

func (c change) checkCoordinates() {
	if !c.baked(1) {
		return
	}
	for axis := range fixed(c.in(1).Size(-1), "the number of coordinates") {
		if size, changed := c.was(0, axis); changed {
			inTheWay("its indices", size)
		}
	}
	for axis := 0; c.given(2) && sameShape(c.in(0), c.old.inputs[0]) && axis < c.in(2).Rank(); axis++ {
		if size, changed := c.was(2, axis); changed {
			inTheWay("the tensor that it writes into", size)
		}
	}
}

func (c change) checkExpand() {
	sizes := c.in(1).Dims()
	for axis := -min(len(sizes), c.in(0).Rank()); axis < 0; axis++ {
		if size, changed := c.was(0, axis); changed && size != dimOne && sizes[len(sizes)+axis] == size {
			inTheWay("its shape", size)
		}
	}
}

// followAxes gives an axis's new size to the operands that kept the old one, which only a constant
// that is the same all along it can take. Left alone, such an operand would stretch the others when
// their size is 1, and give a wrong result in place of an error. Axes count from the end, and
// joined is the axis of a Concat, or 0 where the operands broadcast.
func (c change) followAxes(joined int) {
	for i, x := range c.inputs {
		for axis := -1; !x.IsZero() && axis >= -x.Rank(); axis-- {
			size, changed := c.was(i, axis)
			if !changed || axis == joined || size == dimOne && joined == 0 {
				continue
			}
			for j, other := range c.inputs {
				if !other.IsZero() && other.Rank() >= -axis && other.Size(axis) == size {
					c.inputs[j] = stretched(other, axis, x.Size(axis))
				}
			}
		}
	}
}

func stretched(constant value, axis int, size dim) value {
	first, shape := constant.Narrow(axis, 0, 1), constant.Shape()
	uniform, static := constant.Equal(first).MinOf(constant.Axes()...).Static()
	if !static || asDoubles(uniform)[0] == 0 {
		inTheWay("the shape of an operand", constant.Size(axis))
	}
	shape[len(shape)+axis] = size
	return first.Expand(shape)
}

// adaptResize makes sizes that repeat the batch follow it.
func (c change) adaptResize() {
	if !c.given(3) || c.in(3).Len() == dimZero || !c.baked(3) {
		return
	}
	sizes := c.in(3).Dims()
	for i, axis := range axesOr(c.ints("axes"), len(sizes)) {
		switch size, changed := c.was(0, axis); {
		case !changed:
		case axis != 0 || sizes[i] != size:
			inTheWay("its sizes", size)
		default:
			sizes[i] = c.in(0).Size(0)
		}
	}
	c.inputs[3] = vectorOfSizes(sizes)
}
