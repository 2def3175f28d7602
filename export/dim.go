package export

import (
	"fmt"

	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/sym"
)

// A Dim says what sizes an axis may have. The zero Dim is [Static].
type Dim struct {
	mode          capture.Mode
	name          string
	min, max      int // of the named root
	scale, offset int
}

// NewDim returns a size from least to most, both included. Dims with one name are one size.
// With an empty name, the axis keeps the name that the model gives it.
func NewDim(name string, least, most int) Dim {
	return Dim{mode: capture.Ranged, name: name, min: least, max: most, scale: 1}
}

// Static returns the Dim of an axis that keeps the size that it has in the example.
func Static() Dim { return Dim{} }

// Dynamic returns the Dim of an axis that takes every size that the model allows.
// It is an error if the model allows only one.
func Dynamic() Dim { return Dim{mode: capture.Dynamic, min: 1, max: sym.Unbounded, scale: 1} }

// Auto is like [Dynamic], except that the axis may turn out to be static.
func Auto() Dim { return Dim{mode: capture.Auto, min: 1, max: sym.Unbounded, scale: 1} }

// Mul returns the derived size factor*d, for a positive factor. d itself need not be the size of any axis.
func (d Dim) Mul(factor int) Dim {
	d.scale, d.offset = d.scale*factor, d.offset*factor
	return d
}

// Add returns the derived size d + n.
func (d Dim) Add(n int) Dim {
	d.offset += n
	return d
}

// String returns d's form, such as "24*clips".
func (d Dim) String() string {
	if d.mode != capture.Ranged {
		return map[capture.Mode]string{capture.Unstated: "Static", capture.Dynamic: "Dynamic", capture.Auto: "Auto"}[d.mode]
	}
	return sym.Var(sym.Symbol{Name: d.name}).Mul(sym.Int(d.scale)).Add(sym.Int(d.offset)).String()
}

// request returns what d asks of an axis whose example has a size, or -1 if there is no example.
func (d Dim) request(example int) (capture.Axis, error) {
	switch {
	case d.mode == capture.Unstated && example < 0:
		return capture.Axis{}, nil
	case d.mode == capture.Unstated:
		return capture.Axis{Mode: capture.Ranged, Min: example, Opt: example, Max: example}, nil
	case d.scale < 1 || d.scale > 1<<20 || d.mode != capture.Ranged && (d.scale != 1 || d.offset != 0):
		return capture.Axis{}, fmt.Errorf("has the Dim %v: only one from NewDim can be derived from, and by a positive factor", d)
	case d.min > d.max:
		return capture.Axis{}, fmt.Errorf("has the Dim %v, whose min %d is above its max %d", d, d.min, d.max)
	}
	size := func(root int) int { return min(d.scale*min(root, sym.Unbounded)+d.offset, sym.Unbounded) }
	axis := capture.Axis{Mode: d.mode, Min: size(d.min), Opt: example, Max: size(d.max), Name: d.name, Scale: d.scale, Offset: d.offset}
	switch {
	case example < 0:
		axis.Opt = axis.Min
	case d.mode != capture.Ranged:
		axis.Min = min(axis.Min, example)
	case example < axis.Min || example > axis.Max || (example-d.offset)%d.scale != 0:
		return axis, fmt.Errorf("is %d in the example, which %v does not give for %s in %d..%d", example, d, d.name, d.min, d.max)
	}
	return axis, nil
}
