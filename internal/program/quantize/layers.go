// Package quantize is what int8 and fp8 need before lowering: names for a model's layers, the ranges that
// calibration finds for them, the file that keeps those, and the rounding of weights.
package quantize

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A Layer is a matmul, convolution or attention of a traced graph.
type Layer struct {
	// Name is unique. Calibration caches hold it, so the rule that makes it must never change.
	Name string
	// Node's Origin is unique too, and passes hand it on to whatever replaces the node.
	*ir.Node
	// Weighted reports whether it can run in 8 bits: it multiplies float32 by constants, outside control flow.
	Weighted bool
}

var importedOrigin = regexp.MustCompile(`^node ("(?:[^"\\]|\\.)*") \((.*)\)$`)

// NameLayers returns g with an origin for each layer that tells it from the others. A layer is
// named for its node in the model's file, or else for its weight, or else for its line of Go.
// A name that is taken gets "#2", "#3" and so on.
func NameLayers(g *ir.Graph) (*ir.Graph, []Layer) {
	var layers []Layer
	taken, repeats := map[string]bool{}, map[string]int{}
	claim := func(base string) string {
		name := base
		for taken[name] {
			repeats[base]++
			name = fmt.Sprintf("%s#%d", base, repeats[base]+1)
		}
		taken[name] = true
		return name
	}
	g = g.Deep(func(g *ir.Graph) *ir.Graph {
		return g.Rewrite(func(n, _ *ir.Node) *ir.Node {
			if n.Op != ir.MatMul && n.Op != ir.Conv && n.Op != ir.Attention {
				return nil
			}
			base, source := describe(n)
			name := claim(base)
			if n.Op == ir.Attention { // the rule counts it as its two products
				claim(base)
			}
			n = n.With(n.Args...)
			n.Origin = fmt.Sprintf("layer %q (%s)", name, source)
			layers = append(layers, Layer{Name: name, Node: n})
			return n
		})
	})
	constant, weighted := map[*ir.Node]bool{}, map[string]*ir.Node{}
	for _, n := range g.Nodes {
		_, static := sym.Static(n.Exprs())
		constant[n] = static && n.Op != ir.Input && n.Op.Class() != ir.Control && !slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return !constant[arg] })
		if (n.Op == ir.MatMul || n.Op == ir.Conv) && n.Args[0].DType == tensor.Float32 && constant[n.Args[1]] && !constant[n] {
			weighted[n.Origin] = n
		}
	}
	for i, l := range layers {
		if n := weighted[l.Origin]; n != nil {
			layers[i].Node, layers[i].Weighted = n, true
		}
	}
	return g, layers
}

// Imported returns the name and the operator of the node in a model's file that n comes from, if any.
func Imported(n *ir.Node) (name, operator string) {
	parts := importedOrigin.FindStringSubmatch(n.Origin)
	if parts == nil {
		return "", ""
	}
	name, _ = strconv.Unquote(parts[1])
	return strings.ToValidUTF8(name, "?"), parts[2]
}

// OtherNodes lists the imported nodes of a graph from NameLayers that are not layers.
func OtherNodes(g *ir.Graph) (others []Layer) {
	g.Each(func(n *ir.Node) {
		if name, _ := Imported(n); name != "" {
			others = append(others, Layer{Name: name, Node: n})
		}
	})
	return others
}

func weightBehind(layer *ir.Node) *ir.Node { return behindViews(layer.Args[1]) }

func behindViews(n *ir.Node) *ir.Node {
	for n.Op.Class() == ir.Movement {
		n = n.Args[0]
	}
	return n
}

func describe(n *ir.Node) (name, source string) {
	if name, source = Imported(n); name != "" {
		return name, source
	}
	weight := weightBehind(n)
	if name = n.Origin; weight.Op == ir.Const && weight.Name != "" {
		name = weight.Name
	}
	return strings.ToValidUTF8(name, "?"), n.Origin
}

// Matching returns the layers whose names match a pattern, in which * stands for any text.
func Matching(layers []Layer, pattern string) []Layer {
	matcher := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")), `\*`, ".*") + "$")
	return slices.DeleteFunc(slices.Clone(layers), func(l Layer) bool { return !matcher.MatchString(l.Name) })
}
