package onnx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
)

// A survey goes through a model once, before any trace. It leaves in each graph only the nodes that
// its outputs need, each after those it reads, and finds what cannot be imported.
type survey struct {
	*module
	unknown  map[string]bool             // true for an operator that is needed outside any branch
	branches int                         // how many are around the node at hand
	costs    map[*onnxproto.Function]int // inProgress while the function is being surveyed
	depth    int
	err      error
}

const inProgress = -1

const (
	tooDeep      = "functions and subgraphs are nested deeper than the limit of %d"
	tooManyNodes = "with its functions and loops expanded, the model has more nodes than the limit of %d"
)

func (m *module) prepare() error {
	s := &survey{module: m, unknown: map[string]bool{}, costs: map[*onnxproto.Function]int{}}
	free, _ := s.graph(m.model.Graph)
	switch {
	case slices.Contains(slices.Collect(maps.Values(s.unknown)), true): // the others stop only a trace that reaches them
		return unsupported(slices.Sorted(maps.Keys(s.unknown))...)
	case len(free) > 0:
		s.failf("nothing defines the value %q", free[0])
	case len(m.model.Graph.Outputs) == 0:
		s.failf("the model has no outputs")
	}
	return s.err
}

func unsupported(operators ...string) error {
	return &diag.UnsupportedError{
		Operators: operators,
		Fix:       "export the model with these written in standard operators, or register them with package frontend/custom; docs/operators.md lists those that are supported",
	}
}

func (s *survey) failf(format string, args ...any) {
	if s.err == nil {
		s.err = &diag.ModelError{Problem: fmt.Sprintf(format, args...)}
	}
}

// graph returns the names that g takes from the graphs around it, and how many nodes tracing it visits.
func (s *survey) graph(g *onnxproto.Graph) (free []string, cost int) {
	if s.depth++; s.depth > onnxproto.MaxNesting {
		s.failf(tooDeep, onnxproto.MaxNesting)
	}
	defer func() { s.depth-- }()

	defined := map[string]bool{"": true}
	for _, t := range g.Initializers {
		defined[t.Name] = true
	}
	g.Inputs = slices.DeleteFunc(g.Inputs, func(in onnxproto.Input) bool { return in.Name != "" && defined[in.Name] })
	for _, in := range g.Inputs {
		defined[in.Name] = true
	}
	order, free := s.schedule(g, defined, &cost)
	if g.Nodes = order; cost > onnxproto.MaxNodes {
		s.failf(tooManyNodes, onnxproto.MaxNodes)
	}
	return free, cost
}

// schedule searches depth first from g's outputs. Its stack is explicit, as a chain may be any length.
func (s *survey) schedule(g *onnxproto.Graph, defined map[string]bool, cost *int) (order []*onnxproto.Node, free []string) {
	producers := map[string]*onnxproto.Node{}
	for _, n := range g.Nodes {
		for _, name := range n.Outputs {
			if name != "" && (producers[name] != nil || defined[name]) {
				s.failf("the value %q is defined twice", name)
			}
			producers[name] = n
		}
	}
	type visit struct {
		node  *onnxproto.Node
		needs []string
	}
	entered := map[*onnxproto.Node]bool{}
	for stack := []visit{{nil, g.Outputs}}; s.err == nil; {
		top := &stack[len(stack)-1]
		if len(top.needs) == 0 {
			if top.node == nil {
				break
			}
			for _, name := range top.node.Outputs {
				defined[name] = true
			}
			order, stack = append(order, top.node), stack[:len(stack)-1]
			continue
		}
		name := top.needs[0]
		switch top.needs = top.needs[1:]; {
		case defined[name]:
		case producers[name] == nil:
			free, defined[name] = append(free, name), true
		case entered[producers[name]]:
			s.failf("the value %q depends on itself", name)
		default:
			needs, nodes := s.node(producers[name])
			stack, entered[producers[name]] = append(stack, visit{producers[name], needs}), true
			*cost += nodes
		}
	}
	return order, free
}

func (s *survey) node(n *onnxproto.Node) (needs []string, cost int) {
	needs, cost = slices.Clip(n.Inputs), 1
	for _, a := range n.Attributes {
		if a.Graph == nil {
			continue
		}
		outer := s.branches
		if n.Op == "If" {
			s.branches++
		}
		free, inner := s.graph(a.Graph)
		if s.branches = outer; n.Op != "If" {
			inner *= 2 // a loop's body is traced again if its state changes shape
		}
		needs, cost = append(needs, free...), cost+inner
	}
	switch op, function := s.resolve(n); {
	case function != nil:
		cost += s.function(function)
	case op.build == nil:
		s.unknown[qualifiedName(n)] = s.unknown[qualifiedName(n)] || s.branches == 0
	}
	return needs, cost
}

func (s *survey) function(f *onnxproto.Function) int {
	switch cost, seen := s.costs[f]; {
	case cost == inProgress:
		s.failf("the function %q calls itself", f.Name)
		return 0
	case seen:
		return cost
	}
	s.costs[f] = inProgress
	free, cost := s.graph(&f.Body)
	if s.costs[f] = cost; len(free) > 0 {
		s.failf("nothing defines the value %q in the function %q", free[0], f.Name)
	}
	return cost
}

// describe names a node in a message. One without a name goes by its first result.
func describe(n *onnxproto.Node) string {
	return fmt.Sprintf("node %q (%s)", cmp.Or(n.Name, cmp.Or(n.Outputs...)), n.Op)
}
