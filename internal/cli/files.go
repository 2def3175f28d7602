package cli

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/atomicfile"
	"github.com/trident-compiler/trident/internal/capture"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/onnxproto"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/store"
	"github.com/trident-compiler/trident/tensor"
)

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// readTensors reads a .npy, .npz or TensorProto file, by what it holds. Only a .npz gives names.
func readTensors(path string) (map[string]*tensor.Tensor, error) {
	data, err := store.ReadFile(path)
	if err != nil {
		return nil, err
	}
	tensors := map[string]*tensor.Tensor{}
	switch {
	case bytes.HasPrefix(data, []byte("\x93NUMPY")):
		tensors[""], err = tensor.ReadNPY(bytes.NewReader(data))
	case bytes.HasPrefix(data, []byte("PK")):
		tensors, err = tensor.ReadNPZ(bytes.NewReader(data), int64(len(data)))
	default:
		if tensors[""], err = onnxproto.DecodeTensor(data); err != nil {
			err = fmt.Errorf("it is not a .npy or .npz file, nor a TensorProto (%w)", err)
		}
	}
	if err != nil {
		return nil, &diag.FileError{Path: path, Problem: err.Error(), Err: err}
	}
	return tensors, nil
}

// readInputs reads arguments of the form [NAME=]FILE. Those without a name fill the rest in order.
func (s *subject) readInputs(args []string) ([]*tensor.Tensor, error) {
	inputs := make([]*tensor.Tensor, len(s.names))
	var unnamed []*tensor.Tensor
	for _, arg := range args {
		given, path := s.splitArgument(arg)
		tensors, err := readTensors(path)
		if err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(tensors)) {
			name := key
			if len(tensors) == 1 && (given != "" || !slices.Contains(s.names, key)) {
				name = given
			}
			if name == "" {
				unnamed = append(unnamed, tensors[key])
				continue
			}
			i, err := capture.Position(s.names, name)
			if err != nil {
				return nil, err
			}
			if inputs[i] != nil {
				return nil, fmt.Errorf("input %q is given twice", name)
			}
			inputs[i] = tensors[key]
		}
	}
	for i := range inputs {
		if inputs[i] == nil && len(unnamed) > 0 {
			inputs[i], unnamed = unnamed[0], unnamed[1:]
		}
	}
	if err := program.CheckCount(s.names, append(slices.DeleteFunc(slices.Clone(inputs), func(t *tensor.Tensor) bool { return t == nil }), unnamed...)); err != nil {
		return nil, err
	}
	return inputs, s.convertInputs(inputs)
}

// splitArgument separates NAME=FILE. Either part may hold an = of its own.
func (s *subject) splitArgument(arg string) (name, path string) {
	if _, err := os.Stat(arg); err == nil {
		return "", arg
	}
	for _, name := range s.names {
		if path, found := strings.CutPrefix(arg, name+"="); found {
			return name, path
		}
	}
	if name, path, found := strings.Cut(arg, "="); found {
		return name, path
	}
	return "", arg
}

// dtypeOf returns the type in which an input is passed, or 0 if the model takes any.
func (s *subject) dtypeOf(input int) tensor.DType {
	if io := executor.DTypeOf(s.target.IO); io != 0 && s.engine == nil && s.inputs[input].DType == tensor.Float32 {
		return io
	}
	return s.inputs[input].DType
}

// convertInputs gives floats and integers the width that the model takes, where no value is lost
// to overflow, and says so. Any other mismatch is left for the engine to report.
func (s *subject) convertInputs(inputs []*tensor.Tensor) error {
	for i, t := range inputs {
		from, to := t.DType(), s.dtypeOf(i)
		if sameFamily := from.IsFloat() && to.IsFloat() || from.IsInteger() && to.IsInteger(); from == to || !sameFamily {
			continue
		}
		converted, err := t.Convert(to)
		if err != nil {
			return err
		}
		before, after := asFloat64(t), asFloat64(converted)
		for j, value := range before {
			if to.IsInteger() && value != after[j] || math.IsInf(after[j], 0) && !math.IsInf(value, 0) {
				return fmt.Errorf("input %q is %v, but the model takes %v, which cannot hold its value %v", s.names[i], from, to, value)
			}
		}
		s.cmd.PrintErrf("note: input %q was converted from %v to %v\n", s.names[i], from, to)
		inputs[i] = converted
	}
	return nil
}

func asFloat64(host *tensor.Tensor) []float64 {
	wide, _ := host.Convert(tensor.Float64)
	values, _ := tensor.Data[float64](wide)
	return values
}

func writeOutputs(dir, format string, outputs []*tensor.Tensor) ([]string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	paths := make([]string, len(outputs))
	for i, t := range outputs {
		paths[i] = filepath.Join(dir, fmt.Sprintf("output_%d.%s", i, format))
		err := atomicfile.Write(paths[i], func(w io.Writer) error {
			if format == "npy" {
				return tensor.WriteNPY(w, t)
			}
			_, err := w.Write(onnxproto.EncodeTensor(t))
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return paths, nil
}
