package serve

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/tensor"
)

// jsonLengthHeader says where the JSON of a body ends and its binary tensors begin.
const jsonLengthHeader = "Inference-Header-Content-Length"

var datatypes = map[tensor.DType]string{
	tensor.Float32: "FP32", tensor.Float64: "FP64", tensor.Float16: "FP16", tensor.BFloat16: "BF16", tensor.Bool: "BOOL",
	tensor.Int8: "INT8", tensor.Int16: "INT16", tensor.Int32: "INT32", tensor.Int64: "INT64",
	tensor.Uint8: "UINT8", tensor.Uint16: "UINT16", tensor.Uint32: "UINT32", tensor.Uint64: "UINT64",
}

type wireRequest struct {
	ID         string           `json:"id"`
	Inputs     list[wireTensor] `json:"inputs"`
	Outputs    list[wireTensor] `json:"outputs"`
	Parameters struct {
		BinaryOutput bool `json:"binary_data_output"`
	} `json:"parameters"`
}

type wireResponse struct {
	Model   string       `json:"model_name"`
	Version string       `json:"model_version"`
	ID      string       `json:"id,omitempty"`
	Outputs []wireTensor `json:"outputs"`
}

type wireTensor struct {
	Name       string          `json:"name"`
	Datatype   string          `json:"datatype"`
	Shape      list[int]       `json:"shape"`
	Parameters wireParameters  `json:"parameters,omitzero"`
	Data       json.RawMessage `json:"data,omitempty"`
}

type wireParameters struct {
	BinarySize *int  `json:"binary_data_size,omitempty"`
	Binary     *bool `json:"binary_data,omitempty"`
	// Two extensions that are refused, since ignoring them would change what an answer means.
	Classification int    `json:"classification,omitempty"`
	SharedMemory   string `json:"shared_memory_region,omitempty"`
}

// maxListLength keeps a body of "{},{},..." from becoming forty times its size in structs.
const maxListLength = 1024

type list[T any] []T

func (l *list[T]) UnmarshalJSON(text []byte) error {
	if len(text) <= 2*maxListLength { // too short to hold more
		return json.Unmarshal(text, (*[]T)(l))
	}
	var bounded [maxListLength + 1]*T // decoding into an array skips what does not fit
	if err := json.Unmarshal(text, &bounded); err != nil {
		return err
	}
	if bounded[maxListLength] != nil {
		return fmt.Errorf("a list is longer than the limit of %d", maxListLength)
	}
	for _, element := range bounded {
		if element != nil {
			*l = append(*l, *element)
		}
	}
	return nil
}

// A request is a decoded body. Its inputs are in the engine's order, and may share the body's memory.
type request struct {
	id     string
	inputs []*tensor.Tensor
	wanted []wantedOutput
}

type wantedOutput struct {
	index  int
	binary bool
}

func indexOf(ports []engine.Port, name string) int {
	return slices.IndexFunc(ports, func(p engine.Port) bool { return p.Name == name })
}

func (m *model) decode(header http.Header, body []byte) (*request, error) {
	var binary []byte
	if text := header.Get(jsonLengthHeader); text != "" {
		length, err := strconv.Atoi(text)
		if err != nil || length < 0 || length > len(body) {
			return nil, badRequest("%s is %.32q, but the body has %d bytes", jsonLengthHeader, text, len(body))
		}
		body, binary = body[:length], body[length:]
	}
	var wire wireRequest
	decoded, err := text.Decode(body)
	if err := cmp.Or(err, json.Unmarshal(decoded, &wire)); err != nil {
		return nil, badRequest("the request is malformed: %.200v", err)
	}
	for _, t := range slices.Concat(wire.Inputs, wire.Outputs) {
		if t.Parameters.Classification != 0 || t.Parameters.SharedMemory != "" {
			return nil, badRequest("tensor %.64q: the classification and shared memory extensions are not supported", t.Name)
		}
	}
	inputs, err := m.decodeInputs(wire.Inputs, binary)
	if err != nil {
		return nil, err
	}
	wanted, err := m.decodeWanted(wire.Outputs, wire.Parameters.BinaryOutput)
	return &request{wire.ID, inputs, wanted}, err
}

func (m *model) decodeInputs(given []wireTensor, binary []byte) ([]*tensor.Tensor, error) {
	inputs := make([]*tensor.Tensor, len(m.inputs))
	for _, in := range given {
		i := indexOf(m.inputs, in.Name)
		if i < 0 || inputs[i] != nil {
			return nil, badRequest("input %.64q is not one of the model's, or is given twice", in.Name)
		}
		var err error
		if inputs[i], binary, err = decodeTensor(in, m.inputs[i].DType, binary); err != nil {
			return nil, badRequest("input %q: %.300v", in.Name, err)
		}
	}
	if i := slices.Index(inputs, nil); i >= 0 {
		return nil, badRequest("input %q is missing", m.inputs[i].Name)
	}
	if len(binary) > 0 {
		return nil, badRequest("%d bytes follow the last binary tensor", len(binary))
	}
	return inputs, nil
}

func decodeTensor(in wireTensor, dtype tensor.DType, binary []byte) (t *tensor.Tensor, rest []byte, err error) {
	switch size := in.Parameters.BinarySize; {
	case in.Datatype != datatypes[dtype]:
		return nil, nil, fmt.Errorf("it is %.16q, but the model takes %s", in.Datatype, datatypes[dtype])
	case (size == nil) == (in.Data == nil):
		return nil, nil, errors.New("it must have either data or binary_data_size")
	case size == nil:
		t, err = parseElements(in.Data, dtype, in.Shape)
		return t, binary, err
	case *size < 0 || *size > len(binary):
		return nil, nil, fmt.Errorf("binary_data_size is %d, but %d bytes are left", *size, len(binary))
	case dtype == tensor.Bool && len(bytes.Trim(binary[:*size], "\x00\x01")) > 0:
		return nil, nil, errors.New("a BOOL must be 0 or 1")
	default:
		t, err = tensor.FromBytes(dtype, binary[:*size], in.Shape...)
		return t, binary[*size:], err
	}
}

func (m *model) decodeWanted(given []wireTensor, binary bool) (wanted []wantedOutput, err error) {
	for _, out := range given {
		w := wantedOutput{indexOf(m.outputs, out.Name), binary}
		if w.index < 0 || slices.ContainsFunc(wanted, func(earlier wantedOutput) bool { return earlier.index == w.index }) {
			return nil, badRequest("output %.64q is not one of the model's, or is asked for twice", out.Name)
		}
		if out.Parameters.Binary != nil {
			w.binary = *out.Parameters.Binary
		}
		wanted = append(wanted, w)
	}
	if len(given) == 0 {
		for i := range m.outputs {
			wanted = append(wanted, wantedOutput{i, binary})
		}
	}
	return wanted, nil
}

func (m *model) encode(w http.ResponseWriter, r *request, outputs []*tensor.Tensor) error {
	response := wireResponse{Model: m.name, Version: onlyVersion, ID: r.id}
	parts, length := make([][]byte, 1, 1+len(r.wanted)), 0
	for _, wanted := range r.wanted {
		y := outputs[wanted.index]
		out := wireTensor{Name: m.outputs[wanted.index].Name, Datatype: datatypes[y.DType()], Shape: append([]int{}, y.Shape()...)}
		var err error
		if wanted.binary {
			out.Parameters.BinarySize = new(len(y.Bytes()))
			parts, length = append(parts, y.Bytes()), length+len(y.Bytes())
		} else if out.Data, err = formatElements(y); err != nil {
			return errorf(http.StatusUnprocessableEntity, "output %q: %v", out.Name, err)
		}
		response.Outputs = append(response.Outputs, out)
	}
	var err error
	if parts[0], err = json.Marshal(response); err != nil {
		return err
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(parts[0])+length))
	w.Header().Set("Content-Type", "application/json")
	if len(parts) > 1 {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set(jsonLengthHeader, strconv.Itoa(len(parts[0])))
	}
	for _, part := range parts {
		_, _ = w.Write(part) // it fails only if the client has gone
	}
	return nil
}
