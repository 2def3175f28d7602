package reference

import (
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/tensor"
)

func toFloat8(x *tensor.Tensor) *tensor.Tensor   { return converted(x, number.ToFloat8) }
func fromFloat8(x *tensor.Tensor) *tensor.Tensor { return converted(x, number.FromFloat8) }

func converted[From, To tensor.Element](x *tensor.Tensor, convert func(From) To) *tensor.Tensor {
	out := make([]To, x.Len())
	for i, v := range must(tensor.Data[From](x)) {
		out[i] = convert(v)
	}
	return must(tensor.Of(out, x.Shape()...))
}
