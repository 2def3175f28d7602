package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// This file works out how much of each sequence can reach a result.

// mostConditions bounds the masks that a survey reads, where each layer makes its own.
const mostConditions = 4

// A need is the positions that a user reads: the first few, and those where some bools are true.
type need struct {
	first int64
	where *ir.Node // nil, or [batch, length, rest...]
}

// sources says what the nodes of a graph are computed from.
type sources struct {
	simplifier
	defined map[int]bool      // the symbols that nodes set
	heavy   map[*ir.Node]bool // there is a product behind it
	late    map[*ir.Node]bool // there is a control behind it, or a size that one sets
	given   map[*ir.Node]bool // there is an input behind it
	vast    map[*ir.Node]bool // there is a constant behind it that absorbs any score
}

func findSources(g *ir.Graph) sources {
	s := sources{newSimplifier(), map[int]bool{}, map[*ir.Node]bool{}, map[*ir.Node]bool{}, map[*ir.Node]bool{}, map[*ir.Node]bool{}}
	for _, n := range g.Nodes {
		for _, symbol := range n.Defines {
			s.defined[symbol.ID] = true
		}
		behind := func(marks map[*ir.Node]bool, own bool) {
			marks[n] = own || slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return marks[arg] })
		}
		value, uniform := n.Uniform()
		behind(s.heavy, isProduct(n) || multipliesRows(n))
		behind(s.late, n.Op.Class() == ir.Control || !s.known(n.Exprs()...))
		behind(s.given, n.Op == ir.Input)
		behind(s.vast, uniform && absorbs(value))
	}
	return s
}

// known reports whether sizes follow from the inputs' shapes.
func (s sources) known(sizes ...sym.Expr) bool {
	return !slices.ContainsFunc(sizes, func(e sym.Expr) bool { return e.Holds(func(symbol *sym.Symbol) bool { return s.defined[symbol.ID] }) })
}

// isEarly reports whether n, which may be nil, is cheap to compute before all else.
func (s sources) isEarly(n *ir.Node) bool { return !s.heavy[n] && !s.late[n] }

// isMask reports whether n can say, before all else, which positions of this call are padding.
func (s sources) isMask(n *ir.Node, p place) bool {
	return s.given[n] && s.isEarly(n) && p.position.varies(n)
}

func (r *region) needWhere(condition *ir.Node, p place) need {
	return need{where: r.settle(r.inRows(p.unrepeated(r.settle(condition)), p))}
}

// readBy returns what a node outside the region reads of an operand, unless that may be all of it.
func (r *region) readBy(user *ir.Node, operand int, p place) ([]need, bool) {
	switch x := user.Args[operand]; {
	case user.Op == ir.Slice && user.Axis() == p.position.axis && x.Shape[user.Axis()] == r.length && user.Sizes[1].AtLeast(sym.One):
		end := user.Sizes[0].Add(user.Shape[user.Axis()].Sub(sym.One).Mul(user.Sizes[1])).Add(sym.One)
		first, fixed := end.Const()
		return []need{{first: first}}, fixed && end != r.length
	case user.Op == ir.Attention && (operand == 1 || operand == 2) && p == r.inHeads() && r.fillsHeads(x) && !r.fillsHeads(user):
		keys, hides := r.keysOf(user.Attending())
		return []need{keys}, hides
	case user.Op == ir.Gather && operand == 0 && user.Axis() == p.position.axis:
		return r.readAt(x, user.Args[1], p)
	case user.Op == ir.Expand:
		return r.readStretched(user, p)
	}
	if read := r.masking(user, operand, p); read != nil {
		return []need{r.needWhere(read, p)}, true
	}
	return nil, false
}

// readAt is readBy for the tokens that an index picks whole, such as the last of each sequence.
func (r *region) readAt(x, index *ir.Node, p place) ([]need, bool) {
	picks, axis := p.unrepeated(index), p.position.axis
	shape := ir.WithSize(picks.Shape, axis, x.Shape[axis])
	if !r.given[index] || !r.isEarly(index) || sym.Product(shape) != r.total() {
		return nil, false
	}
	none := ir.NewScalar(tensor.Bool, 0.0).Broadcast(shape)
	picked := ir.New(ir.Scatter, none.Type, ir.Attr{Axes: []int{axis}}, none, picks, ir.NewScalar(tensor.Bool, 1.0).Broadcast(picks.Shape))
	return []need{r.needWhere(picked, p)}, true
}

// masking returns where an operand counts, if n only selects or weighs it by a mask, and otherwise nil.
func (r *region) masking(n *ir.Node, operand int, p place) *ir.Node {
	switch {
	case n.Op == ir.Select && operand == 1 && r.isMask(n.Args[0], p):
		return n.Args[0]
	case n.Op == ir.Select && operand == 2 && r.isMask(n.Args[0], p):
		return ir.Apply(ir.Not, n.Args[0])
	case n.Op == ir.Mul && r.isMask(n.Args[1-operand], p) && r.isSummed(n):
		return ir.Apply(ir.Not, whereZero(n.Args[1-operand]))
	}
	return nil
}

// readStretched is readBy for a value that is broadcast against a mask whose sizes have other symbols.
// In a call where its tokens really are repeated, all are needed.
func (r *region) readStretched(expand *ir.Node, p place) ([]need, bool) {
	users, own := r.users[expand], expand.Args[0].Shape
	if len(users) != 1 || users[0] == nil {
		return nil, false
	}
	read := r.masking(users[0], slices.Index(users[0].Args, expand), p)
	if read == nil {
		return nil, false
	}
	read = p.unrepeated(r.settle(read))
	for axis, size := range expand.Shape {
		if p.avoids(axis) || size == own[axis] {
			continue
		}
		if least, _ := size.Bounds(); least < 1 {
			return nil, false
		}
		read = read.Slice(axis, sym.Zero, own[axis], sym.One)
		read = ir.Apply(ir.Or, read, ir.NewSize(size.Sub(own[axis])).Cast(tensor.Bool).Broadcast(read.Shape))
	}
	return []need{r.needWhere(read, p)}, true
}

func whereZero(n *ir.Node) *ir.Node { return ir.Apply(ir.Equal, n, n.Like(0)) }

// isSummed reports whether n is only added up, so that the signs of its zeros do not matter.
func (r *region) isSummed(n *ir.Node) bool {
	return !slices.ContainsFunc(r.users[n], func(user *ir.Node) bool {
		return user == nil || (user.Op != ir.Reduce || user.Combine != ir.Add) && (user.Op != ir.Cast || !r.isSummed(user))
	})
}

// keysOf returns the keys that an attention reads for a prefix of its queries, beyond those queries' own.
func (r *region) keysOf(a ir.Attending) (need, bool) {
	keys := r.along(3)
	switch {
	case a.Starts != nil:
		return need{}, false
	case a.Causal && r.fillsHeads(a.Q) && sym.Zero.AtLeast(a.Offset):
		return need{}, true
	case a.Filler == 0 && r.isMask(a.Mask, keys):
		return r.needWhere(a.Mask, keys), true
	case a.Causal: // a query may then see no key, although the mask shows one
		return need{}, false
	}
	byMask := absorbs(a.Filler) && r.isMask(a.Mask, keys)
	byBias := r.isMask(a.Bias, keys) && (r.vast[a.Bias] || viewed(a.Bias).Op == ir.Input)
	if !byMask && !byBias || !r.isEarly(a.Mask) || !r.isEarly(a.Bias) {
		return need{}, false
	}
	return r.needWhere(ir.Apply(ir.Not, r.outweighed(a)), keys), true
}

// outweighed is true for the keys whose weight is 0 whatever their scores. A finite filler gives
// that only beside a key that has none: a query that sees no key takes the mean of them all.
func (r *region) outweighed(a ir.Attending) *ir.Node {
	const absorbing, outweighing = -1e30, -1e29
	added := ir.NewScalar(tensor.Float32, 0.0).Broadcast(ir.WithSize(a.Q.Shape, 3, r.length))
	if a.Bias != nil {
		added = a.Bias.Cast(tensor.Float32)
	}
	if a.Mask != nil {
		added = ir.Apply(ir.Select, a.Mask, added, added.Like(a.MaskedScore()))
	}
	added = r.along(3).unrepeated(r.settle(added))
	best := added.Reduce(ir.Max, 3).Broadcast(added.Shape)
	return ir.Apply(ir.And, ir.Apply(ir.LessEqual, added, added.Like(absorbing)), ir.Apply(ir.Less, best.Like(outweighing), best))
}

// conditions returns the distinct bools of the needs.
func (r *region) conditions() (all []*ir.Node) {
	for _, n := range r.needs {
		if n.where != nil && !slices.Contains(all, n.where) {
			all = append(all, n.where)
		}
	}
	return all
}

// lengths returns the shortest prefix of each sequence that meets all needs. None is empty.
func (r *region) lengths() *ir.Node {
	first := int64(1)
	for _, n := range r.needs {
		first = max(first, n.first)
	}
	lengths := ir.NewSize(sym.Int(first).Min(r.length)).Broadcast([]sym.Expr{r.batch})
	for _, where := range r.conditions() {
		positions := repeatedOver(ir.NewIota(r.length).Unsqueeze(0), where.Shape)
		ends := ir.Apply(ir.Select, where, ir.Apply(ir.Add, positions, positions.Like(1)), positions.Like(0))
		lengths = ir.Apply(ir.Max, lengths, ends.Reduce(ir.Max, ir.Axes(where.Rank())[1:]...).Reshape(r.batch))
	}
	return lengths
}

// survey returns the Survey whose results are the number of packed tokens, and where each sequence starts among them.
//
// The number is rounded up to one of a few, so that bindings are used again. The first sequences keep
// that much of their padding, so the largest number is the batch as it was.
func (r *region) survey(g *ir.Graph) *ir.Node {
	const buckets = 32
	tile, bounds := sym.Int(r.worth.tile), []sym.Expr{r.batch.Add(sym.One)}
	lengths := r.lengths()
	ends := ir.New(ir.Scan, lengths.Type, ir.Attr{Combine: ir.Add}, lengths)
	needed := ends.Slice(0, r.batch.Sub(sym.One), sym.One, sym.One).Reshape()
	bucket := ir.NewSize(r.total().CeilDiv(tile.Mul(sym.Int(buckets))).Mul(tile))
	count := ir.Apply(ir.Mul, ir.Apply(ir.Add, ir.Apply(ir.Div, ir.Apply(ir.Sub, needed, needed.Like(1)), bucket), needed.Like(1)), bucket)
	count = ir.Apply(ir.Min, count, ir.NewSize(r.total()))
	starts := ir.Apply(ir.Sub, ends.Pad(0, sym.One, sym.Zero, needed.Like(0)), needed.Broadcast(bounds))
	starts = ir.Apply(ir.Min, ir.Apply(ir.Add, starts, count.Broadcast(bounds)), ir.Apply(ir.Mul, ir.NewIota(bounds[0]), ir.NewSize(r.length).Broadcast(bounds)))

	body := ir.NewGraph(nil, []*ir.Node{count, starts}, nil, nil)
	body.Inputs = slices.DeleteFunc(slices.Clone(g.Inputs), func(in *ir.Node) bool { return !slices.Contains(body.Nodes, in) })
	least, most := r.total().Bounds()
	tokens := sym.Symbol{ID: freeSymbol(g), Name: "unpadded", Min: max(min(least, r.worth.tile), 0), Max: most, Counts: true}
	return ir.NewSurvey(tokens, sym.Int(r.leastTokens()-1).Less(r.total()), r.total(), Simplify(body, r.options))
}

// repeatedOver adds trailing axes to n, and expands it.
func repeatedOver(n *ir.Node, shape []sym.Expr) *ir.Node {
	return n.Reshape(slices.Concat(n.Shape, ones(len(shape)-n.Rank()))...).Broadcast(shape)
}

// freeSymbol returns an ID above that of every symbol in g.
func freeSymbol(g *ir.Graph) (id int) {
	g.Each(func(n *ir.Node) {
		for _, s := range slices.Concat(sym.Symbols(n.Exprs()...), n.Defines) {
			id = max(id, s.ID+1)
		}
	})
	return id
}
