package pt2

import (
	"maps"
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/frontend"
)

// provideWeights gives a frame its parameters, buffers and constants. Names for one tensor that is
// state share a variable, so that a write through one shows through the others.
func (m *module) provideWeights(f *frame, state map[string]frontend.Value) {
	for name, w := range m.weights {
		if f.values[name] = (&variable{value: w.value}); w.pairs {
			f.values[name] = fromPairs(w.value).variable()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(state)) {
		written, v := m.weights[name], &variable{value: state[name]}
		for other, w := range m.weights {
			if w.same(written) {
				f.values[other] = v
			} else if w.overlaps(written) {
				frontend.Failf("the program changes %q, which shares part of its memory with %q: clone one of them before exporting", written.name, w.name)
			}
		}
	}
}

func (w weight) extent() (start, end uintptr) {
	start = uintptr(unsafe.Pointer(unsafe.SliceData(w.data.Bytes())))
	return start, start + uintptr(len(w.data.Bytes()))
}

func (w weight) overlaps(other weight) bool {
	start, end := w.extent()
	otherStart, otherEnd := other.extent()
	return max(start, otherStart) < min(end, otherEnd)
}

func (w weight) same(other weight) bool {
	start, _ := w.extent()
	otherStart, _ := other.extent()
	return w.name == other.name ||
		w.overlaps(other) && start == otherStart && w.data.DType() == other.data.DType() && slices.Equal(w.data.Shape(), other.data.Shape())
}

// mutate does the writes that a functional program lists among its outputs.
func (m *module) mutate(f *frame) {
	scoped("the program's outputs", func() {
		values := mapSlice(m.mutations, func(s spec) frontend.Value { return ownTensor(f.resolve(argument{value: reference(s.Arg.name())})) })
		for i, s := range m.mutations {
			name := s.Input
			for inGraph, w := range m.weights {
				if w.name == s.Buffer+s.Parameter {
					name = inGraph
				}
			}
			target, isTensor := f.values[name].(*variable)
			if !isTensor {
				frontend.Failf("the program changes %q, which is not one of its real tensors", s.Input+s.Buffer+s.Parameter)
			}
			target.write(values[i].Cast(target.value.DType()).Expand(target.value.Shape()))
		}
	})
}

// findState adds to state the weights that a frame has written, and reports whether any is new.
func (m *module) findState(f *frame, state map[string]frontend.Value) (found bool) {
	for _, name := range slices.Sorted(maps.Keys(m.weights)) {
		if !slices.ContainsFunc(variablesOf(f.values[name]), func(v *variable) bool { return v.version > 0 }) {
			continue
		}
		w, known := m.weights[name], false
		if w.pairs {
			frontend.Failf("the program changes %q, which is complex: keep torch.view_as_real of it in the buffer instead", w.name)
		}
		for other := range state {
			known = known || w.same(m.weights[other])
		}
		if !known {
			state[name], found = frontend.State(w.name, w.data), true
		}
	}
	return found
}

// updates returns the next values of the inputs and weights that a frame has written.
func (m *module) updates(f *frame, inputs []frontend.Value, state map[string]frontend.Value) []frontend.Value {
	targets := maps.Clone(state)
	for i, name := range m.inputs {
		targets[name] = inputs[i]
	}
	return frontend.Scope("the program's outputs", func() (updates []frontend.Value) {
		for _, name := range slices.Sorted(maps.Keys(targets)) {
			if v, isTensor := f.values[name].(*variable); isTensor && v.version > 0 {
				updates = append(updates, targets[name].Becomes(v.value))
			}
		}
		return updates
	})
}

// writes reports whether the program changes an input or a weight.
func (m *module) writes(f *frame) bool {
	return len(m.mutations) > 0 || slices.ContainsFunc(slices.AppendSeq(slices.Clone(m.inputs), maps.Keys(m.weights)), func(name string) bool {
		v, isTensor := f.values[name].(*variable)
		return isTensor && v.version > 0
	})
}
