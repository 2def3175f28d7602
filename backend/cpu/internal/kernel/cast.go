package kernel

import (
	"math"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/tensor"
)

// Cast returns the kernel that converts A as tensor.Convert does.
func (s *Set) Cast(from, to tensor.DType) Func {
	switch {
	case from == to:
		return s.Move(from.Size())
	case from.IsFloat() && to.IsInteger():
		return cast(from, to)
	case from == tensor.Bool && to != tensor.Uint8:
		from = tensor.Uint8
	}
	convert, fill := s.converting(s.casts[[2]tensor.DType{from, to}], from, to, cast(from, to)), s.Move(to.Size())
	return func(o *Operands) {
		if o.A == Zeros() { // as in padding
			fill(o)
		} else {
			convert(o)
		}
	}
}

// NearestBFloat returns the kernel that casts float32 to bfloat16 and back.
func (s *Set) NearestBFloat() Func {
	return preferring(s.nearestBFloat, unary(func(x float32) float32 { return number.FromBFloat(number.ToBFloat(x)) }))
}

// Saturate returns the kernel of the op of that name, from float32.
func (s *Set) Saturate(to tensor.DType) Func {
	return s.converting(s.casts[[2]tensor.DType{tensor.Float32, to}], tensor.Float32, to, unary(saturating(to)))
}

func saturating(to tensor.DType) func(float32) uint8 {
	least, most := ir.ByteRange(to)
	return func(x float32) uint8 {
		if x != x {
			return 0
		}
		return uint8(int(math.RoundToEven(min(max(float64(x), least), most))))
	}
}

// Quantize returns the kernel of Saturate(Round(A / B) + C), where B and C are the same throughout,
// or nil if the set does those ops faster one by one.
func (s *Set) Quantize(to tensor.DType) Func {
	if s.quantize[to] == nil {
		return nil
	}
	saturate := saturating(to)
	return s.converting(s.quantize[to], tensor.Float32, to, onGrid(func(x, scale, zero float32) uint8 {
		return saturate(float32(math.RoundToEven(float64(x/scale))) + zero)
	}))
}

// Dequantize is like Quantize, for (Cast(A) - C) * B.
func (s *Set) Dequantize(from tensor.DType) Func {
	general := onGrid(func(x uint8, scale, zero float32) float32 { return (float32(x) - zero) * scale })
	switch {
	case s.dequantize[from] == nil:
		return nil
	case from == tensor.Int8:
		general = onGrid(func(x int8, scale, zero float32) float32 { return (float32(x) - zero) * scale })
	}
	return s.converting(s.dequantize[from], from, tensor.Float32, general)
}

func onGrid[S, D any](f func(x S, scale, zero float32) D) Func {
	return func(o *Operands) {
		scale, zero := *(*float32)(o.B.P), *(*float32)(o.C.P)
		for r := range o.Rows {
			dst, a := o.Dst.At(r, 0), o.A.At(r, 0)
			for c := range o.Cols {
				*at[D](dst, c) = f(*at[S](a, c), scale, zero)
			}
		}
	}
}

// Stage returns the kernel that turns elements into those of the A of a Product, and what it adds
// to each integer on the way: a format may hold bytes of only one kind.
func (s *Set) Stage(from tensor.DType, format Format) (f Func, added int32) {
	switch {
	case !format.IsInteger():
		return s.Cast(from, tensor.Float32), 0
	case format.Depth() == 2:
		return s.Cast(from, tensor.Int16), 0
	case (format != SignedQuads) == (from == tensor.Uint8):
		return s.Move(1), 0
	}
	if added = -128; format != SignedQuads {
		added = 128
	}
	return withConstant(s.Elementwise(ir.Xor, tensor.Uint8), 128), added
}

// converting prefers a vector cast, whose last vector may overlap the one before.
func (s *Set) converting(vector Func, from, to tensor.DType, general Func) Func {
	fromSize, toSize := from.Size(), to.Size()
	if vector == nil {
		return general
	}
	width := s.vectorBytes() / max(fromSize, toSize)
	return func(o *Operands) {
		if o.Cols < width || o.Dst.Col != toSize || o.A.Col != fromSize {
			general(o)
			return
		}
		vector(o)
		if dst, a, cols := o.Dst, o.A, o.Cols; cols&(width-1) != 0 {
			o.Dst, o.A, o.Cols = dst.At(0, cols-width), a.At(0, cols-width), width
			vector(o)
			o.Dst, o.A, o.Cols = dst, a, cols
		}
	}
}

func (s *Set) vectorBytes() int { return 4 * s.Lanes }

func cast(from, to tensor.DType) Func {
	switch from {
	case tensor.Float32:
		return castFloat(to, castWide[float32](to), func(x float32) float64 { return float64(x) })
	case tensor.Float64:
		return castFloat(to, castWide[float64](to), func(x float64) float64 { return x })
	case tensor.Float16:
		return castFloat(to, nil, func(x uint16) float64 { return float64(number.FromHalf(x)) })
	case tensor.BFloat16:
		return castFloat(to, nil, func(x uint16) float64 { return float64(number.FromBFloat(x)) })
	case tensor.Int8:
		return castNumber[int8](to)
	case tensor.Int16:
		return castNumber[int16](to)
	case tensor.Int32:
		return castNumber[int32](to)
	case tensor.Int64:
		return castNumber[int64](to)
	case tensor.Uint16:
		return castNumber[uint16](to)
	case tensor.Uint32:
		return castNumber[uint32](to)
	case tensor.Uint64:
		return castNumber[uint64](to)
	}
	return castNumber[uint8](to)
}

// castFloat converts from a float type. It uses native, if there is one.
func castFloat[S any](to tensor.DType, native Func, widen func(S) float64) Func {
	switch {
	case native != nil:
		return native
	case to == tensor.Float32:
		return unary(func(x S) float32 { return float32(widen(x)) })
	case to == tensor.Float64:
		return unary(widen)
	case to == tensor.Float16:
		return unary(func(x S) uint16 { return number.ToHalf(float32(widen(x))) })
	case to == tensor.BFloat16:
		return unary(func(x S) uint16 { return number.ToBFloat(float32(widen(x))) })
	case to == tensor.Bool:
		return unary(func(x S) bool { return widen(x) != 0 })
	case to == tensor.Uint64:
		return unary(func(x S) uint64 { return number.ToUint64(widen(x)) })
	case to.Size() == 1:
		return unary(func(x S) int8 { return int8(number.ToInt64(widen(x))) })
	case to.Size() == 2:
		return unary(func(x S) int16 { return int16(number.ToInt64(widen(x))) })
	case to.Size() == 4:
		return unary(func(x S) int32 { return int32(number.ToInt64(widen(x))) })
	}
	return unary(func(x S) int64 { return number.ToInt64(widen(x)) })
}

func castNumber[S numeric](to tensor.DType) Func {
	switch {
	case to == tensor.Float32:
		return convert[S, float32]
	case to == tensor.Float64:
		return convert[S, float64]
	case to == tensor.Float16:
		return unary(func(x S) uint16 { return number.ToHalf(float32(float64(x))) })
	case to == tensor.BFloat16:
		return unary(func(x S) uint16 { return number.ToBFloat(float32(float64(x))) })
	case to == tensor.Bool:
		return unary(func(x S) bool { return x != 0 })
	case to.Size() == 1:
		return convert[S, int8]
	case to.Size() == 2:
		return convert[S, int16]
	case to.Size() == 4:
		return convert[S, int32]
	}
	return convert[S, int64]
}

func convert[S, D numeric](o *Operands) {
	for r := range o.Rows {
		dst, a := o.Dst.At(r, 0), o.A.At(r, 0)
		for c := range o.Cols {
			*at[D](dst, c) = D(*at[S](a, c))
		}
	}
}

// castWide converts from a float type that Go has, or returns nil.
func castWide[S float32 | float64](to tensor.DType) Func {
	switch {
	case !to.IsInteger():
		return castNumber[S](to)
	case to == tensor.Uint64:
		return nil
	}
	return map[int]Func{1: truncate[S, int8], 2: truncate[S, int16], 4: truncate[S, int32], 8: truncate[S, int64]}[to.Size()]
}

// truncate looks at the range first, since Go leaves what lies beyond it to the platform.
func truncate[S float32 | float64, D integer](o *Operands) {
	for r := range o.Rows {
		dst, a := o.Dst.At(r, 0), o.A.At(r, 0)
		for c := range o.Cols {
			if x := *at[S](a, c); -1<<62 < x && x < 1<<62 {
				*at[D](dst, c) = D(int64(x))
			} else {
				*at[D](dst, c) = D(number.ToInt64(float64(x)))
			}
		}
	}
}
