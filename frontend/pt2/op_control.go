package pt2

import (
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

var controlOperators = map[string]operator{
	"sym_size size":            func(c *call) any { return c.self().Size(c.integer("dim")) },
	"sym_numel numel":          func(c *call) any { return c.self().Len() },
	"item _local_scalar_dense": item,
	"is_nonzero":               func(c *call) any { return fromBool(c.self().Cast(tensor.Bool)) },

	"_assert_scalar": assertScalar,
	"sym_constrain_range sym_constrain_range_for_size": constrainRange,
	"_assert_async":           assertTensor,
	"_assert_tensor_metadata": func(c *call) any { c.from(0); return nil },

	"higher_order.cond":                       branch,
	"higher_order.while_loop":                 whileLoop,
	"higher_order.map_impl":                   mapOver,
	"higher_order.scan":                       scan,
	"higher_order.wrap_with_set_grad_enabled": wrapper(1),
	"higher_order.wrap_with_autocast":         wrapper(4),
}

func item(c *call) any {
	x := c.self().Reshape()
	switch {
	case x.DType().IsFloat():
		return varyingFloat{x.Cast(tensor.Float64)}
	case x.DType() == tensor.Bool:
		return fromBool(x)
	}
	return c.integerIn(x, c.firstOutput(), c.origin())
}

// integerIn reads the integer that defines a name. It may go on to be a size, so it must lie in
// the range that the program states for it, which bounds the memory.
func (f *frame) integerIn(x frontend.Value, name, origin string) frontend.Dim {
	var bounds valueRange
	if recorded := f.graph.Sizes[name].Expr; recorded != nil {
		if e, err := parseExpression(recorded.Text); err == nil {
			bounds = f.module.ranges[e.symbol()]
		}
	}
	value := x.Dims()[0]
	size := value
	if bounds.Min != nil {
		least := frontend.DimOf(*bounds.Min)
		if *bounds.Min == 2 { // as tracing assumes of every size
			least = frontend.DimOf(0)
		}
		f.require(origin, condition{a: value, b: least}, fmt.Sprintf("its value to be at least %v", least))
		size = size.Max(least)
	}
	if bounds.Max != nil {
		f.require(origin, condition{a: frontend.DimOf(*bounds.Max), b: value}, fmt.Sprintf("its value to be at most %d", *bounds.Max))
		size = size.Min(*bounds.Max)
	}
	return size
}

func assertScalar(c *call) any {
	c.ignore("assert_msg") // it speaks of symbols such as u0, which the user has never seen
	test, relation := asCondition(c.at(0)), ">="
	if test.equal {
		relation = "=="
	}
	c.require(guardOrigin, test, fmt.Sprintf("%v %s %v, which it asserts at %q", test.a, relation, test.b, c.node.Inputs[0].Arg.name()))
	return nil
}

func constrainRange(c *call) any {
	size := c.at(0)
	if c.has("min") {
		c.require(c.origin(), exceeds(size, c.arg("min"), 0), fmt.Sprintf("a size of at least %v", c.arg("min")))
	}
	if c.has("max") {
		c.require(c.origin(), exceeds(c.arg("max"), size, 0), fmt.Sprintf("a size of at most %v", c.arg("max")))
	}
	return nil
}

func assertTensor(c *call) any {
	c.require(c.origin(), fromBool(c.self().Cast(tensor.Bool)), fmt.Sprintf("its assertion to hold: %s", c.text("assert_msg", "it has no message")))
	return nil
}

func (c *call) graphAt(position int) *graph { return as[*graph](c.at(position), "a graph") }

// wrapper traces a graph in line. The settings before it, for autocast too, show in its recorded types.
func wrapper(settings int) operator {
	return func(c *call) any {
		c.from(0)
		inner := c.enter(c.graphAt(settings), c.from(settings+1))
		c.demands = append(c.demands, inner.demands...)
		return mapSlice(flatten(inner.graph.Outputs), inner.resolve)
	}
}

// traceBody traces a branch or a loop's body. It gets variables of its own, so that it cannot
// write to those around it.
func (c *call) traceBody(g *graph, leading []frontend.Value, captured []any) []frontend.Value {
	operands := slices.Concat(mapSlice(leading, func(x frontend.Value) any { return &variable{value: x} }), captured)
	for i, operand := range operands {
		if v, isTensor := operand.(*variable); isTensor {
			operands[i] = &variable{value: v.read()}
		} else if z, isTensor := operand.(complexVariable); isTensor {
			operands[i] = z.read().variable()
		}
		if v, isTensor := operand.(*variable); isTensor && i < len(g.Inputs) {
			if _, wanted := g.Tensors[g.Inputs[i].name()]; !wanted { // a loop may carry integers
				operands[i] = v.read().Dims()[0]
			}
		}
	}
	return c.enter(g, operands).results(g.Outputs)
}

// asResults turns back into integers what the node gives as integers.
func (c *call) asResults(values []frontend.Value) []any {
	results := spread(values)
	for i, output := range c.outputs[:min(len(c.outputs), len(values))] {
		if _, isSize := c.graph.Sizes[output.name()]; isSize {
			results[i] = values[i].Dims()[0]
		}
	}
	return results
}

// captured returns a list of operands for a body, with views brought up to date outside it.
func (c *call) captured(position int) []any {
	operands := spread(c.at(position))
	for _, operand := range operands {
		for _, v := range variablesOf(operand) {
			v.read()
		}
	}
	return operands
}

func (c *call) tensorsAt(position int) []frontend.Value {
	return mapSlice(spread(c.at(position)), ownTensor)
}

func branch(c *call) any {
	operands := c.captured(3)
	arm := func(g *graph) func() []frontend.Value {
		return func() []frontend.Value { return c.traceBody(g, nil, operands) }
	}
	return c.asResults(frontend.If(asTensor(c.at(0), tensor.Bool), arm(c.graphAt(1)), arm(c.graphAt(2))))
}

// inIteration makes the random operators of a body draw other numbers each time, until leave is called.
func (c *call) inIteration(i frontend.Value) (leave func()) {
	outer := c.iterations
	c.iterations = append(slices.Clip(outer), i)
	return func() { c.iterations = outer }
}

func whileLoop(c *call) any {
	body, state, captured := c.graphAt(1), c.tensorsAt(2), c.captured(3)
	test := func(state []frontend.Value) frontend.Value {
		results := c.traceBody(c.graphAt(0), state, captured)
		mustCount(spread(results), 1)
		return results[0].Cast(tensor.Bool)
	}
	final, _ := frontend.Loop(nil, test(state), state, func(i frontend.Value, state []frontend.Value) frontend.Step {
		defer c.inIteration(i)()
		next := c.traceBody(body, state, captured)
		return frontend.Step{State: next, Continue: test(next)}
	})
	return c.asResults(final)
}

func mapOver(c *call) any { return c.scanned(nil, c.tensorsAt(1), c.captured(2)) }

func scan(c *call) any { return c.scanned(c.tensorsAt(1), c.tensorsAt(2), c.captured(3)) }

// scanned runs the node's graph over the first axis of the sequences.
func (c *call) scanned(state, sequences []frontend.Value, captured []any) []frontend.Value {
	if len(sequences) == 0 {
		frontend.Failf("there is nothing to iterate over")
	}
	final, stacked := frontend.Loop(sequences[0].Size(0), frontend.Value{}, state, func(i frontend.Value, state []frontend.Value) frontend.Step {
		defer c.inIteration(i)()
		items := mapSlice(sequences, func(x frontend.Value) frontend.Value { return x.Take(0, i) })
		results := c.traceBody(c.graphAt(0), slices.Concat(state, items), captured)
		carried := min(len(state), len(results))
		return frontend.Step{State: results[:carried], Outputs: results[carried:]}
	})
	return slices.Concat(final, stacked)
}
