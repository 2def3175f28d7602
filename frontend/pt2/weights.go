package pt2

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// A weight is a parameter, a buffer or a constant.
type weight struct {
	value frontend.Value
	name  string // in the model
	data  *tensor.Tensor
	pairs bool // it is complex, and value has the two parts on a last axis
}

// A payload says where a weight's elements are. Several may share one storage.
type payload struct {
	Path    string     `json:"path_name"`
	Pickled bool       `json:"use_pickle"`
	Meta    tensorMeta `json:"tensor_meta"`
}

// payloads returns the stored tensors by their names in the model, with paths within the archive.
func (a *archive) payloads() (map[string]payload, error) {
	all := map[string]payload{}
	for _, kind := range []string{"constants", "weights"} {
		name := fmt.Sprintf("data/%s/%s_%[1]s_config.json", kind, a.model)
		data, err := a.readJSON(name)
		if err != nil {
			return nil, err
		}
		var listing struct{ Config map[string]payload }
		if err := json.Unmarshal(data, &listing); err != nil {
			return nil, fmt.Errorf("%s is damaged: %w", name, err)
		}
		for name, p := range listing.Config {
			p.Path = path.Join("data", kind, p.Path)
			all[name] = p
		}
	}
	return all, nil
}

// weights reads the weights among a graph's inputs, and returns them by their names in the graph.
func (a *archive) weights(inputs []map[string]spec) (map[string]weight, error) {
	payloads, err := a.payloads()
	if err != nil {
		return nil, err
	}
	weights, storages := map[string]weight{}, map[string][]byte{}
	for _, input := range inputs {
		for _, s := range input {
			name := cmp.Or(s.Parameter, s.Buffer, s.Constant)
			p, stored := payloads[name]
			switch {
			case name == "":
				continue
			case !stored:
				return nil, fmt.Errorf("the archive lacks the weight %q", name)
			case p.Pickled:
				return nil, refusal("unwrap tensor subclasses before exporting", "the weight %q is a pickle, which Trident does not execute", name)
			case storages[p.Path] == nil:
				if storages[p.Path], err = a.read(p.Path); err != nil {
					return nil, err
				}
			}
			_, isComplex := partTypes[p.Meta.DType]
			if isComplex {
				p.Meta = p.Meta.asPairs()
			}
			t, err := a.tensorIn(storages[p.Path], p.Meta)
			if err != nil {
				return nil, fmt.Errorf("weight %q: %w", name, err)
			}
			weights[s.Arg.name()] = weight{frontend.Weight(name, t), name, t, isComplex}
		}
	}
	return weights, nil
}

// tensorIn returns a strided view of a storage as a tensor. Only one that is not row-major is copied.
func (a *archive) tensorIn(storage []byte, meta tensorMeta) (*tensor.Tensor, error) {
	dtype, err := meta.DType.dtype()
	if err != nil {
		return nil, err
	}
	if len(meta.Strides) != len(meta.Sizes) || len(meta.Sizes) > maxRank {
		return nil, fmt.Errorf("it has %d sizes and %d strides", len(meta.Sizes), len(meta.Strides))
	}
	width, shape := dtype.Size(), make([]int, len(meta.Sizes))
	count, last := 1.0, float64(meta.Offset.Int) // floats do not overflow, and are exact for what fits
	for axis, size := range meta.Sizes {
		stride := meta.Strides[axis].Int
		if min(size.Int, stride, meta.Offset.Int) < 0 {
			return nil, errors.New("a size, a stride or the offset is negative")
		}
		shape[axis], count, last = size.Int, count*float64(size.Int), last+float64(size.Int-1)*float64(stride)
	}
	switch {
	case count == 0:
		return tensor.FromBytes(dtype, nil, shape...)
	case meta.Offset.Int < 0 || last >= float64(len(storage)/width):
		return nil, fmt.Errorf("its shape %v reaches beyond its %d bytes of storage", shape, len(storage))
	}
	storage = storage[meta.Offset.Int*width:]
	if count <= float64(len(storage)/width) && meta.contiguous() {
		return tensor.FromBytes(dtype, storage[:int(count)*width], shape...)
	}
	data, err := a.allocate(uint64(min(count*float64(width), 1<<62)), "its elements in row-major order")
	if err != nil {
		return nil, err
	}
	for to := range len(data) / width {
		from := 0
		for axis, rest := len(shape)-1, to; axis >= 0; axis, rest = axis-1, rest/shape[axis] {
			from += rest % shape[axis] * meta.Strides[axis].Int
		}
		copy(data[to*width:], storage[from*width:][:width])
	}
	return tensor.FromBytes(dtype, data, shape...)
}
