package quantize

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
	"github.com/trident-compiler/trident/tensor"
)

// A Range is what calibration saw of one layer's input.
type Range struct {
	Min float32 `json:"min"`
	Max float32 `json:"max"`
	// Loss estimates the relative error of the layer's result, if it alone is in int8.
	Loss float64 `json:"loss"`
	// Centres, if not empty, is the mean of each of a matmul's input channels, in bfloat16. Fp8 takes them off before it rounds.
	Centres []byte `json:"centres,omitempty"`
	// Weights holds digests of the weights that the range was found with. Version 1 has none.
	Weights Digests `json:"weights,omitempty"`
}

// UnmarshalJSON refuses an end that is null or missing, which would be taken for 0.
func (r *Range) UnmarshalJSON(data []byte) error {
	var ends struct{ Min, Max *float32 }
	if err := json.Unmarshal(data, &ends); err == nil && (ends.Min == nil || ends.Max == nil) {
		return fmt.Errorf("a layer's min or max is null or missing, in %.100q", bytes.Join(bytes.Fields(data), nil))
	}
	type plain Range
	return json.Unmarshal(data, (*plain)(r))
}

// Assumed stands in for a layer's range where only timing matters.
var Assumed = Range{Min: -8, Max: 8}

// Grid returns the type and the step that cover the range. Zero is always on the grid, and values
// that are never negative get the sign's bit too.
func (r Range) Grid() (tensor.DType, float32) {
	if r.Min >= 0 {
		return tensor.Uint8, max(r.Max/255, leastStep)
	}
	return tensor.Int8, max(-r.Min/127, r.Max/127, leastStep)
}

// A Table holds the ranges by layer name.
type Table map[string]Range

const (
	format       = "Trident calibration cache"
	version      = 2
	maxFileBytes = 64 << 20
)

type file struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Layers  Table  `json:"layers"`
}

// Encode returns the contents of a cache file.
func (t Table) Encode() ([]byte, error) {
	text, err := json.MarshalIndent(file{format, version, t}, "", "\t")
	return append(text, '\n'), err
}

// Save replaces a file, whole or not at all.
func (t Table) Save(path string) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		text, err := t.Encode()
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	})
}

// Decode reads what Encode wrote.
func Decode(saved []byte) (Table, error) {
	var f file
	decoded, err := text.Decode(saved)
	switch err = cmp.Or(err, json.Unmarshal(decoded, &f)); {
	case bytes.HasPrefix(decoded, []byte("TRT-")):
		return nil, errors.New("it is TensorRT's calibration cache, whose ranges Trident cannot match to layers")
	case err != nil:
		return nil, fmt.Errorf("it is not a calibration cache: %w", err)
	case f.Format != format || f.Version < 1 || f.Layers == nil:
		return nil, errors.New("it is not a calibration cache")
	case f.Version > version:
		return nil, fmt.Errorf("it has version %d, from a later Trident; this one reads up to %d", f.Version, version)
	}
	for name, r := range f.Layers {
		if r.Min > r.Max || math.Signbit(r.Loss) {
			return nil, fmt.Errorf("layer %q has min %v, max %v and loss %v", name, r.Min, r.Max, r.Loss)
		}
		if len(r.Centres)%2 != 0 || !(r.Float8Step() < math.MaxFloat32) {
			return nil, fmt.Errorf("the centres of layer %q are not finite numbers", name)
		}
	}
	return f.Layers, nil
}

// HowToCalibrate is the fix for a cache that is missing or of no use.
const HowToCalibrate = "write one with \"trident calibrate MODEL --samples=DIR -o FILE\", or with Engine.Calibrate"

// Load reads a cache file.
func Load(path string) (table Table, err error) {
	f, err := os.Open(path)
	if err == nil {
		defer func() { _ = f.Close() }() // it was only read
		var text []byte
		if text, err = io.ReadAll(io.LimitReader(f, maxFileBytes)); err == nil {
			table, err = Decode(text)
		}
	}
	if err == nil {
		return table, nil
	}
	problem := err.Error()
	if errors.Is(err, fs.ErrNotExist) {
		problem = "there is no such calibration cache"
	}
	return nil, &diag.FileError{Path: path, Problem: problem, Fix: HowToCalibrate, Err: err}
}
