package number

import "math"

// Float8 is E4M3: a sign, four bits of exponent with a bias of 7, and three of fraction. It has no infinity.
const (
	Float8NaN = 0x7f // of either sign

	greatestFloat8, leastNormalFloat8, leastFloat8 = 448, 0x1p-6, 0x1p-9
)

// ToFloat8 rounds x to the nearest float8, ties to even. Beyond the greatest it saturates.
func ToFloat8(x float32) uint8 {
	sign, size := uint8(math.Float32bits(x)>>24)&0x80, math.Float32bits(x)&^(1<<31)
	switch {
	case x != x:
		return Float8NaN
	case size < math.Float32bits(leastNormalFloat8):
		return sign | uint8(math.RoundToEven(float64(math.Float32frombits(size)/leastFloat8)))
	}
	size = min(size, math.Float32bits(greatestFloat8))
	return sign | uint8((size+0x7ffff+size>>20&1)>>20-(127-7)<<3)
}

// FromFloat8 widens a float8.
func FromFloat8(bits uint8) float32 {
	if bits&0x7f == Float8NaN {
		return float32(math.NaN())
	}
	return FromHalf(uint16(bits&0x80)<<8|uint16(bits&0x7f)<<7) * 256 // a half's bias is greater by 8
}
