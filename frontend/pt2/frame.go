package pt2

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

// A frame is one trace of one graph.
type frame struct {
	module     *module
	graph      *graph
	values     map[string]any // a *variable, a complexVariable or a scalar for each name
	demands    []demand
	cases      *compose.Cases   // nil unless it is the program's own graph
	path       string           // of the nodes whose graphs it is within
	iterations []frontend.Value // of the loops among those
	// misrecorded is set after a node for which PyTorch records wrong shapes, as all later ones may be.
	misrecorded bool
}

// A demand is a guard or an assertion. It has no result, so it waits to be tied to the graph's.
type demand struct {
	origin, reason string
	test           condition
}

func newFrame(m *module, g *graph) *frame {
	return &frame{module: m, graph: g, values: make(map[string]any, len(g.Tensors))}
}

func scoped(origin string, build func()) {
	frontend.Scope(origin, func() []frontend.Value {
		build()
		return nil
	})
}

func (f *frame) require(origin string, test condition, reason string) {
	f.demands = append(f.demands, demand{origin, reason, test})
}

func (f *frame) run() {
	for i := range f.graph.Nodes {
		f.step(i)
	}
}

func (f *frame) step(i int) {
	n := &f.graph.Nodes[i]
	c := &call{frame: f, node: n, outputs: n.Outputs, used: make([]bool, len(n.Inputs))}
	frontend.Scope(c.origin(), c.trace)
}

// save returns a function that undoes later steps.
func (f *frame) save() func() {
	before, variables := *f, map[*variable]variable{}
	for _, value := range f.values {
		for _, v := range variablesOf(value) {
			variables[v] = *v
		}
	}
	return func() {
		f.demands, f.misrecorded = slices.Clone(before.demands), before.misrecorded
		for v, was := range variables {
			*v = was
		}
	}
}

// variablesOf returns those that make up a tensor, and none for a scalar.
func variablesOf(value any) []*variable {
	switch v := value.(type) {
	case *variable:
		return []*variable{v}
	case complexVariable:
		return v[:]
	}
	return nil
}

// resolve returns what an argument stands for: nil, one of the frame's values, a literal, a *graph, an
// opaque, or a []any.
func (f *frame) resolve(a argument) any {
	switch x := a.value.(type) {
	case reference:
		value, defined := f.values[string(x)]
		if !defined {
			frontend.Failf("%q is used, but nothing before defines it", x)
		}
		return value
	case []argument:
		return mapSlice(x, f.resolve)
	}
	return a.value
}

// results returns outputs as tensors, which carry the graph's demands.
func (f *frame) results(outputs []argument) []frontend.Value {
	var values []frontend.Value
	scoped("the program's outputs", func() {
		values = mapSlice(flatten(outputs), func(a argument) frontend.Value { return ownTensor(f.resolve(a)) })
	})
	if len(values) == 0 {
		return nil
	}
	for _, d := range f.demands {
		values[0] = frontend.Scope(d.origin, func() []frontend.Value {
			if d.test.equal {
				return []frontend.Value{values[0].RequireEqual(d.test.a, d.test.b, d.reason)}
			}
			return []frontend.Value{values[0].RequireAtLeast(d.test.a, d.test.b, d.reason)}
		})[0]
	}
	return values
}

// enter traces a subgraph.
func (c *call) enter(g *graph, operands []any) *frame {
	inner := newFrame(c.module, g)
	inner.path, inner.iterations, inner.misrecorded = c.path+c.origin(), c.iterations, c.misrecorded
	mustCount(operands, len(g.Inputs))
	for i, input := range g.Inputs {
		inner.values[input.name()] = operands[i]
	}
	inner.run()
	return inner
}

func ownTensor(operand any) frontend.Value { return asTensor(operand, typeOf(operand)) }

// A call is a node being traced. Its operator asks it for the operands.
type call struct {
	*frame
	node    *node
	outputs []argument
	used    []bool // for each input, whether the operator has looked at it
	inParts bool   // a complex result is made from its parts, so their type stands for its own
	part    *int   // if it is set, operands stand for that part of theirs
}

// firstOutput returns the name of the node's first result, or "".
func (c *call) firstOutput() string {
	if len(c.outputs) == 0 {
		return ""
	}
	return c.outputs[0].name()
}

func (c *call) origin() string {
	if c.firstOutput() == "" {
		return fmt.Sprintf("a node (%s)", operatorName(c.node.Target))
	}
	return fmt.Sprintf("node %q (%s)", c.firstOutput(), operatorName(c.node.Target))
}

// immaterial lists arguments that do not bear on values. The result's recorded type covers dtype.
var immaterial = []string{
	"dtype", "out_dtype", "out_int32", "half_to_float", "layout", "device", "pin_memory", "memory_format", "non_blocking", "implicit",
	"sparse", "sparse_grad", "scale_grad_by_freq", "cudnn_enable", "cudnn_enabled", "momentum", "stable", "sorted",
}

// trace runs the operator, defines the node's outputs, and returns the tensors that it made.
func (c *call) trace() (made []frontend.Value) {
	results := c.node.operator(c)
	for i, input := range c.node.Inputs {
		// One operator serves all overloads, so this is what keeps an unknown one from running wrongly.
		if !c.used[i] && input.Arg.value != nil && !slices.Contains(immaterial, input.Name) {
			frontend.Failf("the argument %q of %s is not supported", input.Name, strings.TrimPrefix(c.node.Target, "torch.ops."))
		}
	}
	if value, isNew := results.(frontend.Value); isNew && c.node.inPlace {
		target := c.target()
		target.write(value.Cast(target.value.DType()))
		if results = target; target.owner != nil {
			made = append(made, target.owner.value)
		}
	}
	all := spread(results)
	if c.node.inPlace && len(all) == 1 {
		if z, isNew := all[0].(complexTensor); isNew {
			all[0] = c.writeComplex(z)
		}
	}
	for i, output := range c.outputs {
		if !c.node.needed[i] {
			continue
		}
		if i >= len(all) {
			frontend.Failf("its result %q, number %d, is not supported", output.name(), i+1)
		}
		name, result := output.name(), all[i]
		switch r := result.(type) {
		case frontend.Value:
			result = &variable{value: r.Cast(c.typeAt(i))}
		case view:
			result = r.variable()
		case complexTensor:
			c.inParts = true
			result = complexTensor{r[0].Cast(c.typeAt(i)), r[1].Cast(c.typeAt(i))}.variable()
		}
		for _, v := range variablesOf(result) {
			made = append(made, v.read())
			c.verify(name, v.value)
		}
		c.values[name] = result
	}
	return made
}

func spread(results any) []any {
	switch r := results.(type) {
	case nil:
		return nil
	case []any:
		return r
	case []frontend.Value:
		return mapSlice(r, func(v frontend.Value) any { return v })
	}
	return []any{results}
}

// verify compares a result's shape with the one that PyTorch recorded.
func (c *call) verify(name string, x frontend.Value) {
	recorded := c.graph.Tensors[name].Sizes
	agrees := func(size frontend.Dim, want symInt) bool {
		least, most := size.Bounds()
		// An input of size 1, which tracing never saw, can make an axis shorter than was recorded.
		return want.Expr != nil || least <= want.Int && (want.Int <= most || most <= 1)
	}
	if recorded != nil && !c.misrecorded && !slices.EqualFunc(x.Shape(), recorded, agrees) {
		frontend.Failf("the result is %v, which is not the shape that the file records", x)
	}
}

func mapSlice[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
