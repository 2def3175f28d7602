package quantize

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// Digests holds a hash of each of some named weights. Under the empty name is one of the layer's
// own matrix or filters, if those have no name.
type Digests map[string]string

func digestOf(t *tensor.Tensor) string { return strconv.FormatUint(xxh3.Hash(t.Bytes()), 16) }

// digestsOf gives each weight to the first of the layers that depends on it, or else to the last.
func digestsOf(g *ir.Graph, layers []Layer) []Digests {
	all, seen := make([]Digests, len(layers)), map[*ir.Node]bool{}
	var collect func(into Digests, nodes ...*ir.Node)
	collect = func(into Digests, nodes ...*ir.Node) {
		for _, n := range nodes {
			if seen[n] {
				continue
			}
			seen[n] = true
			if collect(into, n.Args...); n.Op == ir.Const && n.Name != "" {
				into[n.Name] = digestOf(n.Data)
			}
			for _, body := range n.Bodies {
				collect(into, body.Nodes...)
			}
		}
	}
	for i, l := range layers {
		all[i] = Digests{}
		if collect(all[i], l.Node); i == len(layers)-1 {
			collect(all[i], g.Outputs...)
		}
		if own := weightBehind(l.Node); own.Op == ir.Const && own.Name == "" {
			all[i][""] = digestOf(own.Data)
		}
	}
	return all
}

// WeightedLayers returns NameLayers' graph, and those of its layers that can run in 8 bits.
func WeightedLayers(g *ir.Graph) (*ir.Graph, []Layer) {
	g, layers := NameLayers(g)
	return g, slices.DeleteFunc(layers, func(l Layer) bool { return !l.Weighted })
}

// For returns t with the digests of a model's weights, or an error if it was calibrated for others.
// A weight that only one of the two has proves nothing: which are traced can depend on the range.
func (t Table) For(g *ir.Graph) (Table, error) {
	g, layers := WeightedLayers(g)
	then, stamped := map[[2]string]bool{}, maps.Clone(t)
	for _, r := range t {
		for name, digest := range r.Weights {
			then[[2]string{name}], then[[2]string{name, digest}] = name != "", true
		}
	}
	for i, now := range digestsOf(g, layers) {
		r, calibrated := t[layers[i].Name]
		for _, name := range slices.Sorted(maps.Keys(now)) {
			if then[[2]string{name}] && !then[[2]string{name, now[name]}] || name == "" && cmp.Or(r.Weights[""], now[""]) != now[""] {
				return nil, &diag.WeightError{Name: cmp.Or(name, layers[i].Name), Problem: "the ranges were calibrated for other values of it",
					Fix: "calibrate the model with its new weights: " + HowToCalibrate}
			}
		}
		if calibrated {
			r.Weights = now
			stamped[layers[i].Name] = r
		}
	}
	return stamped, nil
}

// IsQuantized reports whether a model brings its own integers and scales.
func IsQuantized(g *ir.Graph) (quantized bool) {
	g.Each(func(n *ir.Node) {
		_, operator := Imported(n)
		operator = strings.ToLower(operator)
		quantized = quantized || strings.Contains(operator, "quantize") || strings.HasPrefix(operator, "qlinear")
	})
	return quantized
}
