package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/format/lookalike"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
	"github.com/trident-compiler/trident/internal/number/floats"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/tensor"
)

const zipMagic = "PK\x03\x04"

// readTensors reads a .npy, .npz or TensorProto file, by what it holds. A .npy gives no name.
func readTensors(path string) (map[string]*tensor.Tensor, error) {
	data, err := store.ReadFile(path)
	if err != nil {
		return nil, err
	}
	tensors := map[string]*tensor.Tensor{}
	switch {
	case bytes.HasPrefix(data, []byte("\x93NUMPY")):
		tensors[""], err = tensor.ReadNPY(bytes.NewReader(data))
	case bytes.HasPrefix(data, []byte(zipMagic)):
		tensors, err = tensor.ReadNPZ(bytes.NewReader(data), int64(len(data)))
	default:
		var t *tensor.Tensor
		if t, err = onnxproto.DecodeTensor(data); err != nil {
			err = fmt.Errorf("it is not a .npy or .npz file, nor a TensorProto (%w)", err)
		} else {
			tensors[onnxproto.TensorName(data)] = t
		}
	}
	if err == nil {
		return tensors, nil
	}
	const fix = "write the array with numpy.save, or several with numpy.savez"
	if other := lookalike.Refuse(path, bytes.NewReader(data), lookalike.NumPy, fix); other != nil {
		return nil, other
	}
	return nil, &diag.FileError{Path: path, Problem: err.Error(), Err: err}
}

// A givenTensor is one tensor of the command line. It has no name if it is to fill the next free input.
type givenTensor struct {
	*tensor.Tensor
	name, path string
	alone      bool // in its file, which may give its name
}

// readArgument reads [NAME=]FILE. Of a .npz that names some inputs, the other arrays are left out.
func (s *subject) readArgument(arg string) ([]givenTensor, error) {
	name, path := s.splitArgument(arg)
	tensors, err := readTensors(path)
	if err != nil {
		return nil, err
	}
	s.sources.add("an input", path)
	if err := s.include(0, append(slices.Collect(maps.Keys(tensors)), name)...); err != nil {
		return nil, err
	}
	isInput := func(key string) bool { return slices.Contains(s.names, key) }
	keys := slices.SortedFunc(maps.Keys(tensors), func(a, b string) int { return cmp.Or(savezPosition(a)-savezPosition(b), strings.Compare(a, b)) })
	switch {
	case len(keys) == 1 && (name != "" || !isInput(keys[0])):
		return []givenTensor{{tensors[keys[0]], name, path, name == ""}}, nil
	case len(keys) == 1:
		return []givenTensor{{tensors[keys[0]], keys[0], path, true}}, nil
	case name != "" && tensors[name] != nil:
		return []givenTensor{{tensors[name], name, path, false}}, nil
	case name != "":
		return nil, fmt.Errorf("%s holds %d arrays, and none is %q\n  fix: save that input's array to a file of its own", path, len(keys), name)
	}
	var given []givenTensor
	for _, key := range keys {
		switch {
		case isInput(key):
			given = append(given, givenTensor{tensors[key], key, path, false})
		case savezPosition(key) >= 0:
			given = append(given, givenTensor{tensors[key], "", path, false})
		case s.engine != nil && slices.ContainsFunc(s.engine.Weights(), func(w engine.Port) bool { return w.Name == key }):
			return nil, fmt.Errorf("%s holds %q, which is a weight in this engine\n  fix: take it out of the file, or, if the model has it as an input with a default, name it in --optShapes when building", path, key)
		case slices.ContainsFunc(keys, isInput):
			s.notef("%s holds %q, which is not an input of the model", path, key)
		default:
			return nil, fmt.Errorf("%s holds %s, but the model takes %s\n  fix: give numpy.savez the arrays under the inputs' names", path, program.Quoted(keys), program.Quoted(s.names))
		}
	}
	return given, nil
}

// savezPosition returns the position of an array that numpy.savez was given without a name, or else -1.
func savezPosition(key string) int {
	number, unnamed := strings.CutPrefix(key, "arr_")
	if position, err := strconv.ParseUint(number, 10, 31); unnamed && err == nil {
		return int(position)
	}
	return -1
}

// readInputs reads arguments of the form [NAME=]FILE. Those without a name fill the rest in order.
func (s *subject) readInputs(args []string) ([]*tensor.Tensor, error) {
	var given []givenTensor
	for _, arg := range s.undoGlobOrder(args) {
		more, err := s.readArgument(arg)
		if err != nil {
			return nil, err
		}
		given = append(given, more...)
	}
	dropRepeatedNames(given)
	if err := s.include(len(given)); err != nil {
		return nil, err
	}
	inputs, all := make([]*tensor.Tensor, len(s.names)), make([]*tensor.Tensor, len(given))
	for at, t := range given {
		if all[at] = t.Tensor; t.name == "" {
			continue
		}
		i, err := capture.Position(s.names, t.name)
		if err != nil {
			return nil, err
		}
		if inputs[i] != nil {
			return nil, fmt.Errorf("input %q is given twice", t.name)
		}
		inputs[i] = t.Tensor
	}
	if err := program.CheckCount(s.names, all); err != nil {
		return nil, err
	}
	for _, t := range given {
		if t.name != "" {
			continue
		}
		i := slices.Index(inputs, nil)
		inputs[i] = t.Tensor
		if stem := stem(t.path); stem != s.names[i] && slices.Contains(s.names, stem) {
			s.notef("files fill the inputs in order, so %s is input %q; if it is %q, write %[3]s=%[1]s", t.path, s.names[i], stem)
		}
	}
	return inputs, s.convertInputs(inputs)
}

// dropRepeatedNames lets files that hold the same name, as copies of one do, go by their order.
func dropRepeatedNames(given []givenTensor) {
	uses := map[string]int{}
	for _, t := range given {
		uses[t.name]++
	}
	for i, t := range given {
		if t.alone && uses[t.name] > 1 {
			given[i].name = ""
		}
	}
}

// undoGlobOrder puts input_10 after input_2, if the files differ only in their numbers and come in
// the order in which a shell lists them.
func (s *subject) undoGlobOrder(args []string) []string {
	differs := func(arg string) bool {
		return digits.ReplaceAllString(arg, "0") != digits.ReplaceAllString(args[0], "0") || strings.Contains(arg, "=")
	}
	if !slices.IsSorted(args) || slices.IsSortedFunc(args, compareNumbered) || slices.ContainsFunc(args, differs) {
		return args
	}
	s.notef("numbered files are taken in the order of their numbers")
	return slices.SortedFunc(slices.Values(args), compareNumbered)
}

var digits = regexp.MustCompile(`[0-9]+`)

// compareNumbered orders names as text, but the numbers in them by value.
func compareNumbered(a, b string) int {
	padded := func(number string) string { return fmt.Sprintf("%020s", number) }
	return cmp.Or(strings.Compare(digits.ReplaceAllStringFunc(a, padded), digits.ReplaceAllStringFunc(b, padded)), strings.Compare(a, b))
}

// stem returns a file's name without its extension.
func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

func hasExtension(path string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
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
	if io := builder.DTypeOf(s.target.IO); io != 0 && s.engine == nil && s.inputs[input].DType == tensor.Float32 {
		return io
	}
	return s.inputs[input].DType
}

// convertInputs gives floats, integers and masks the type that the model takes, where no value is lost
// to overflow, and says so. Integers for floats, such as raw pixels, are left for the engine to refuse.
func (s *subject) convertInputs(inputs []*tensor.Tensor) error {
	for i, t := range inputs {
		from, to := t.DType(), s.dtypeOf(i)
		if to == 0 || from == to || from.IsFloat() != to.IsFloat() {
			continue
		}
		converted, err := t.Convert(to)
		if err != nil {
			return err
		}
		before, errBefore := floats.Of(t)
		after, errAfter := floats.Of(converted)
		if err := cmp.Or(errBefore, errAfter); err != nil {
			return err
		}
		for j, value := range before {
			if !to.IsFloat() && value != after[j] || math.IsInf(after[j], 0) && !math.IsInf(value, 0) {
				return fmt.Errorf("input %q is %v, but the model takes %v, which cannot hold its value %v", s.names[i], from, to, value)
			}
		}
		s.notef("input %q was converted from %v to %v", s.names[i], from, to)
		inputs[i] = converted
	}
	return nil
}

// writeOutputs writes each tensor in the format that its path ends in.
func writeOutputs(folder string, paths []string, outputs []*tensor.Tensor) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return fmt.Errorf("cannot write the outputs: %w\n  fix: give --out a folder that can be written", err)
	}
	for i, t := range outputs {
		write := tensor.WriteNPY
		if filepath.Ext(paths[i]) == ".pb" {
			write = onnxproto.WriteTensor
		}
		if err := atomicfile.Write(paths[i], func(w io.Writer) error { return write(w, t) }); err != nil {
			return err
		}
	}
	return nil
}
