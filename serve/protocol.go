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
	"unicode/utf8"

	"github.com/trident-compiler/trident/diag"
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

// A wireResponse is what comes before the outputs.
type wireResponse struct {
	Model   string `json:"model_name"`
	Version string `json:"model_version"`
	ID      string `json:"id,omitempty"`
}

type wireTensor struct {
	Name       string         `json:"name"`
	Datatype   string         `json:"datatype"`
	Shape      list[int]      `json:"shape"`
	Parameters wireParameters `json:"parameters,omitzero"`
	Data       view           `json:"data,omitempty"`

	raw      []byte // the elements as they are in memory, or nil
	contents []byte // gRPC's typed lists, or nil
}

// A view is a value's JSON, where it lies in the body.
type view []byte

func (v *view) UnmarshalJSON(text []byte) error {
	*v = text
	return nil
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
	*l = nil // a key may be given again
	for _, element := range bounded {
		if element != nil {
			*l = append(*l, *element)
		}
	}
	return nil
}

func indexOf(ports []engine.Port, name string) int {
	return slices.IndexFunc(ports, func(p engine.Port) bool { return p.Name == name })
}

// splitBody returns a body's JSON, and the binary tensors after it.
func splitBody(header http.Header, body []byte) (text, binary []byte, err error) {
	given := header.Get(jsonLengthHeader)
	if given == "" {
		return body, nil, nil
	}
	length, err := strconv.Atoi(given)
	if err != nil || length < 0 || length > len(body) {
		return nil, nil, badRequest("%s is %.32q, but the body has %d bytes", jsonLengthHeader, given, len(body))
	}
	return body[:length], body[length:], nil
}

func (m *model) decode(header, binary []byte) (*request, error) {
	if len(header) == 0 && len(binary) > 0 {
		return m.decodeRaw(binary)
	}
	var wire wireRequest
	var err error
	if len(header) > 0 && header[0] >= utf8.RuneSelf { // a byte-order mark; otherwise there is no need of a copy
		header, err = text.Decode(header)
	}
	if err := cmp.Or(err, json.Unmarshal(header, &wire)); err != nil {
		return nil, badRequest("the request is malformed: %.200v", err)
	}
	for i, in := range wire.Inputs {
		switch size := in.Parameters.BinarySize; {
		case (size == nil) == (in.Data == nil) && in.Parameters.SharedMemory == "":
			return nil, badRequest("input %.64q: it must have either data or binary_data_size", in.Name)
		case size == nil:
		case *size < 0 || *size > len(binary):
			return nil, badRequest("input %.64q: binary_data_size is %d, but %d bytes are left", in.Name, *size, len(binary))
		default:
			wire.Inputs[i].raw, binary = binary[:*size], binary[*size:]
		}
	}
	if len(binary) > 0 {
		return nil, badRequest("%d bytes follow the last binary tensor", len(binary))
	}
	return m.resolve(wire)
}

// decodeRaw reads Triton's raw binary request, which is the elements of the only input. Its length
// gives one dynamic axis; with another, the first is a batch of 1.
func (m *model) decodeRaw(data []byte) (*request, error) {
	if len(m.inputs) != 1 {
		return nil, badRequest("a raw binary request is for a model with one input, and this one has %d", len(m.inputs))
	}
	port := m.inputs[0]
	shape := slices.Clone(port.Shape)
	if len(shape) > 0 && shape[0] < 0 && slices.Contains(shape[1:], -1) {
		shape[0] = 1
	}
	if axis := slices.Index(shape, -1); axis >= 0 {
		if shape[axis] = 1; slices.Contains(shape, -1) {
			return nil, badRequest("the length of a raw binary request does not give the shape %v", port.Shape)
		}
		shape[axis] = len(data) / max(lengthOf(shape)*port.DType.Size(), 1)
	}
	wire := wireRequest{Inputs: list[wireTensor]{{Name: port.Name, Datatype: datatypes[port.DType], Shape: shape, raw: data}}}
	wire.Parameters.BinaryOutput = true
	return m.resolve(wire)
}

// resolve matches a request of either protocol to the model.
func (m *model) resolve(wire wireRequest) (*request, error) {
	for _, t := range slices.Concat(wire.Inputs, wire.Outputs) {
		if t.Parameters.Classification != 0 || t.Parameters.SharedMemory != "" {
			return nil, badRequest("tensor %.64q: the classification and shared memory extensions are not supported", t.Name)
		}
	}
	inputs := make([]*tensor.Tensor, len(m.inputs))
	for _, in := range wire.Inputs {
		i := indexOf(m.inputs, in.Name)
		if i < 0 || inputs[i] != nil {
			return nil, badRequest("input %.64q is not one of the model's, or is given twice", in.Name)
		}
		var err error
		if inputs[i], err = decodeTensor(in, m.inputs[i].DType); is[*diag.MemoryError](err) {
			return nil, err
		} else if err != nil {
			return nil, badRequest("input %q: %.300v", in.Name, err)
		}
	}
	if i := slices.Index(inputs, nil); i >= 0 {
		return nil, badRequest("input %q is missing", m.inputs[i].Name)
	}
	wanted, err := m.decodeWanted(wire.Outputs, wire.Parameters.BinaryOutput)
	return &request{wire.ID, inputs, wanted}, err
}

func decodeTensor(in wireTensor, dtype tensor.DType) (*tensor.Tensor, error) {
	switch {
	case in.Datatype != datatypes[dtype]:
		return nil, fmt.Errorf("it is %.16q, but the model takes %s", in.Datatype, datatypes[dtype])
	case slices.ContainsFunc(in.Shape, func(size int) bool { return size < 0 }):
		return nil, fmt.Errorf("its shape, %v, has a negative size", in.Shape)
	case in.Data != nil:
		return parseElements(in.Data, dtype, in.Shape)
	case in.contents != nil:
		return parseContents(in.contents, dtype, in.Shape)
	case dtype == tensor.Bool && len(bytes.Trim(in.raw, "\x00\x01")) > 0:
		return nil, errors.New("a BOOL must be 0 or 1")
	}
	return tensor.FromBytes(dtype, in.raw, in.Shape...)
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

// sendOverHTTP puts the JSON together from parts, so that no output's text is copied.
func (x *exchange) sendOverHTTP(a *answer) error {
	// open returns an object's JSON without its closing brace.
	open := func(object any) []byte {
		text, _ := json.Marshal(object) // it holds only text and integers
		return text[:len(text)-1]
	}
	text := [][]byte{append(open(wireResponse{a.model.name, onlyVersion, a.id}), `,"outputs":[`...)}
	var binary [][]byte
	for i, wanted := range a.wanted {
		if i > 0 {
			text = append(text, []byte(","))
		}
		y := a.outputs[wanted.index]
		out := wireTensor{Name: a.model.outputs[wanted.index].Name, Datatype: datatypes[y.DType()], Shape: append([]int{}, y.Shape()...)}
		if wanted.binary {
			out.Parameters.BinarySize = new(len(y.Bytes()))
			text, binary = append(text, append(open(out), '}')), append(binary, y.Bytes())
			continue
		}
		elements, err := formatElements(y)
		if errors.Is(err, errNotFinite) {
			return errorf(http.StatusUnprocessableEntity, "output %q: %v", out.Name, err)
		} else if err != nil {
			return err
		}
		text = append(text, append(open(out), `,"data":`...), elements, []byte("}"))
	}
	text = append(text, []byte("]}"))
	header := x.w.Header()
	header.Set("Content-Length", strconv.Itoa(totalLength(text)+totalLength(binary)))
	header.Set("Content-Type", "application/json")
	if binary != nil {
		header.Set("Content-Type", "application/octet-stream")
		header.Set(jsonLengthHeader, strconv.Itoa(totalLength(text)))
	}
	_ = x.send(append(text, binary...)...) // nobody is left to tell
	return nil
}

func totalLength(parts [][]byte) (total int) {
	for _, part := range parts {
		total += len(part)
	}
	return total
}
