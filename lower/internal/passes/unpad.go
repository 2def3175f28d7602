package passes

import (
	"maps"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// Unpad makes a padded batch cost what its real tokens cost. It finds the values of which only a
// prefix of each sequence can reach a result, and computes them on those prefixes, laid end to end.
//
// It moves no rounding, and comes after the passes that do: whether it applies depends on the range.
func Unpad(g *ir.Graph, options *Options) *ir.Graph {
	if options.Host != nil {
		return unpad(g, options, worthOnGPU)
	}
	return unpad(g, options, worthOnCPU)
}

// A worth says when counting the real tokens pays on a device: from so many tokens, if they take so
// many multiplications. The count is rounded up to whole tiles of a product's rows.
type worth struct{ tokens, multiplications, tile int64 }

var (
	worthOnGPU = worth{tokens: 1024, multiplications: 1 << 35, tile: 64} // it costs a few small kernels, and a wait
	worthOnCPU = worth{tokens: 32, multiplications: 1 << 26, tile: 4}
)

func unpad(g *ir.Graph, options *Options, w worth) *ir.Graph {
	var tried []grid
	for _, n := range g.Nodes {
		if n.Op != ir.Attention || options.InBody {
			continue
		}
		if tokens := (grid{n.Shape[0], n.Shape[2]}); tokens.length != sym.One && !slices.Contains(tried, tokens) {
			tried = append(tried, tokens)
			if r := findRegion(g, tokens, options, w); r != nil {
				g = Simplify(r.pack(g), options)
			}
		}
	}
	return g
}

// A region is the nodes that need not be computed for the padding of one grid.
type region struct {
	grid
	sources
	options *Options
	worth   worth
	users   map[*ir.Node][]*ir.Node
	// labels has where the tokens lie in what comes of an attention's result.
	labels map[*ir.Node]place
	inside map[*ir.Node]place
	needs  []need
	// attends says that an attention is inside, and weights counts the multiplications for each token.
	attends bool
	weights int64
}

// findRegion returns nil if there is none that could pay.
func findRegion(g *ir.Graph, tokens grid, options *Options, w worth) *region {
	r := &region{grid: tokens, sources: findSources(g), options: options, worth: w, users: g.Users(),
		labels: map[*ir.Node]place{}, inside: map[*ir.Node]place{}}
	if !r.known(tokens.batch, tokens.length) {
		return nil
	}
	for _, n := range g.Nodes {
		r.label(n)
	}
	for _, n := range slices.Backward(g.Nodes) {
		r.consider(n)
	}
	maps.DeleteFunc(r.inside, func(n *ir.Node, _ place) bool { // moments are written by their product's step
		if n.Op != ir.Moments {
			return false
		}
		_, inside := r.inside[n.Args[1]]
		return !inside
	})
	if count := len(r.conditions()); !r.attends || count == 0 || count > mostConditions || r.total().UpperBound() < r.leastTokens() {
		return nil
	}
	return r
}

func (r *region) label(n *ir.Node) {
	if n.Op == ir.Attention && r.fillsHeads(n) {
		r.labels[n] = r.inHeads()
		return
	}
	for _, x := range tokenOperands(n) {
		if from, labelled := r.labels[x]; labelled {
			if p, apart := r.follow(n, x, from, toResult); apart {
				r.labels[n] = p
			}
		}
	}
}

// consider takes n into the region if its users read only prefixes of it, and it needs no more of its operands.
func (r *region) consider(n *ir.Node) {
	p, needs, ok := r.demandOn(n)
	if !ok || len(n.Args) == 0 {
		return
	}
	varying := 0
	for _, x := range tokenOperands(n) {
		at, apart := r.follow(n, x, p, toOperand)
		if !apart {
			return
		}
		if at.varies(x) {
			varying++
		}
	}
	switch {
	case n.Op == ir.Attention:
		keys, hides := r.keysOf(n.Attending())
		if !hides || !r.options.Runs(ragged(n, ir.NewIota(r.batch.Add(sym.One)), r.length)) {
			return
		}
		needs, r.attends = append(needs, keys), true
	case multipliesRows(n):
		last := n.Rank() - 1
		r.weights += n.Args[0].Shape[last].Typical() * n.Shape[last].Typical()
	case varying > 1 && !r.heavy[n]:
		return // a sum of embeddings is packed once, rather than each of its terms
	}
	r.inside[n], r.needs = p, append(r.needs, needs...)
}

// demandOn returns where all users of n see its tokens, and what those outside the region need of it.
func (r *region) demandOn(n *ir.Node) (common place, needs []need, ok bool) {
	for _, user := range r.users[n] {
		if user == nil {
			return common, nil, false
		}
		for i, arg := range user.Args {
			if arg != n {
				continue
			}
			p, prefix := r.labels[n]
			switch at, inside := r.inside[user]; {
			case inside && i >= len(tokenOperands(user)):
				prefix = false
			case inside:
				p, prefix = r.follow(user, n, at, toOperand)
			case prefix:
				var read []need
				read, prefix = r.readBy(user, i, p)
				needs = append(needs, read...)
			}
			if !prefix || ok && p != common {
				return common, nil, false
			}
			common, ok = p, true
		}
	}
	return common, needs, ok
}

// leastTokens is the smallest batch whose real tokens are counted.
func (r *region) leastTokens() int64 {
	const plenty = 8192 // to keep a device busy with the smallest of layers
	return min(max(r.worth.multiplications/max(r.weights, 1), r.worth.tokens), plenty)
}

func ragged(attention, starts *ir.Node, longest sym.Expr) *ir.Node {
	a := attention.Attending()
	a.Starts, a.Longest = starts, longest
	return a.Node(attention.DType)
}
