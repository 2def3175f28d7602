package tensor_test

import (
	"io"
	"math"
	"testing"

	"github.com/trident-compiler/trident/diag"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/tensor"
)

func TestATensorThatNoMachineHoldsIsAnError(t *testing.T) {
	for _, shape := range [][]int{{1 << 20, 1 << 19}, {1 << 32, 1 << 32}, {math.MaxInt, math.MaxInt, 2}} {
		kit.Refused[*diag.MemoryError](t, kit.Err(tensor.New(tensor.Float64, shape...)), "out of memory")
	}
}

func TestDataMustSuitItsTypeAndShape(t *testing.T) {
	x := kit.Vector[float32](t, 1, 2)
	for phrase, err := range map[string]error{
		"negative size":            kit.Err(tensor.New(tensor.Float32, -1, -1)),
		"not an element type":      kit.Err(tensor.New(0, 1)),
		"needs 3 elements":         kit.Err(tensor.Of([]int8{1, 2}, 3)),
		"holds float32, not int32": kit.Err(tensor.Data[int32](x)),
		"cannot reshape":           kit.Err(x.Reshape(3)),
	} {
		kit.Refused[error](t, err, phrase)
	}
}

func TestOfAndReshapeShareMemoryAndCloneDoesNot(t *testing.T) {
	data := []int32{1, 2}
	x := kit.Must(tensor.Of(data, 1, 2))(t)
	shared, copied := kit.Must(x.Reshape(2))(t), kit.Must(kit.Must(x.Clone())(t).Reshape(2))(t)
	data[0] = 7
	kit.Same(t, []*tensor.Tensor{shared, copied}, kit.Vector[int32](t, 7, 2), kit.Vector[int32](t, 1, 2))
}

func TestConvertRoundsAsDocumented(t *testing.T) {
	via := func(x *tensor.Tensor, dtypes ...tensor.DType) []*tensor.Tensor {
		for _, dtype := range dtypes {
			x = kit.Must(x.Convert(dtype))(t)
		}
		return []*tensor.Tensor{x}
	}
	kit.Same(t, via(kit.Vector(t, -1.9, 2.9, math.NaN()), tensor.Int32), kit.Vector[int32](t, -1, 2, 0))
	kit.Same(t, via(kit.Vector[int32](t, 257, -1), tensor.Uint8), kit.Vector[uint8](t, 1, 255))
	kit.Same(t, via(kit.Vector[float32](t, 2049, 2051), tensor.Float16, tensor.Float32), kit.Vector[float32](t, 2048, 2052))
	kit.Same(t, via(kit.Vector[float32](t, 257, 259), tensor.BFloat16, tensor.Float32), kit.Vector[float32](t, 256, 260))
	kit.Same(t, via(kit.Vector(t, 0, 0.5), tensor.Bool), kit.Vector(t, false, true))
}

func TestANilOrZeroTensorIsAnError(t *testing.T) {
	for _, x := range []*tensor.Tensor{nil, {}} {
		for i, err := range []error{kit.Err(x.Host()), kit.Err(x.Clone()), kit.Err(x.Reshape()), kit.Err(x.Convert(tensor.Bool)),
			kit.Err(tensor.Data[bool](x)), tensor.WriteNPY(io.Discard, x)} {
			if err == nil {
				t.Errorf("use %d of %v is no error", i, x)
			}
		}
		if x.Len()+x.Rank()+len(x.Shape())+len(x.Bytes()) > 0 || x.Size(0) != -1 || x.Device() != nil || x.Close() != nil {
			t.Errorf("%v is not empty", x)
		}
	}
}
