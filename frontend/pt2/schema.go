package pt2

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trident-compiler/trident/tensor"
)

// This file holds the parts of PyTorch's torch/_export/serde/schema.py that Trident reads.

// schemaMajor changes when PyTorch breaks the format. Minor versions only add to it.
const schemaMajor = 8

type program struct {
	GraphModule struct {
		Graph     graph
		Signature struct {
			Inputs  []map[string]spec `json:"input_specs"`
			Outputs []map[string]spec `json:"output_specs"`
		}
		// The first call is that of the whole module.
		Calls []struct {
			Signature struct {
				Results string `json:"out_spec"`
			}
		} `json:"module_call_graph"`
		Tuples map[string]struct {
			Fields []string `json:"field_names"`
		} `json:"treespec_namedtuple_fields"`
	} `json:"graph_module"`
	Ranges map[string]valueRange `json:"range_constraints"`
	Guards []string              `json:"guards_code"`
}

// A spec gives the role of a graph's input or output. It is the only entry of a map, under that role.
type spec struct {
	Arg       argument
	Parameter string `json:"parameter_name"`
	Buffer    string `json:"buffer_name"`
	Constant  string `json:"tensor_constant_name"`
	Input     string `json:"user_input_name"` // that an output is the next value of
	Name      string // of a constant input
}

// A valueRange bounds a symbol. Nil is no bound.
type valueRange struct {
	Min *int `json:"min_val"`
	Max *int `json:"max_val"`
}

type graph struct {
	Inputs, Outputs []argument
	Nodes           []node
	Tensors         map[string]tensorMeta `json:"tensor_values"`
	Sizes           map[string]symInt     `json:"sym_int_values"`
}

type node struct {
	Target  string
	Inputs  []namedArgument
	Outputs []argument

	// These are set by resolve, which also flattens Outputs.
	operator operator
	inPlace  bool
	needed   []bool // for each output, whether anything uses it
}

type namedArgument struct {
	Name string
	Arg  argument
}

// A tensorMeta is what PyTorch recorded of a tensor while exporting.
type tensorMeta struct {
	DType          scalarType
	Sizes, Strides []symInt
	Offset         symInt `json:"storage_offset"`
}

type symInt struct {
	Int  int `json:"as_int"`
	Expr *struct {
		Text string  `json:"expr_str"`
		Hint *symInt // its value in the example, unless it depends on data
	} `json:"as_expr"`
}

func (s symInt) example() (value int, known bool) {
	switch {
	case s.Expr == nil:
		return s.Int, true
	case s.Expr.Hint == nil:
		return 0, false
	}
	return s.Expr.Hint.Int, true
}

// contiguous reports whether the example was laid out in row-major order, as far as is known.
func (t tensorMeta) contiguous() bool {
	expected := 1
	for axis, recorded := range slices.Backward(t.Strides[:min(len(t.Strides), len(t.Sizes))]) {
		size, sized := t.Sizes[axis].example()
		if stride, known := recorded.example(); known && size != 1 && stride != expected {
			return false
		}
		if expected *= size; !sized {
			break
		}
	}
	return true
}

type scalarType int

const int64Type scalarType = 5

var dtypes = map[scalarType]tensor.DType{
	1: tensor.Uint8, 2: tensor.Int8, 3: tensor.Int16, 4: tensor.Int32, int64Type: tensor.Int64, 6: tensor.Float16, 7: tensor.Float32,
	8: tensor.Float64, 12: tensor.Bool, 13: tensor.BFloat16, 28: tensor.Uint16, 34: tensor.Uint32, 35: tensor.Uint64,
}

func (t scalarType) dtype() (tensor.DType, error) {
	if dtype, known := dtypes[t]; known {
		return dtype, nil
	}
	return 0, fmt.Errorf("PyTorch's element type %d, a complex or 8-bit float type, is not supported here", t)
}

// An argument is an operand or a result of a node. Its value is nil, a reference, an int64, a
// float64, a complex128, a bool, a string, a *graph, an opaque, or a []argument.
type argument struct{ value any }

// A reference names a graph's input, or a result of an earlier node.
type reference string

// An opaque is the kind of an argument whose value no operator reads, such as a device.
type opaque string

// UnmarshalJSON reads a union: an object whose only key says what it holds.
func (a *argument) UnmarshalJSON(data []byte) error {
	var union map[string]json.RawMessage
	if err := json.Unmarshal(data, &union); err != nil {
		return err
	}
	if len(union) != 1 {
		return fmt.Errorf("an argument has %d values, not one", len(union))
	}
	var err error
	for kind, content := range union {
		a.value, err = decodeArgument(strings.TrimPrefix(kind, "as_"), content)
	}
	return err
}

func decodeArgument(kind string, content []byte) (any, error) {
	switch kind {
	case "none":
		return nil, nil
	case "name":
		return decode[reference](content)
	case "int", "scalar_type":
		return decode[int64](content)
	case "bool":
		return decode[bool](content)
	case "string":
		return decode[string](content)
	case "float": // what is not finite is in quotes
		return strconv.ParseFloat(strings.Trim(string(content), `"`), 64)
	case "complex":
		z, err := decode[struct{ Real, Imag float64 }](content)
		return complex(z.Real, z.Imag), err
	case "tensor", "optional_tensor", "sym_int", "sym_bool", "sym_float":
		inner, err := decode[argument](content)
		return inner.value, err
	case "graph":
		inner, err := decode[struct{ Graph graph }](content)
		return &inner.Graph, err
	case "ints", "bools", "strings", "floats", "tensors", "optional_tensors", "sym_ints", "sym_bools", "sym_floats":
		return decodeList(strings.TrimSuffix(kind, "s"), content)
	}
	return opaque(kind), nil
}

func decodeList(kind string, content []byte) ([]argument, error) {
	items, err := decode[[]json.RawMessage](content)
	list := make([]argument, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		list[i].value, err = decodeArgument(kind, items[i])
	}
	return list, err
}

func decode[T any](content []byte) (value T, err error) {
	err = json.Unmarshal(content, &value)
	return value, err
}

// flatten replaces each list by its elements.
func flatten(arguments []argument) []argument {
	var flat []argument
	for _, a := range arguments {
		if list, ok := a.value.([]argument); ok {
			flat = append(flat, flatten(list)...)
		} else {
			flat = append(flat, a)
		}
	}
	return flat
}

// name returns what an argument refers to, or "" for a literal.
func (a argument) name() string {
	name, _ := a.value.(reference)
	return string(name)
}
