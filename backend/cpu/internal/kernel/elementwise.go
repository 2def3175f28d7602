package kernel

import (
	"unsafe"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/tensor"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type numeric interface{ integer | float32 | float64 }

// Elementwise returns the kernel of an op that has Go forms in the op table, for operands of a
// type. It takes tiles with any strides. A unary op wants B to be the same as A.
func (s *Set) Elementwise(op ir.Op, dtype tensor.DType) Func {
	size, key := dtype.Size(), typedOp{op, dtype}
	if dtype == tensor.Bool || size == 1 && (op == ir.And || op == ir.Or || op == ir.Xor) {
		key.dtype = tensor.Uint8
	}
	resultSize := size
	if op.Info().Compare {
		resultSize = 1
	}
	return wholeVectors(s.vectorBytes()/size, s.typed[key], s.inType(op, dtype), func(o *Operands) bool {
		return o.Dst.Col == resultSize && o.A.Col|o.B.Col == size
	})
}

func (s *Set) inType(op ir.Op, dtype tensor.DType) Func {
	switch dtype {
	case tensor.Float32:
		return preferring(s.elementwise[op], floatOp[float32](op))
	case tensor.Float64:
		return floatOp[float64](op)
	case tensor.Float16:
		return narrowOp(op, number.FromHalf, number.ToHalf)
	case tensor.BFloat16:
		return narrowOp(op, number.FromBFloat, number.ToBFloat)
	case tensor.Int8:
		return integerOp[int8](op)
	case tensor.Int16:
		return integerOp[int16](op)
	case tensor.Int32:
		return integerOp[int32](op)
	case tensor.Int64:
		return integerOp[int64](op)
	case tensor.Uint16:
		return integerOp[uint16](op)
	case tensor.Uint32:
		return integerOp[uint32](op)
	case tensor.Uint64:
		if form := op.Info().Uint; form != nil && !op.Info().Compare {
			return binary(form)
		}
		return integerOp[uint64](op)
	case tensor.Bool:
		if op == ir.Not {
			return withConstant(s.Elementwise(ir.Xor, dtype), 1)
		}
	}
	return integerOp[uint8](op)
}

// withConstant makes a unary kernel of a binary one on bytes.
func withConstant(f Func, b uint8) Func {
	return func(o *Operands) {
		o.B = Tile{P: unsafe.Pointer(&b)}
		f(o)
	}
}

// Accumulate returns the kernel of Dst += B, where B is float32 and Dst, which is also A, is float64.
func (s *Set) Accumulate() Func {
	return func(o *Operands) {
		switch {
		case s.accumulate != nil && o.Cols >= 4 && o.Dst.Col == 8 && o.B.Col == 4:
			s.accumulate(o)
		case o.Dst.Row == 0:
			for c := range o.Cols {
				total, column := *at[float64](o.Dst, c), o.B.At(0, c).Transposed()
				for r := range o.Rows {
					total += float64(*at[float32](column, r))
				}
				*at[float64](o.Dst, c) = total
			}
		default:
			for r := range o.Rows {
				dst, b := o.Dst.At(r, 0), o.B.At(r, 0)
				for c := range o.Cols {
					*at[float64](dst, c) += float64(*at[float32](b, c))
				}
			}
		}
	}
}

// preferring returns a kernel that calls vector, if there is one, wherever the strides suit it.
func preferring(vector, general Func) Func {
	if vector == nil {
		return general
	}
	return func(o *Operands) {
		if o.Cols == 1 || o.Dst.Col == 4 && o.A.Col|o.B.Col == 4 {
			vector(o)
		} else {
			general(o)
		}
	}
}

// withFarAngles completes a vector sine or cosine, which leaves the angles that it cannot reduce as they are.
func withFarAngles(vector Func, exact func(float64) float64) Func {
	return func(o *Operands) {
		vector(o)
		for r := range o.Rows {
			row := floats(o.Dst.At(r, 0).P, o.Cols)
			for c, x := range row {
				if x*x > 4 {
					row[c] = float32(exact(float64(x)))
				}
			}
		}
	}
}

// wholeVectors is preferring for a vector kernel that cannot do part of a vector. The two kernels
// must give the same bits.
func wholeVectors(width int, vector, general Func, suits func(*Operands) bool) Func {
	if vector == nil {
		return general
	}
	return func(o *Operands) {
		whole := o.Cols &^ (width - 1)
		if whole == 0 || !suits(o) {
			general(o)
			return
		}
		all := *o
		o.Cols = whole
		vector(o)
		if whole < all.Cols {
			*o = Operands{all.Dst.At(0, whole), all.A.At(0, whole), all.B.At(0, whole), all.C.At(0, whole), all.Rows, all.Cols - whole}
			general(o)
		}
		*o = all
	}
}

func at[T any](row Tile, col int) *T { return (*T)(unsafe.Add(row.P, col*row.Col)) }

func floatOp[T float32 | float64](op ir.Op) Func {
	if direct := directOp[T](op); direct != nil {
		return direct
	}
	form := op.Info().Float
	return binary(func(a, b T) T { return T(form(float64(a), float64(b))) })
}

func integerOp[T integer](op ir.Op) Func {
	if direct := directOp[T](op); direct != nil {
		return direct
	}
	if op == ir.And || op == ir.Or || op == ir.Xor {
		return func(o *Operands) {
			for r := range o.Rows {
				bitwiseRow[T](op, o.Dst.At(r, 0), o.A.At(r, 0), o.B.At(r, 0), o.Cols)
			}
		}
	}
	if op == ir.Div || op == ir.Rem {
		return func(o *Operands) {
			for r := range o.Rows {
				divideRow[T](op == ir.Rem, o.Dst.At(r, 0), o.A.At(r, 0), o.B.At(r, 0), o.Cols)
			}
		}
	}
	form := op.Info().Int
	return binary(func(a, b T) T { return T(form(int64(a), int64(b))) })
}

func narrowOp(op ir.Op, widen func(uint16) float32, round func(float32) uint16) Func {
	form := op.Info().Float
	apply := func(a, b uint16) float64 { return form(float64(widen(a)), float64(widen(b))) }
	if op.Info().Compare {
		return binary(func(a, b uint16) bool { return apply(a, b) != 0 })
	}
	return binary(func(a, b uint16) uint16 { return round(float32(apply(a, b))) })
}

// directOp returns a kernel for an op that is so cheap that a call for each element would dominate.
func directOp[T numeric](op ir.Op) Func {
	switch op {
	case ir.Add, ir.Sub, ir.Mul, ir.Max, ir.Min, ir.Equal, ir.Less, ir.LessEqual:
		return func(o *Operands) {
			for r := range o.Rows {
				directRow[T](op, o.Dst.At(r, 0), o.A.At(r, 0), o.B.At(r, 0), o.Cols)
			}
		}
	}
	return nil
}

func directRow[T numeric](op ir.Op, dst, a, b Tile, cols int) {
	switch op {
	case ir.Add:
		for c := range cols {
			*at[T](dst, c) = *at[T](a, c) + *at[T](b, c)
		}
	case ir.Sub:
		for c := range cols {
			*at[T](dst, c) = *at[T](a, c) - *at[T](b, c)
		}
	case ir.Mul:
		for c := range cols {
			*at[T](dst, c) = *at[T](a, c) * *at[T](b, c)
		}
	case ir.Max:
		for c := range cols {
			*at[T](dst, c) = max(*at[T](a, c), *at[T](b, c))
		}
	case ir.Min:
		for c := range cols {
			*at[T](dst, c) = min(*at[T](a, c), *at[T](b, c))
		}
	case ir.Equal:
		for c := range cols {
			*at[bool](dst, c) = *at[T](a, c) == *at[T](b, c)
		}
	case ir.Less:
		for c := range cols {
			*at[bool](dst, c) = *at[T](a, c) < *at[T](b, c)
		}
	case ir.LessEqual:
		for c := range cols {
			*at[bool](dst, c) = *at[T](a, c) <= *at[T](b, c)
		}
	}
}

func divideRow[T integer](remainder bool, dst, a, b Tile, cols int) {
	for c := range cols {
		switch x, y := *at[T](a, c), *at[T](b, c); {
		case y == 0:
			*at[T](dst, c) = 0
		case remainder:
			*at[T](dst, c) = x % y
		default:
			*at[T](dst, c) = x / y
		}
	}
}

func bitwiseRow[T integer](op ir.Op, dst, a, b Tile, cols int) {
	// Each op is some of the bits that both operands have, and some of those that only one has.
	var both, one T
	if op != ir.Xor {
		both = ^both
	}
	if op != ir.And {
		one = ^one
	}
	for c := range cols {
		x, y := *at[T](a, c), *at[T](b, c)
		*at[T](dst, c) = x&y&both | (x^y)&one
	}
}

func unary[S, D any](f func(S) D) Func {
	return func(o *Operands) {
		for r := range o.Rows {
			dst, a := o.Dst.At(r, 0), o.A.At(r, 0)
			for c := range o.Cols {
				*at[D](dst, c) = f(*at[S](a, c))
			}
		}
	}
}

func binary[S, D any](f func(a, b S) D) Func {
	return func(o *Operands) {
		for r := range o.Rows {
			dst, a, b := o.Dst.At(r, 0), o.A.At(r, 0), o.B.At(r, 0)
			for c := range o.Cols {
				*at[D](dst, c) = f(*at[S](a, c), *at[S](b, c))
			}
		}
	}
}
