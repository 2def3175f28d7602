package program

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

func isWeight(n *ir.Node) bool { return n.Op == ir.Const && n.Name != "" }

// Weights returns a node for each name that a constant has, in the order of the graph.
func (p *Program) Weights() (names []string, nodes []*ir.Node) {
	seen := map[string]bool{}
	p.Graph.Each(func(n *ir.Node) {
		if isWeight(n) && !seen[n.Name] {
			seen[n.Name], names, nodes = true, append(names, n.Name), append(nodes, n)
		}
	})
	return names, nodes
}

// WithWeights returns p with copies of some tensors in place of the constants that have their names.
func (p *Program) WithWeights(weights map[string]*tensor.Tensor) (_ *Program, err error) {
	known, _ := p.Weights()
	copies := make(map[string]*tensor.Tensor, len(weights))
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		switch {
		case !slices.Contains(known, name):
			return nil, unknownWeight(name, known)
		case p.isShared(name):
			return nil, &diag.WeightError{Name: name, Problem: "two different weights have that name", Fix: "give each a name of its own, and compile the model again"}
		case weights[name] == nil:
			return nil, &diag.WeightError{Name: name, Problem: "the tensor given for it is nil"}
		}
		if copies[name], err = weights[name].Clone(); err != nil {
			return nil, fmt.Errorf("weight %q: %w", name, err)
		}
	}
	replace := func(n, _ *ir.Node) *ir.Node {
		t := copies[n.Name]
		if !isWeight(n) || t == nil {
			return nil
		}
		if t.DType() != n.DType || !slices.Equal(t.Shape(), n.Data.Shape()) {
			err = &diag.WeightError{Name: n.Name, Problem: fmt.Sprintf("it is %v, but the tensor given for it is %v", n.Data, t),
				Fix: "give a tensor of the same type and shape, or compile the changed model"}
		}
		n = n.With()
		n.Data = t
		return n
	}
	refitted := *p
	if refitted.Graph = p.Graph.Deep(func(g *ir.Graph) *ir.Graph { return g.Rewrite(replace) }); err != nil {
		return nil, err
	}
	return &refitted, nil
}

// isShared reports whether constants with different values have a name.
func (p *Program) isShared(name string) (shared bool) {
	var first *tensor.Tensor
	p.Graph.Each(func(n *ir.Node) {
		if isWeight(n) && n.Name == name {
			first = cmp.Or(first, n.Data)
			shared = shared || first != n.Data && (first.String() != n.Data.String() || !bytes.Equal(first.Bytes(), n.Data.Bytes()))
		}
	})
	return shared
}

func unknownWeight(name string, known []string) error {
	const shown = 12
	e := &diag.WeightError{Name: name, Known: known, Fix: "name the model's constants with frontend.Weight",
		Problem: "the engine has no such weight, or its values were read while tracing, as those that give shapes are"}
	if len(known) == 0 {
		return e
	}
	nearest := text.Nearest(name, known)
	if e.Fix = "use one of " + Quoted(nearest[:min(len(nearest), shown)]); len(known) > shown {
		e.Fix += fmt.Sprintf(", or of the %d others that Engine.Weights lists", len(known)-shown)
	}
	return e
}
