package serve

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/trident-compiler/trident/internal/host/hostmemory"
	"github.com/trident-compiler/trident/tensor"
)

// parseElements reads valid JSON that is a flat or nested list. It does not go through
// encoding/json, which would box each element and round integers beyond 2^53.
func parseElements(text []byte, dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	if err := checkNesting(text, shape); err != nil { // so the shape allocates no more than the text bears out
		return nil, err
	}
	if dtype.IsFloat() && dtype.Size() == 2 {
		return parseNarrow(text, dtype, shape)
	}
	t, err := tensor.New(dtype, shape...)
	if err != nil {
		return nil, err
	}
	data, size, count := t.Bytes(), dtype.Size(), 0
	for word := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '[' || r == ']' || r <= ' ' }) {
		bits, err := parseBits(string(word), dtype)
		if err != nil || count == t.Len() {
			return nil, fmt.Errorf("element %d is %.32q, which its type cannot hold", count, word)
		}
		putBits(data[count*size:][:size], bits)
		count++
	}
	return t, nil
}

func putBits(element []byte, bits uint64) {
	var whole [8]byte
	binary.LittleEndian.PutUint64(whole[:], bits)
	copy(element, whole[:])
}

func parseBits(word string, dtype tensor.DType) (uint64, error) {
	switch width := 8 * dtype.Size(); {
	case dtype == tensor.Bool:
		if truth, err := strconv.ParseBool(word); !truth {
			return 0, err
		}
		return 1, nil
	case dtype == tensor.Float64:
		x, err := strconv.ParseFloat(word, width)
		return math.Float64bits(x), err
	case dtype == tensor.Float32:
		x, err := strconv.ParseFloat(word, width)
		return uint64(math.Float32bits(float32(x))), err
	case dtype.IsUnsigned():
		return strconv.ParseUint(word, 10, width)
	default:
		n, err := strconv.ParseInt(word, 10, width)
		return uint64(n), err
	}
}

// parseNarrow reads 16-bit floats, and refuses one that would round to an infinity.
func parseNarrow(text []byte, dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	wide, err := parseElements(text, tensor.Float32, shape)
	if err != nil {
		return nil, err
	}
	overflow := map[tensor.DType]float64{tensor.Float16: 0x1.ffep15, tensor.BFloat16: 0x1.ffp127}[dtype]
	elements, _ := tensor.Data[float32](wide) // it is of that type
	if i := slices.IndexFunc(elements, func(x float32) bool { return math.Abs(float64(x)) >= overflow }); i >= 0 {
		return nil, fmt.Errorf("element %d is %v, which its type cannot hold", i, elements[i])
	}
	return wide.Convert(dtype)
}

// checkNesting holds a list to a shape: it has a level for each of some leading axes, and its
// innermost lists hold the other axes flat.
func checkNesting(text []byte, shape []int) error {
	if text[0] != '[' { // a lone value
		text = slices.Concat([]byte("["), text[:1], []byte("]"))
	}
	levels := bytes.Count(text[:len(text)-len(bytes.TrimLeft(text, "[ \t\r\n"))], []byte("["))
	if levels > max(len(shape), 1) {
		return fmt.Errorf("its shape is %v, but the data has %d levels", shape, levels)
	}
	want := append(slices.Clone(shape[:levels-1]), lengthOf(shape[levels-1:]))
	counts, depth, startsItem := make([]int, levels), 0, false
	for _, c := range text {
		if c <= ' ' {
			continue
		}
		if startsItem && c != ']' {
			if counts[depth-1]++; (c == '[') != (depth < levels) {
				return fmt.Errorf("its shape is %v, but the data has lists beside elements", shape)
			}
			if c == '"' || c == '{' {
				return fmt.Errorf("element %d of a list is not a number or a bool", counts[depth-1]-1)
			}
		}
		switch startsItem = c == '[' || c == ','; c {
		case '[':
			counts[depth] = 0
			depth++
		case ']':
			if depth--; counts[depth] != want[depth] {
				return fmt.Errorf("its shape is %v, but the data has a list of %d where that needs %d", shape, counts[depth], want[depth])
			}
		}
	}
	return nil
}

var errNotFinite = errors.New("it holds a NaN or an infinity, which JSON cannot\n  fix: ask for it as binary data")

// longestText bounds the bytes of one element in JSON, with its comma.
func longestText(dtype tensor.DType) int {
	if dtype.IsFloat() && dtype != tensor.Float64 {
		return 16
	}
	return 3*dtype.Size() + 3
}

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

// formatAs converts a piece at a time, so that the text is all that it holds.
func formatAs[T tensor.Element](t *tensor.Tensor, dtype tensor.DType, format func([]byte, T) (text []byte, finite bool)) ([]byte, error) {
	const pieceLength = 1 << 12
	size, most := t.DType().Size(), 2+t.Len()*longestText(t.DType())
	if err := hostmemory.Check(int64(most)); err != nil {
		return nil, err
	}
	text := append(make([]byte, 0, most), '[')
	for data := range slices.Chunk(t.Bytes(), pieceLength*size) {
		piece, err := tensor.FromBytes(t.DType(), data, len(data)/size)
		if err == nil {
			piece, err = piece.Convert(dtype)
		}
		if err != nil {
			return nil, err
		}
		elements, _ := tensor.Data[T](piece) // it is of that type
		for _, x := range elements {
			var finite bool
			if text, finite = format(text, x); !finite {
				return nil, errNotFinite
			}
			text = append(text, ',')
		}
	}
	return append(bytes.TrimSuffix(text, []byte(",")), ']'), nil
}
