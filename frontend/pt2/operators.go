package pt2

import (
	"slices"
	"strings"
	"sync"

	"github.com/trident-compiler/trident/frontend/custom"
)

// An operator traces all overloads of one ATen operator, and its in-place form too. It returns
// nothing, one result, or a slice of them. A result is a frontend.Value for a new tensor, which
// is then cast to the type that the file records; a view; a *variable for an operand itself; a
// complexTensor or a complexVariable, likewise; or a scalar.
type operator func(c *call) any

// A family is a table of operators. A key lists the names that share a row. Those of ATen go
// without their namespace.
type family struct {
	title string
	rows  map[string]operator
}

var families = []family{
	{"Elementwise", elementwiseOperators},
	{"Special functions", specialOperators},
	{"Activations", activationOperators},
	{"Creation", creationOperators},
	{"Views", viewOperators},
	{"Copies", movementOperators},
	{"Indexing", indexOperators},
	{"Reductions", reductionOperators},
	{"Sorting and counting", orderOperators},
	{"Matrices and attention", linearOperators},
	{"Linear systems", solvingOperators},
	{"Losses", lossOperators},
	{"Normalization", normOperators},
	{"Convolution and pooling", windowOperators},
	{"Resampling and detection", resampleOperators},
	{"Recurrent layers", recurrentOperators},
	{"Complex numbers", complexOperators},
	{"Fourier transforms", fourierOperators},
	{"Quantization", quantizeOperators},
	{"Random numbers", randomOperators},
	{"Sizes, assertions and control flow", controlOperators},
}

var operators = sync.OnceValue(func() map[string]operator {
	all := map[string]operator{}
	for _, f := range families {
		for names, op := range f.rows {
			for name := range strings.FieldsSeq(names) {
				if !strings.Contains(name, ".") {
					name = "aten." + name
				}
				all[name] = op
			}
		}
	}
	for names, form := range complexForms {
		for name := range strings.FieldsSeq(names) {
			all["aten."+name] = withComplexForm(all["aten."+name], form)
		}
	}
	return all
})

// operatorName drops the overload: torch.ops.aten.add.Tensor is aten.add.
func operatorName(target string) string {
	name, registered := strings.CutPrefix(target, "torch.ops.")
	if parts := strings.SplitN(name, ".", 3); registered && len(parts) == 3 {
		return parts[0] + "." + parts[1]
	}
	return name
}

func lookUp(target string) (op operator, inPlace bool) {
	name := operatorName(target)
	if !strings.HasPrefix(target, "torch.ops.") { // a function of Python's, such as _operator.add
		if f := scalarFunction(name[strings.LastIndexByte(name, '.')+1:]); f != nil {
			return func(c *call) any { return f(c.from(0)) }, false
		}
		return nil, false
	}
	if op := operators()[name]; op != nil {
		return op, false
	}
	if custom.Registered(name) {
		return applyCustom, false
	}
	if rest, augmented := strings.CutPrefix(name, "aten.__i"); augmented { // __iand__
		return operators()["aten.__"+rest], true
	}
	if viewName, copies := strings.CutSuffix(name, "_copy"); copies && operators()[viewName] != nil {
		return copying(operators()[viewName]), false
	}
	name, inPlace = strings.CutSuffix(name, "_")
	return operators()[name], inPlace
}

// copying turns an operator that gives views into one that gives new tensors.
func copying(op operator) operator {
	return func(c *call) any {
		return mapSlice(spread(op(c)), func(result any) any {
			switch r := result.(type) {
			case view, *variable:
				return asVariable(r).read()
			case complexVariable:
				return r.read()
			}
			return result
		})
	}
}

// resolve gives each node, in subgraphs too, its operator, and notes the targets that have none.
// It drops the nodes whose results nothing uses, such as the random draw of a layer drop in eval mode.
func (g *graph) resolve(unknown map[string]bool) {
	used := map[string]bool{}
	use := func(arguments ...argument) {
		for _, a := range flatten(arguments) {
			used[a.name()] = a.name() != ""
			if inner, ok := a.value.(*graph); ok {
				inner.resolve(unknown)
			}
		}
	}
	isUsed := func(a argument) bool { return used[a.name()] }
	g.dropLayoutAssertions()
	use(g.Outputs...)
	var kept []node
	for _, n := range slices.Backward(g.Nodes) {
		n.operator, n.inPlace = lookUp(n.Target)
		if n.Outputs = flatten(n.Outputs); n.isPure() && !slices.ContainsFunc(n.Outputs, isUsed) {
			continue
		}
		if n.operator == nil {
			unknown[strings.TrimPrefix(n.Target, "torch.ops.")] = true
		}
		for _, input := range n.Inputs {
			use(input.Arg)
		}
		n.needed = mapSlice(n.Outputs, isUsed)
		kept = append(kept, n)
	}
	slices.Reverse(kept)
	g.Nodes = kept
}

// dropLayoutAssertions drops what the graph asserts of strides and storage offsets, as after a slice
// whose bounds come from data. Trident's tensors have neither.
func (g *graph) dropLayoutAssertions() {
	ofLayout := map[string]bool{}
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n node) bool {
		name := operatorName(n.Target)
		follows := slices.ContainsFunc(n.Inputs, func(input namedArgument) bool { return ofLayout[input.Arg.name()] })
		for _, output := range n.Outputs {
			if output.name() != "" {
				ofLayout[output.name()] = follows || name == "aten.sym_storage_offset" || name == "aten.sym_stride"
			}
		}
		return follows && (name == "aten._assert_scalar" || strings.HasPrefix(name, "aten.sym_constrain_range"))
	})
}

// isPure reports whether a node does nothing but give results.
func (n *node) isPure() bool {
	if !strings.HasPrefix(n.Target, "torch.ops.") { // a function of scalars, if it is known
		return n.operator != nil
	}
	return strings.HasPrefix(n.Target, "torch.ops.aten.") && len(n.Outputs) > 0 && !n.inPlace && !strings.HasSuffix(n.Target, "out")
}
