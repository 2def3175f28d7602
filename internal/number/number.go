// Package number defines the conversions between element types that Go lacks or leaves to the
// platform. Every back end must give the same results.
package number

import (
	"math"

	"github.com/x448/float16"
)

// ToHalf rounds x to the nearest float16.
func ToHalf(x float32) uint16 { return float16.Fromfloat32(x).Bits() }

// FromHalf widens a float16.
func FromHalf(bits uint16) float32 { return float16.Frombits(bits).Float32() }

// ToBFloat rounds x to the nearest bfloat16.
func ToBFloat(x float32) uint16 {
	if x != x {
		return 0x7fff
	}
	bits := math.Float32bits(x)
	return uint16((bits + 0x7fff + (bits>>16)&1) >> 16)
}

// FromBFloat widens a bfloat16.
func FromBFloat(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }

// ToInt64 drops x's fraction and saturates. NaN gives 0.
func ToInt64(x float64) int64 {
	switch {
	case x != x:
		return 0
	case x >= 1<<63:
		return math.MaxInt64
	case x <= -(1 << 63):
		return math.MinInt64
	}
	return int64(x)
}

// ToUint64 is ToInt64 with the upper half of the unsigned range. A negative x wraps around.
func ToUint64(x float64) uint64 {
	switch {
	case x >= 1<<64:
		return math.MaxUint64
	case x >= 1<<63:
		return uint64(x)
	}
	return uint64(ToInt64(x))
}

// Truth returns 1 for true and 0 for false.
func Truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// RootsOfUnity returns exp(-2πik/n) for each k below n, as real and imaginary parts in turn.
func RootsOfUnity[T float32 | float64](n int) []T {
	roots := make([]T, 0, 2*n)
	for k := range n {
		sin, cos := math.Sincos(-2 * math.Pi * float64(k) / float64(n))
		roots = append(roots, T(cos), T(sin))
	}
	return roots
}
