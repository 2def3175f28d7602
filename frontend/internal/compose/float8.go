package compose

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/ir"
)

// ToFloat8 rounds a float32 to the uint8 that holds the bits of a float8.
func ToFloat8(x frontend.Value, format ir.Float8Format, saturate bool) frontend.Value {
	if format == ir.E4M3 && saturate {
		return valueOf(nodeOf(x).ToFloat8())
	}
	return valueOf(format.Encode(nodeOf(x), saturate))
}

// FromFloat8 widens such bits to float32.
func FromFloat8(x frontend.Value, format ir.Float8Format) frontend.Value {
	if format == ir.E4M3 {
		return valueOf(nodeOf(x).FromFloat8())
	}
	return valueOf(format.Decode(nodeOf(x)))
}
