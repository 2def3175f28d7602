package number

import (
	"math"
	"testing"
)

func TestFloat8RoundsToTheNearestAndTiesToEven(t *testing.T) {
	for bits, want := range map[uint8]float32{0x01: 0x1p-9, 0x08: 0x1p-6, 0x38: 1, 0xbd: -1.625, 0x7e: 448} {
		if got := FromFloat8(bits); got != want {
			t.Errorf("%#x is %v, want %v", bits, got, want)
		}
	}
	for low := range uint8(0x7e) {
		x, y := FromFloat8(low), FromFloat8(low+1)
		tie := (x + y) / 2
		for v, want := range map[float32]uint8{x: low, math.Nextafter32(tie, x): low, tie: low + low%2, math.Nextafter32(tie, y): low + 1} {
			if got, negated := ToFloat8(v), ToFloat8(-v); got != want || negated != want|0x80 {
				t.Errorf("±%v give %#x and %#x, want %#x", v, got, negated, want)
			}
		}
	}
	if nan := FromFloat8(ToFloat8(float32(math.NaN()))); nan == nan || ToFloat8(465) != 0x7e || ToFloat8(float32(math.Inf(-1))) != 0xfe {
		t.Error("NaN is lost, or a value beyond the range does not saturate")
	}
}
