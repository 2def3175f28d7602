package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// FoldNorms makes a Norm, with its gain and shift, part of the linear layer that reads it. A residual
// sum that reads it too computes it again, from the moments that the layer finds.
//
// The product then rounds the norm's input rather than its result, which loses bits where the mean
// dwarfs the spread. So the input must be one that a product has rounded as much already.
func FoldNorms(g *ir.Graph, options *Options) *ir.Graph {
	if len(options.FoldsNorms) == 0 {
		return g
	}
	users, foldings := g.Users(), map[*ir.Node]*folding{}
	for _, n := range g.Nodes {
		if f := findFolding(n, users); f != nil && f.suits(options) {
			foldings[n], foldings[f.last], foldings[f.residual] = f, f, f
		}
	}
	if len(foldings) == 0 {
		return g
	}
	return Simplify(g.Rewrite(func(n, original *ir.Node) (replacement *ir.Node) {
		f, start := foldings[original], ir.NextSerial()
		if f == nil {
			return nil
		}
		if original.Op == ir.Norm {
			f.made = f.productOf(n.Args[0])
		}
		switch original {
		case f.last:
			replacement = rearranged(f.made, f.toProduct).Reshape(n.Shape...)
		case f.residual:
			replacement = rearranged(f.again(), f.toResidual).Cast(n.DType)
		}
		return inherit(replacement, n.Origin, start)
	}), options)
}

// A folding is a norm, and what it is folded into.
type folding struct {
	linear
	norm, gain, shift     *ir.Node
	residual              *ir.Node   // the normalized value as a sum reads it, or nil
	vectors               []*ir.Node // the gain, shift and bias as the NormMatMul takes them
	toProduct, toResidual []*ir.Node // the nodes on the way from the norm
	made                  *ir.Node   // the NormMatMul
}

func findFolding(norm *ir.Node, users map[*ir.Node][]*ir.Node) *folding {
	if norm.Op != ir.Norm || norm.DType != tensor.Float32 {
		return nil
	}
	width := norm.Shape[norm.Rank()-1:]
	if !width[0].IsConst() || width[0].Typical() < 2 {
		return nil
	}
	one := ir.NewScalar(norm.DType, 1.0).Broadcast(width)
	f, y := &folding{norm: norm, gain: one, shift: one.Like(0)}, norm
	var common []*ir.Node
	for len(users[y]) == 1 && (keepsRows(users[y][0]) || f.takeAffine(users[y][0], y)) {
		y = users[y][0]
		common = append(common, y)
	}
	for _, user := range users[y] {
		read, way := y, slices.Clone(common)
		for keepsRows(user) && len(users[user]) == 1 {
			read, user, way = user, users[user][0], append(way, user)
		}
		switch {
		case user == nil:
			return nil
		case f.product == nil && isLinear(user) && user.Args[0] == read:
			f.linear, f.toProduct = findBias(user, users), way
		case f.residual == nil && user.Op == ir.Add:
			f.residual, f.toResidual = read, way
		default:
			return nil
		}
	}
	if f.product == nil {
		return nil
	}
	return f
}

func isLinear(n *ir.Node) bool {
	if n.Op != ir.MatMul || n.Rank() != 2 || n.DType != tensor.Float32 || !n.Shape[1].IsConst() || n.Shape[1].Typical() < 2 {
		return false
	}
	w := n.Args[1]
	if w.Op == ir.Transpose {
		w = w.Args[0]
	}
	if isFloatCast(w) && w.Args[0].DType == tensor.Float32 { // which a device does as it packs
		w = w.Args[0]
	}
	return n.Args[1].DType == n.Args[0].DType && isConstantView(w)
}

func isFloatCast(n *ir.Node) bool {
	return n.Op == ir.Cast && n.DType.IsFloat() && n.Args[0].DType.IsFloat()
}

// keepsRows reports whether n only rounds its operand, or regroups, reorders or stretches the axes before its last.
func keepsRows(n *ir.Node) bool {
	if n == nil || n.Rank() == 0 || n.Args[0].Rank() == 0 {
		return false
	}
	last, x := n.Rank()-1, n.Args[0]
	return isFloatCast(n) || (n.Op == ir.Reshape || isStretch(n)) && n.Shape[last] == x.Shape[x.Rank()-1] || n.Op == ir.Transpose && n.Axes[last] == last
}

// rearranged puts rows of any length where some nodes put the norm's.
func rearranged(rows *ir.Node, way []*ir.Node) *ir.Node {
	for _, n := range way {
		switch shape := ir.WithSize(n.Shape, n.Rank()-1, rows.Shape[rows.Rank()-1]); n.Op {
		case ir.Reshape:
			rows = rows.Reshape(shape...)
		case ir.Expand:
			rows = rows.Broadcast(shape)
		case ir.Transpose:
			rows = rows.Transpose(n.Axes...)
		}
	}
	return rows
}

// takeAffine adds n to the gain and the shift, if it scales or shifts y by the same constant in each row.
func (f *folding) takeAffine(n, y *ir.Node) bool {
	return n != nil && n.DType == f.gain.DType && (n.Op == ir.Mul || n.Op == ir.Add) && eitherWay(n, n.Op, func(a, b *ir.Node) bool {
		if b = unexpanded(b); a != y || !isConstantView(b) || b.Count() != b.Shape[b.Rank()-1] {
			return false
		}
		b = b.Reshape(b.Count()).Broadcast(f.gain.Shape)
		if f.shift = ir.Apply(n.Op, f.shift, b); n.Op == ir.Mul {
			f.gain = ir.Apply(ir.Mul, f.gain, b)
		}
		return true
	})
}

// suits evaluates the vectors, and reports whether the norm's input and the device allow the folding.
func (f *folding) suits(options *Options) bool {
	x := storedAs(f.norm.Args[0], f.product.Args[0].DType)
	if x == nil || !slices.Contains(options.FoldsNorms, x.DType) || !comesFromProduct(x, 3) {
		return false
	}
	for _, v := range []*ir.Node{f.gain, f.shift, f.bias} {
		data, err := reference.Constant(v)
		if err != nil {
			return false
		}
		f.vectors = append(f.vectors, ir.NewConst(data))
	}
	if f.gain, f.shift = f.vectors[0], f.vectors[1]; isZeros(f.shift) && isZeros(f.vectors[2]) {
		f.vectors = f.vectors[:1]
	}
	return options.Runs(f.productOf(x))
}

func (f *folding) productOf(x *ir.Node) *ir.Node {
	product := ir.NewNormMatMul(f.norm.Attr, storedAs(x, f.product.Args[0].DType), f.product.Args[1], f.vectors...)
	product.Origin = f.product.Origin
	return product
}

func isZeros(constant *ir.Node) bool {
	values, _ := tensor.Data[float32](constant.Data)
	return !slices.ContainsFunc(values, func(v float32) bool { return v != 0 })
}

// again computes the normalized value from the product's moments.
func (f *folding) again() *ir.Node {
	x, moments := f.made.Args[0].Cast(tensor.Float32), ir.NewMoments(f.made)
	moment := func(i int) *ir.Node {
		return moments.Slice(x.Rank()-1, sym.Int(i), sym.One, sym.One).Broadcast(x.Shape)
	}
	if f.norm.Centered {
		x = ir.Apply(ir.Sub, x, moment(0))
	}
	return ir.Apply(ir.Add, ir.Apply(ir.Mul, ir.Apply(ir.Mul, x, moment(1)), f.gain.Broadcast(x.Shape)), f.shift.Broadcast(x.Shape))
}

// storedAs returns a float32 in a type that holds it exactly already, or nil.
func storedAs(n *ir.Node, dtype tensor.DType) *ir.Node {
	if n.DType != dtype {
		n = beforeWidening(n)
	}
	if n == nil || n.DType != dtype {
		return nil
	}
	return n
}

// comesFromProduct reports whether n is a sum, at most depth deep, with a product among its terms, perhaps scaled.
func comesFromProduct(n *ir.Node, depth int) bool {
	for isView(n) || isFloatCast(n) {
		n = n.Args[0]
	}
	return isProduct(n) || (n.Op == ir.Add || n.Op == ir.Mul) && depth > 0 &&
		slices.ContainsFunc(n.Args, func(term *ir.Node) bool { return comesFromProduct(term, depth-1) })
}
