package trtexec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
	"github.com/trident-compiler/trident/tensor"
)

// ReadInput reads a .npy file, or else the raw row-major bytes of a tensor of the given type and shape.
func ReadInput(path string, dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	data, err := store.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte("\x93NUMPY")) {
		t, err := tensor.ReadNPY(bytes.NewReader(data))
		if err != nil {
			return nil, &diag.FileError{Path: path, Problem: err.Error(), Err: err}
		}
		return t, nil
	}
	t, err := tensor.New(dtype, shape...)
	if err != nil {
		return nil, err
	}
	if len(data) != len(t.Bytes()) {
		return nil, &diag.FileError{Path: path, Problem: fmt.Sprintf("it has %d bytes, but %v takes %d", len(data), t, len(t.Bytes())),
			Fix: "give the file's shape in --shapes, or save it as .npy"}
	}
	copy(t.Bytes(), data)
	return t, nil
}

// writeJSON does nothing if there is no path.
func writeJSON(path string, value func() (any, error)) error {
	if path == "" {
		return nil
	}
	v, err := value()
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(v) })
}

func dimensions(t *tensor.Tensor) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(t.Shape()), "[]"), " ", "x")
}

// writeValues writes each element with the fewest digits that give it back, a piece of the tensor at a time.
func writeValues(w io.Writer, t *tensor.Tensor, separator string, respell *strings.Replacer) error {
	const pieceLength = 1 << 12
	before := ""
	for data := range slices.Chunk(t.Bytes(), pieceLength*t.DType().Size()) {
		piece, err := tensor.FromBytes(t.DType(), data, len(data)/t.DType().Size())
		if err != nil {
			return err
		}
		values, err := valuesOf(piece)
		if err == nil {
			_, err = respell.WriteString(w, before+strings.Join(values, separator))
		}
		if before = separator; err != nil {
			return err
		}
	}
	return nil
}

func valuesOf(t *tensor.Tensor) ([]string, error) {
	switch d := t.DType(); {
	case d == tensor.Float64:
		return formatAll(t, d, func(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) })
	case d.IsFloat():
		return formatAll(t, tensor.Float32, func(x float32) string { return strconv.FormatFloat(float64(x), 'g', -1, 32) })
	case d.IsUnsigned():
		return formatAll(t, tensor.Uint64, func(x uint64) string { return strconv.FormatUint(x, 10) })
	}
	return formatAll(t, tensor.Int64, func(x int64) string { return strconv.FormatInt(x, 10) })
}

func formatAll[T tensor.Element](t *tensor.Tensor, as tensor.DType, format func(T) string) ([]string, error) {
	converted, err := t.Convert(as)
	if err != nil {
		return nil, err
	}
	values, err := tensor.Data[T](converted)
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = format(value)
	}
	return texts, err
}

// finite keeps a file valid JSON. Its readers take a number too large for a float64 as infinity.
var finite = strings.NewReplacer("NaN", "null", "+Inf", "1e999", "-Inf", "-1e999")

// writeList writes a JSON list an entry at a time, unless there is no path. Any failure to write
// comes again at the end, so an entry need not report one.
func writeList(path string, length int, entry func(w io.Writer, i int) error) error {
	if path == "" {
		return nil
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, "[")
		for i := 0; err == nil && i < length; i++ {
			if i > 0 {
				_, _ = io.WriteString(w, ",")
			}
			err = entry(w, i)
		}
		if err == nil {
			_, err = io.WriteString(w, "]\n")
		}
		return err
	})
}

// WriteOutputs writes the file of --exportOutput.
func WriteOutputs(path string, ports []engine.Port, outputs []*tensor.Tensor) error {
	return writeList(path, len(outputs), func(w io.Writer, i int) error {
		name, _ := json.Marshal(ports[i].Name) // a string always can be
		_, _ = fmt.Fprintf(w, `{"name":%s,"dimensions":%q,"values":[`, name, dimensions(outputs[i]))
		err := writeValues(w, outputs[i], ",", finite)
		_, _ = io.WriteString(w, "]}")
		return err
	})
}

// WriteTimes writes the file of --exportTimes.
func WriteTimes(path string, calls []Call) error {
	return writeList(path, len(calls), func(w io.Writer, i int) error {
		c, ms := calls[i], func(d time.Duration) string { return strconv.FormatFloat(milliseconds(d), 'f', -1, 64) }
		_, err := fmt.Fprintf(w, `{"startH2dMs":%s,"endH2dMs":%s,"startEnqMs":%[2]s,"startComputeMs":%[2]s,"endEnqMs":%s,"endComputeMs":%[3]s,"startD2hMs":%[3]s,`+
			`"endD2hMs":%s,"h2dMs":%s,"computeMs":%s,"d2hMs":%s,"latencyMs":%s}`,
			ms(c.Start), ms(c.Uploaded), ms(c.Computed), ms(c.End), ms(c.upload()), ms(c.compute()), ms(c.download()), ms(c.latency()))
		return err
	})
}

type profileRow struct {
	Name       string  `json:"name"`
	Time       float64 `json:"timeMs"`
	Average    float64 `json:"averageMs"`
	Median     float64 `json:"medianMs"`
	Percentage float64 `json:"percentage"`
}

func profileRows(layers []LayerTime) []profileRow {
	rows, total := make([]profileRow, len(layers)), 0.0
	for i, layer := range layers {
		s := layer.Times
		rows[i] = profileRow{Name: layer.Name, Time: milliseconds(s.Sum), Average: s.Mean() / 1e6, Median: milliseconds(s.Median())}
		total += rows[i].Time
	}
	for i := 0; total > 0 && i < len(rows); i++ {
		rows[i].Percentage = 100 * rows[i].Time / total
	}
	return rows
}

// WriteProfile writes the file of --exportProfile.
func WriteProfile(path string, layers []LayerTime) error {
	return writeJSON(path, func() (any, error) {
		entries := []any{map[string]int{"count": profileRuns}}
		for _, row := range profileRows(layers) {
			entries = append(entries, row)
		}
		return entries, nil
	})
}

type layer struct {
	Name, LayerType, Output, TacticName string
	Fused                               []string
	OnHost                              bool
}

func layersOf(steps []engine.Step) []layer {
	layers := make([]layer, len(steps))
	for i, s := range steps {
		layers[i] = layer{layerName(s), s.Kind, s.Result, s.Tactic, append([]string{}, s.Fused...), s.OnHost}
	}
	return layers
}

// WriteLayers writes the file of --exportLayerInfo.
func WriteLayers(path string, steps []engine.Step, ports []engine.Port) error {
	return writeJSON(path, func() (any, error) {
		names := make([]string, len(ports))
		for i, port := range ports {
			names[i] = port.Name
		}
		return map[string]any{"Layers": layersOf(steps), "Bindings": names}, nil
	})
}
