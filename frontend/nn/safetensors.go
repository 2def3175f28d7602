package nn

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/trident-compiler/trident/internal/host/hostmemory"
	"github.com/trident-compiler/trident/tensor"
)

// maxHeader is the limit that the safetensors format sets.
const maxHeader = 100_000_000

var storedTypes = map[string]tensor.DType{
	"F16": tensor.Float16, "BF16": tensor.BFloat16, "F32": tensor.Float32, "F64": tensor.Float64, "BOOL": tensor.Bool,
	"I8": tensor.Int8, "I16": tensor.Int16, "I32": tensor.Int32, "I64": tensor.Int64,
	"U8": tensor.Uint8, "U16": tensor.Uint16, "U32": tensor.Uint32, "U64": tensor.Uint64,
}

// A checkpoint is one or more safetensors files whose headers have been read.
type checkpoint struct {
	entries map[string]entry
	files   []*os.File
}

type entry struct {
	DType   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
	data    *io.SectionReader
}

func readCheckpoint(r io.ReaderAt, size int64) (*checkpoint, error) {
	var prefix [8]byte
	if _, err := r.ReadAt(prefix[:], 0); err != nil {
		return nil, fmt.Errorf("not a safetensors file: %w", err)
	}
	length := binary.LittleEndian.Uint64(prefix[:])
	if length > uint64(min(size-8, maxHeader)) {
		return nil, errors.New("not a safetensors file, or one that was cut short")
	}
	var header map[string]json.RawMessage
	if err := json.NewDecoder(io.NewSectionReader(r, 8, int64(length))).Decode(&header); err != nil {
		return nil, fmt.Errorf("the safetensors header is damaged: %w", err)
	}
	delete(header, "__metadata__")
	start := 8 + int64(length)
	c, data := &checkpoint{entries: make(map[string]entry, len(header))}, io.NewSectionReader(r, start, size-start)
	var total int64 // tensors do not overlap, so reading them all takes no more memory than the file
	for name, text := range header {
		e := entry{data: data}
		if err := json.Unmarshal(text, &e); err != nil {
			return nil, fmt.Errorf("the entry of %q is damaged: %w", name, err)
		}
		from, to := e.Offsets[0], e.Offsets[1]
		if total += to - from; from < 0 || to < from || max(to, total) > data.Size() {
			return nil, fmt.Errorf("the tensors need more than the file's %d bytes of data: it was cut short or is damaged", data.Size())
		}
		c.entries[name] = e
	}
	return c, nil
}

func (c *checkpoint) read(name string) (*tensor.Tensor, error) {
	e := c.entries[name]
	dtype, known := storedTypes[e.DType]
	if !known {
		return nil, fmt.Errorf("%q has the type %q, which is not supported", name, e.DType)
	}
	if err := hostmemory.Check(e.Offsets[1] - e.Offsets[0]); err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	data := make([]byte, e.Offsets[1]-e.Offsets[0])
	t, err := tensor.FromBytes(dtype, data, e.Shape...)
	if err == nil && len(data) > 0 {
		_, err = e.data.ReadAt(data, e.Offsets[0])
	}
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	return t, nil
}
