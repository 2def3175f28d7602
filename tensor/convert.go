package tensor

import "github.com/trident-compiler/trident/internal/number"

// Convert returns the elements of a host tensor in another type, or t itself if it has that type.
// Floats round to nearest even. A float becomes an integer by dropping its fraction, and NaN
// becomes 0. An integer that does not fit wraps around. Anything but zero is true.
func (t *Tensor) Convert(dtype DType) (*Tensor, error) {
	if err := t.checkHost(); err != nil || t.dtype == dtype {
		return t, err
	}
	out, err := New(dtype, t.shape...)
	if err != nil {
		return nil, err
	}
	for i := range t.count {
		switch {
		case t.dtype.IsFloat():
			out.setFloat(i, t.floatAt(i))
		case t.dtype == Uint64 && dtype == Float32:
			view[float32](out)[i] = float32(view[uint64](t)[i])
		case t.dtype == Uint64 && dtype.IsFloat():
			out.setFloat(i, float64(view[uint64](t)[i]))
		default:
			out.setInt(i, t.intAt(i))
		}
	}
	return out, nil
}

func (t *Tensor) floatAt(i int) float64 {
	switch t.dtype {
	case Float32:
		return float64(view[float32](t)[i])
	case Float16:
		return float64(number.FromHalf(view[uint16](t)[i]))
	case BFloat16:
		return float64(number.FromBFloat(view[uint16](t)[i]))
	}
	return view[float64](t)[i]
}

func (t *Tensor) intAt(i int) int64 {
	switch t.dtype {
	case Int8:
		return int64(view[int8](t)[i])
	case Int16:
		return int64(view[int16](t)[i])
	case Int32:
		return int64(view[int32](t)[i])
	case Uint8:
		return int64(t.host[i])
	case Uint16:
		return int64(view[uint16](t)[i])
	case Uint32:
		return int64(view[uint32](t)[i])
	case Bool:
		return number.Truth(t.host[i] != 0)
	}
	return view[int64](t)[i]
}

func (t *Tensor) setFloat(i int, x float64) {
	switch t.dtype {
	case Float32:
		view[float32](t)[i] = float32(x)
	case Float64:
		view[float64](t)[i] = x
	case Float16:
		view[uint16](t)[i] = number.ToHalf(float32(x))
	case BFloat16:
		view[uint16](t)[i] = number.ToBFloat(float32(x))
	case Bool:
		t.setInt(i, number.Truth(x != 0))
	case Uint64:
		view[uint64](t)[i] = number.ToUint64(x)
	default:
		t.setInt(i, number.ToInt64(x))
	}
}

func (t *Tensor) setInt(i int, n int64) {
	switch t.dtype {
	case Int8, Uint8:
		t.host[i] = byte(n)
	case Int16, Uint16:
		view[uint16](t)[i] = uint16(n)
	case Int32, Uint32:
		view[uint32](t)[i] = uint32(n)
	case Int64, Uint64:
		view[int64](t)[i] = n
	case Bool:
		t.host[i] = byte(number.Truth(n != 0))
	case Float32:
		view[float32](t)[i] = float32(n)
	default:
		t.setFloat(i, float64(n))
	}
}
