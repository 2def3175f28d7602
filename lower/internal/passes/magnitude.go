package passes

import (
	"math"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A magnitude is how large a float's elements are, whatever the model's inputs. A norm's results are bounded,
// and so is what follows from them and from constants.
type magnitude struct {
	top, length float64 // proven bounds, of an element and of the Euclidean length of the last axis
	usual, rms  float64 // estimates: a low one of the geometric mean, which outliers hardly move, and the root mean square
}

var unbounded = magnitude{top: math.Inf(1), length: math.Inf(1), rms: math.Inf(1)}

func (m magnitude) isBounded() bool { return m.top <= math.MaxFloat32 }

func (m magnitude) times(by magnitude) magnitude {
	return magnitude{m.top * by.top, min(m.length*by.top, m.top*by.length), m.usual * by.usual, m.rms * by.rms}
}

// or is for elements that may come from either. Zeros lose nothing in any type, so they do not count as small.
func (m magnitude) or(other magnitude) magnitude {
	usual := min(m.usual, other.usual)
	if min(m.top, other.top) == 0 {
		usual = max(m.usual, other.usual)
	}
	return magnitude{max(m.top, other.top), m.length + other.length, usual, max(m.rms, other.rms)}
}

// upTo is for elements of which only the largest and the usual size are known.
func upTo(top, usual float64) magnitude { return magnitude{top, math.Inf(1), usual, top} }

// magnitudes works them out as they are asked for, so that it reads no weights behind a norm or after an input.
type magnitudes struct{ values, weights map[*ir.Node]magnitude }

func newMagnitudes() magnitudes {
	return magnitudes{map[*ir.Node]magnitude{}, map[*ir.Node]magnitude{}}
}

func (all magnitudes) of(n *ir.Node) magnitude {
	m, known := all.values[n]
	if !known {
		if m = all.derive(n); !m.isBounded() {
			m = unbounded
		} else if width, fixed := sym.Product(n.Shape[max(n.Rank()-1, 0):]).Const(); fixed {
			m.length = min(m.length, m.top*math.Sqrt(float64(width)))
		}
		all.values[n] = m
	}
	return m
}

func (all magnitudes) derive(n *ir.Node) magnitude {
	switch {
	case !n.DType.IsFloat():
		return unbounded
	case n.Op == ir.Const:
		return measure(n.Data, 1, n.Data.Len())
	case n.Op == ir.Norm && n.Scalar >= 0:
		return normalized(n.Shape[n.Rank()-1])
	case n.Op == ir.GroupNorm && n.Scalar >= 0:
		m := normalized(sym.Product(n.Shape[1:]).Div(n.Sizes[0]))
		m.length = math.Inf(1)
		return m
	case n.Op == ir.MatMul || n.Op == ir.Conv:
		return all.ofProduct(n)
	case n.Op == ir.Attention: // a mean of the values
		return all.of(n.Args[2]).times(upTo(1, 0.25)).inOtherRows()
	case n.Op == ir.Gather:
		return all.of(n.Args[0]).inOtherRows()
	case picks(n):
		m := all.ofAny(n.Args)
		if keepsRows(n) || n.Op == ir.Slice {
			return m
		}
		return m.inOtherRows()
	case n.Op.Class() == ir.Elementwise:
		return all.ofElementwise(n)
	}
	return unbounded
}

func (m magnitude) inOtherRows() magnitude {
	m.length = math.Inf(1)
	return m
}

func normalized(count sym.Expr) magnitude {
	fixed, ok := count.Const()
	if !ok {
		return unbounded
	}
	return magnitude{math.Sqrt(float64(fixed)), math.Sqrt(float64(fixed)), 0.5, 1}
}

func (all magnitudes) ofAny(nodes []*ir.Node) (m magnitude) {
	for _, n := range nodes {
		m = m.or(all.of(n))
	}
	return m
}

func (all magnitudes) ofElementwise(n *ir.Node) magnitude {
	if n.Op == ir.Select {
		return all.ofAny(n.Args[1:])
	}
	x, last := all.of(n.Args[0]), n.Args[len(n.Args)-1]
	switch n.Op {
	case ir.Cast:
		if last.DType == tensor.Bool {
			return upTo(1, 1)
		}
		return x
	case ir.Neg, ir.Abs:
		return x
	case ir.Gelu:
		return x.times(upTo(1, 0.25))
	case ir.Sigmoid:
		if x.isBounded() {
			return upTo(1, 0.25)
		}
		return upTo(1, 0)
	case ir.Cos:
		return upTo(1, 0.5)
	case ir.Sin, ir.Tanh, ir.Erf:
		return upTo(1, min(x.usual, 0.5))
	case ir.Max, ir.Min:
		return all.ofAny(n.Args)
	case ir.Add, ir.Sub:
		y := all.of(last)
		return magnitude{x.top + y.top, x.length + y.length, max(x.usual, y.usual), math.Hypot(x.rms, y.rms)}
	case ir.Mul:
		return x.times(all.of(last))
	case ir.Div:
		if divisor, uniform := last.Uniform(); uniform {
			return x.times(upTo(1/math.Abs(divisor), 1/math.Abs(divisor)))
		}
	}
	return unbounded
}

// ofProduct bounds each sum by the lengths of its two vectors.
func (all magnitudes) ofProduct(n *ir.Node) magnitude {
	x := all.of(n.Args[0])
	depth, fixed := termsOf(n).depth.Const()
	if !x.isBounded() || !fixed {
		return unbounded
	}
	w, root := all.ofWeights(n), math.Sqrt(float64(depth))
	if n.Op == ir.Conv {
		x.length = x.top * root
	}
	return magnitude{x.length * w.length, math.Inf(1), x.usual * w.usual * root, x.rms * w.rms * root}
}

// ofWeights has the length of a product's longest column of weights, and the usual size of its smallest.
func (all magnitudes) ofWeights(product *ir.Node) magnitude {
	m, known := all.weights[product]
	if !known {
		m = measureWeights(product)
		all.weights[product] = m
	}
	return m
}

func measureWeights(product *ir.Node) magnitude {
	w := product.Args[1]
	if !isConstantView(w) {
		return unbounded
	}
	axis, _ := quantize.ChannelAxis(product)
	for ; w.Op == ir.Transpose; w = w.Args[0] {
		axis = w.Axes[axis]
	}
	data, err := reference.Constant(w)
	if err != nil {
		return unbounded
	}
	return measure(data, data.Size(axis), int(sym.Product(w.Shape[axis+1:]).Typical()))
}

// measure reads a constant whose columns take turns, with a run of elements each.
func measure(data *tensor.Tensor, count, run int) (m magnitude) {
	if data.DType() != tensor.Float32 {
		data, _ = data.Convert(tensor.Float32) // it is a float, on the host
	}
	values, _ := tensor.Data[float32](data)
	columns := make([]struct {
		squares        float64
		bits, nonzeros uint64 // the mean of floats' bits is about their geometric mean
	}, count)
	var top uint32
	for len(values) > 0 {
		for i := range columns {
			column := columns[i]
			for _, v := range values[:run] {
				bits := math.Float32bits(v) & math.MaxInt32
				top = max(top, bits)
				column.squares += float64(v) * float64(v)
				column.bits, column.nonzeros = column.bits+uint64(bits), column.nonzeros+uint64(min(bits, 1))
			}
			columns[i], values = column, values[run:]
		}
	}
	for _, column := range columns {
		if column.nonzeros == 0 {
			continue
		}
		if usual := float64(math.Float32frombits(uint32(column.bits / column.nonzeros))); m.usual == 0 || usual < m.usual {
			m.usual = usual
		}
		m.length, m.rms = max(m.length, math.Sqrt(column.squares)), m.rms+column.squares
	}
	m.top, m.rms = float64(math.Float32frombits(top)), math.Sqrt(m.rms/float64(max(data.Len(), 1)))
	return m
}
