package passes

import (
	"cmp"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A packer rewrites a region for its packed tokens. A packed value has the shape that it had, as if
// the batch were one sequence of that many tokens.
type packer struct {
	*region
	tokens sym.Expr
	starts *ir.Node
	// shorter is 1 where tokens were left out. Elsewhere the indexes only count, and no step computes them.
	shorter sym.Expr
	// sourceOf is the place in the grid of each packed token, and packedAt the reverse; padding
	// has the last token of its sequence. Both are empty where shorter is 0.
	sourceOf, packedAt *ir.Node
}

func (r *region) pack(g *ir.Graph) *ir.Graph {
	start := ir.NextSerial()
	survey := r.survey(g)
	p := packer{region: r, tokens: sym.Var(survey.Defines[0]), starts: survey.Result(1)}
	p.shorter = p.tokens.Less(r.total())
	p.sourceOf, p.packedAt = p.inGrid(), p.amongPacked()
	for _, n := range slices.Concat(survey.Bodies[0].Outputs, []*ir.Node{p.sourceOf, p.packedAt}) {
		inherit(n, "leaving out padding", start)
	}
	g = g.Rewrite(func(n, original *ir.Node) *ir.Node {
		start := ir.NextSerial()
		if at, inside := r.inside[original]; inside {
			return inherit(p.within(n, original, at), n.Origin, start)
		}
		return inherit(p.outside(n, original), n.Origin, start)
	})
	return ir.NewGraph(g.Inputs, g.Outputs, slices.Insert(g.Nodes, 0, survey), g.Checks)
}

func (p *packer) inGrid() *ir.Node {
	token := ir.NewIota(p.tokens.Mul(p.shorter))
	sequence := ir.NewSearch(p.starts.Slice(0, sym.One, p.batch, sym.One), token, ir.LessEqual)
	position := ir.Apply(ir.Sub, token, takeRows(p.starts, sequence))
	return ir.Apply(ir.Add, ir.Apply(ir.Mul, sequence, ir.NewSize(p.length).Broadcast(token.Shape)), position)
}

func (p *packer) amongPacked() *ir.Node {
	shape := []sym.Expr{p.batch.Mul(p.shorter), p.length}
	start, end := repeatedOver(p.starts.Slice(0, sym.Zero, shape[0], sym.One), shape), repeatedOver(p.starts.Slice(0, sym.One, shape[0], sym.One), shape)
	next := ir.Apply(ir.Add, start, ir.Apply(ir.Add, ir.NewIota(p.length).Broadcast(shape), end.Like(1)))
	return ir.Apply(ir.Sub, ir.Apply(ir.Min, next, end), end.Like(1)).Reshape(sym.Product(shape))
}

// orCounting repeats an index along the rest of a shape, with 0, 1, 2, ... in its place where it is empty.
func orCounting(index *ir.Node, shape []sym.Expr) *ir.Node {
	parts := []*ir.Node{index, ir.NewIota(shape[0].Sub(index.Count()))}
	for i, part := range parts {
		parts[i] = repeatedOver(part, ir.WithSize(shape, 0, part.Count()))
	}
	return ir.NewConcat(0, parts...)
}

func (p *packer) packedShape(shape []sym.Expr, at place) []sym.Expr {
	return p.resized(shape, at, grid{sym.One, p.tokens})
}

func (p *packer) within(n, original *ir.Node, at place) *ir.Node {
	args := slices.Clone(n.Args)
	for i, x := range tokenOperands(original) {
		if _, inside := p.inside[x]; !inside {
			from, _ := p.follow(original, x, at, toOperand)
			args[i] = p.packed(args[i], from)
		}
	}
	if n = n.With(args...); n.Op == ir.Attention {
		return ragged(n, p.starts, p.length)
	}
	n.Shape = p.packedShape(n.Shape, at)
	return n
}

// packed takes the region's tokens from a value that has them all.
func (p *packer) packed(x *ir.Node, at place) *ir.Node {
	shape := p.packedShape(x.Shape, at)
	if !at.varies(x) {
		return unexpanded(x).Broadcast(shape)
	}
	table := at.unrepeated(x)
	rows := p.inRows(table, at)
	index := orCounting(p.sourceOf, slices.Concat([]sym.Expr{p.tokens}, rows.Shape[2:]))
	if !at.sequence.varies(x) && p.batch != sym.One { // as with rotary embeddings
		rows, index = rows.Slice(0, sym.Zero, sym.One, sym.One), ir.Apply(ir.Rem, index, ir.NewSize(p.length).Broadcast(index.Shape))
	}
	_, order := p.split(table.Shape, at)
	taken := takeRows(rows.Reshape(ir.WithSize(index.Shape, 0, sym.Product(rows.Shape[:2]))...), index)
	return taken.Unsqueeze(0).Transpose(plan.Inverse(order)...).Reshape(p.packedShape(table.Shape, at)...).Broadcast(shape)
}

// outside returns a node that reads packed values as it read them padded.
func (p *packer) outside(n, original *ir.Node) *ir.Node {
	for i, x := range original.Args {
		if at, inside := p.inside[x]; inside {
			n = n.With(slices.Replace(slices.Clone(n.Args), i, i+1, p.padded(n.Args[i], x.Shape, at))...)
		}
	}
	for i, x := range original.Args {
		_, direct := p.inside[x]
		if _, stretched := p.inside[unexpanded(x)]; n.Op == ir.Mul && (direct || stretched) { // the token that stands in for padding may be infinite
			leftOut := ir.NewSize(p.shorter).Cast(tensor.Bool).Broadcast(n.Shape)
			return ir.Apply(ir.Select, ir.Apply(ir.And, leftOut, whereZero(n.Args[1-i])), n.Like(0), n)
		}
	}
	return n
}

// padded puts packed tokens back in the grid.
func (p *packer) padded(x *ir.Node, shape []sym.Expr, at place) *ir.Node {
	parts, order := p.split(shape, at)
	rows := plan.Permuted(parts, order)
	parts[order[0]], parts[order[1]] = sym.One, p.tokens
	flat := slices.Concat([]sym.Expr{p.total()}, rows[2:])
	table := x.Reshape(parts...).Transpose(order...).Reshape(ir.WithSize(flat, 0, p.tokens)...)
	return takeRows(table, orCounting(p.packedAt, flat)).Reshape(rows...).Transpose(plan.Inverse(order)...).Reshape(shape...)
}

// takeRows gathers from a table as it is stored, which is before any widening.
func takeRows(table, index *ir.Node) *ir.Node {
	stored := cmp.Or(beforeWidening(table), table)
	return ir.New(ir.Gather, ir.Type{DType: stored.DType, Shape: index.Shape}, ir.Attr{Axes: []int{0}}, stored, index).Cast(table.DType)
}
