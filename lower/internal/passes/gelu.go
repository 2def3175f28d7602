package passes

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
)

// RecogniseGelu finds 0.5 * x * (1 + erf(x / sqrt 2)), with its three factors in any order.
func RecogniseGelu(g *ir.Graph, _ *Options) *ir.Graph {
	return rewrite(g, func(n *ir.Node) *ir.Node {
		var x *ir.Node
		found := eitherWay(n, ir.Mul, func(pair, third *ir.Node) bool {
			if pair.Op != ir.Mul {
				return false
			}
			rest := slices.DeleteFunc([]*ir.Node{pair.Args[0], pair.Args[1], third}, func(f *ir.Node) bool { return is(f, 0.5) })
			for i := 0; len(rest) == 2 && i < 2; i++ {
				if x = rest[i]; isOnePlusErf(rest[1-i], x) {
					return true
				}
			}
			return false
		})
		if !found {
			return nil
		}
		return ir.Apply(ir.Gelu, x)
	})
}

func isOnePlusErf(n, x *ir.Node) bool {
	return eitherWay(n, ir.Add, func(erf, one *ir.Node) bool {
		if erf.Op != ir.Erf || !is(one, 1) {
			return false
		}
		scaled := erf.Args[0]
		return scaled.Op == ir.Div && scaled.Args[0] == x && isNear(scaled.Args[1], math.Sqrt2) ||
			eitherWay(scaled, ir.Mul, func(a, b *ir.Node) bool { return a == x && isNear(b, 1/math.Sqrt2) })
	})
}
