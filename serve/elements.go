package serve

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/trident-compiler/trident/tensor"
)

// parseElements reads valid JSON that is a flat or nested list. It does not go through
// encoding/json, which would box each element and round integers beyond 2^53.
func parseElements(text []byte, dtype tensor.DType, shape []int) (t *tensor.Tensor, err error) {
	switch width := 8 * dtype.Size(); {
	case dtype == tensor.Bool:
		t, err = parseAs(text, shape, strconv.ParseBool)
	case dtype == tensor.Float64:
		t, err = parseAs(text, shape, func(word string) (float64, error) { return strconv.ParseFloat(word, 64) })
	case dtype.IsFloat():
		t, err = parseAs(text, shape, func(word string) (float32, error) {
			x, err := strconv.ParseFloat(word, 32)
			return float32(x), err
		})
	case dtype.IsUnsigned():
		t, err = parseAs(text, shape, func(word string) (uint64, error) { return strconv.ParseUint(word, 10, width) })
	default:
		t, err = parseAs(text, shape, func(word string) (int64, error) { return strconv.ParseInt(word, 10, width) })
	}
	if err != nil {
		return nil, err
	}
	return t.Convert(dtype)
}

func parseAs[T tensor.Element](text []byte, shape []int, parse func(string) (T, error)) (*tensor.Tensor, error) {
	// The text, and not the shape that it claims, sets how much is allocated.
	elements := make([]T, 0, bytes.Count(text, []byte(","))+1)
	for word := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '[' || r == ']' || r <= ' ' }) {
		x, err := parse(string(word))
		if err != nil {
			return nil, fmt.Errorf("element %d is %.32q, which its type cannot hold", len(elements), word)
		}
		elements = append(elements, x)
	}
	return tensor.Of(elements, shape...)
}

var errNotFinite = errors.New("it holds a NaN or an infinity, which JSON cannot\n  fix: ask for it as binary data")

// formatElements writes a flat list, with the fewest digits that read back as the same value.
func formatElements(t *tensor.Tensor) ([]byte, error) {
	switch dtype := t.DType(); {
	case dtype == tensor.Bool:
		return formatAs(t, tensor.Bool, func(text []byte, b bool) ([]byte, bool) { return strconv.AppendBool(text, b), true })
	case dtype == tensor.Float64:
		return formatAs(t, tensor.Float64, func(text []byte, x float64) ([]byte, bool) { return appendFloat(text, x, 64) })
	case dtype.IsFloat():
		return formatAs(t, tensor.Float32, func(text []byte, x float32) ([]byte, bool) { return appendFloat(text, float64(x), 32) })
	case dtype.IsUnsigned():
		return formatAs(t, tensor.Uint64, func(text []byte, n uint64) ([]byte, bool) { return strconv.AppendUint(text, n, 10), true })
	}
	return formatAs(t, tensor.Int64, func(text []byte, n int64) ([]byte, bool) { return strconv.AppendInt(text, n, 10), true })
}

func appendFloat(text []byte, x float64, width int) ([]byte, bool) {
	return strconv.AppendFloat(text, x, 'g', -1, width), !math.IsNaN(x) && !math.IsInf(x, 0)
}

func formatAs[T tensor.Element](t *tensor.Tensor, dtype tensor.DType, format func([]byte, T) (text []byte, finite bool)) ([]byte, error) {
	converted, err := t.Convert(dtype)
	if err != nil {
		return nil, err
	}
	elements, err := tensor.Data[T](converted)
	text := append(make([]byte, 0, 2+8*len(elements)), '[')
	for i, x := range elements {
		if i > 0 {
			text = append(text, ',')
		}
		var finite bool
		if text, finite = format(text, x); !finite {
			return nil, errNotFinite
		}
	}
	return append(text, ']'), err
}
