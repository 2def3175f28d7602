package reference

import (
	"cmp"
	"slices"
	"sort"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/tensor"
)

type wide interface{ float64 | int64 | uint64 }

// forms says how one family of element types is computed.
type forms[T wide] struct {
	dtype tensor.DType
	op    func(*ir.OpInfo) func(a, b T) T
}

var (
	floatForms = forms[float64]{tensor.Float64, func(op *ir.OpInfo) func(a, b float64) float64 { return op.Float }}
	intForms   = forms[int64]{tensor.Int64, func(op *ir.OpInfo) func(a, b int64) int64 { return op.Int }}
	uintForms  = forms[uint64]{tensor.Uint64, func(op *ir.OpInfo) func(a, b uint64) uint64 {
		if op.Uint != nil {
			return op.Uint
		}
		return func(a, b uint64) uint64 { return uint64(op.Int(int64(a), int64(b))) }
	}}
)

func compute[T wide](f forms[T], n *ir.Node, args []*tensor.Tensor, shape []int) *tensor.Tensor {
	first, last := args[0], args[len(args)-1]
	x, y := widen[T](first, f.dtype), widen[T](last, f.dtype)
	out := make([]T, product(shape))
	switch n.Op {
	case ir.Reduce:
		combine, strides := f.op(n.Combine.Info()), rowMajor(shape)
		for _, axis := range n.Axes {
			strides[axis] = 0
		}
		identity := widen[T](ir.Identity(n.Combine, n.DType), f.dtype)[0]
		for i := range out {
			out[i] = identity
		}
		each(first.Shape(), strides, func(i, to int) { out[to] = combine(out[to], x[i]) })
	case ir.Scan:
		combine := f.op(n.Combine.Info())
		for i := range copy(out, x) {
			if i%shape[len(shape)-1] != 0 {
				out[i] = combine(out[i-1], x[i])
			}
		}
	case ir.Scatter:
		copy(out, x)
		updateShape := last.Shape()
		for i, position := range ints(args[1]) {
			to := moved(i, updateShape, n.Axis(), shape[n.Axis()], int(position))
			if n.Combine == ir.Invalid {
				out[to] = y[i]
			} else {
				out[to] = f.op(n.Combine.Info())(out[to], y[i])
			}
		}
	case ir.ArgSort:
		return narrow(argSort(x, first.Size(len(shape)-1), shape[len(shape)-1], n.Descending), n.DType, shape)
	case ir.Search:
		return narrow(search(x, y, first.Size(len(shape)-1), shape[len(shape)-1], n.Combine), n.DType, shape)
	case ir.MatMul:
		matMul(out, x, y, shape[len(shape)-2], shape[len(shape)-1], first.Size(len(shape)-1))
	case ir.Conv:
		convolve(out, x, y, shape, first.Shape(), last.Shape(), n.Geometry)
	default:
		apply := f.op(n.Op.Info())
		if n.Op == ir.Not && n.DType == tensor.Bool {
			apply = func(a, _ T) T { return 1 - a }
		}
		for i := range out {
			out[i] = apply(x[i], y[i])
		}
	}
	return narrow(out, n.DType, shape)
}

func argSort[T wide](x []T, length, wanted int, descending bool) (order []int64) {
	positions := make([]int64, length)
	for start := 0; start < len(x); start += length {
		row := x[start : start+length]
		for i := range positions {
			positions[i] = int64(i)
		}
		slices.SortStableFunc(positions, func(i, j int64) int {
			a, b := row[i], row[j]
			if descending != (a != a || b != b) { // cmp puts NaN first
				a, b = b, a
			}
			return cmp.Compare(a, b)
		})
		order = append(order, positions[:wanted]...)
	}
	return order
}

func search[T wide](sorted, values []T, length, perRow int, before ir.Op) []int64 {
	counts := make([]int64, len(values))
	for i, v := range values {
		counts[i] = int64(sort.Search(length, func(at int) bool {
			e := sorted[i/perRow*length+at]
			precedes := e < v || v != v && e == e || before == ir.LessEqual && (e == v || v != v)
			return !precedes
		}))
	}
	return counts
}

func fourier(x *tensor.Tensor, shape []int) *tensor.Tensor {
	length, bins, out := 2*x.Size(x.Rank()-2), shape[len(shape)-2], make([]float64, 0, product(shape))
	points, at := length/2, func(row []float64, j int) complex128 { return complex(row[2*j], row[2*j+1]) }
	sample := at
	if bins > points {
		points, sample = length, func(row []float64, j int) complex128 { return complex(row[j], 0) }
	}
	roots := number.RootsOfUnity[float64](points)
	for row := range slices.Chunk(floats(x), length) {
		for k := range bins {
			var sum complex128
			for j := range points {
				sum += sample(row, j) * at(roots, j*k%points)
			}
			out = append(out, real(sum), imag(sum))
		}
	}
	return narrow(out, x.DType(), shape)
}

func matMul[T wide](out, a, b []T, m, n, k int) {
	for row := range len(out) / max(n, 1) {
		sums, matrix := out[row*n:][:n], b[row/m*k*n:]
		for p, left := range a[row*k:][:k] {
			for j, right := range matrix[p*n:][:n] {
				sums[j] += left * right
			}
		}
	}
}

func convolve[T wide](out, x, w []T, shape, xShape, wShape []int, g *ir.Geometry) {
	outArea, inArea, taps := product(shape[2:]), product(xShape[2:]), product(wShape[2:])
	channels, outPerGroup := wShape[1], shape[1]/g.Groups
	for pixel := range outArea {
		for tap := range taps {
			source, inside := 0, true
			for axis, length := range xShape[2:] {
				_, position, _, _ := split(pixel, shape[2:], axis)
				_, offset, _, _ := split(tap, wShape[2:], axis)
				at := position*g.Strides[axis] + offset*g.Dilations[axis] - g.Before[axis]
				source, inside = source*length+at, inside && at >= 0 && at < length
			}
			for plane := 0; inside && plane < shape[0]*shape[1]; plane++ {
				image, o := plane/shape[1], plane%shape[1]
				firstChannel := image*xShape[1] + o/outPerGroup*channels
				for c := range channels {
					out[plane*outArea+pixel] += x[(firstChannel+c)*inArea+source] * w[(o*channels+c)*taps+tap]
				}
			}
		}
	}
}

func suppress(boxes, eligible *tensor.Tensor, limit float64, most ...*tensor.Tensor) *tensor.Tensor {
	corners, keep, n := floats(boxes), slices.Clone(ints(eligible)), eligible.Size(1)
	area := func(b []float64) float64 { return max(b[2]-b[0], 0) * max(b[3]-b[1], 0) }
	var kept int64
	for i := range keep {
		if i%n == 0 {
			kept = 0
		}
		if kept += keep[i]; len(most) > 0 && kept > ints(most[0])[0] {
			keep[i] = 0
		}
		a := corners[4*i:]
		for j := i + 1; keep[i] != 0 && j%n != 0; j++ {
			b := corners[4*j:]
			shared := area([]float64{max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])})
			if float32(shared/(area(a)+area(b)-shared)) > float32(limit) {
				keep[j] = 0
			}
		}
	}
	return narrow(keep, tensor.Bool, eligible.Shape())
}
