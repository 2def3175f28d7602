package onnx

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// KeepPast turns a decoder's past keys and values into state, with room for a batch of sequences of
// up to capacity tokens. A session then keeps each present as the next past, in place on the device.
// Both leave the model's signature, and the first call has an empty past.
//
// An input whose name starts with "past" goes with the output that has "present" in its place. If no
// output is named so, they go with the last outputs, in order. The state has the inputs' names, and
// "past_length" is the number of tokens that it holds.
func KeepPast(batch, capacity int) Option {
	return func(m *module) error {
		if batch < 1 || capacity < 1 {
			return fmt.Errorf("the past needs a batch and a capacity of at least 1, not %d and %d", batch, capacity)
		}
		m.past = &keptPast{batch: batch, capacity: capacity}
		return m.past.find(m.signature)
	}
}

// A keptPast is the inputs and outputs that have become state.
type keptPast struct {
	batch, capacity int
	batchNames      []string // of the axes that now have that size
	length          value
	caches          []cache
}

type cache struct {
	state         value
	input, output int
	axis          int // of the tokens
}

var pastOrPresent = regexp.MustCompile(`^(past|present)(_key_values?)?[._]*`)

// partnerName returns what a past and its present have in common, or "" for a name that does not start with word.
func partnerName(name, word string) string {
	if !strings.HasPrefix(name, word) {
		return ""
	}
	return pastOrPresent.ReplaceAllString(name, ".")
}

func (p *keptPast) find(s frontend.Signature) error {
	named := slices.ContainsFunc(s.Outputs, func(name string) bool { return partnerName(name, "present") != "" })
	for i, in := range s.Inputs {
		partner := partnerName(in.Name, "past")
		output := slices.IndexFunc(s.Outputs, func(name string) bool { return partnerName(name, "present") == partner })
		if partner == "" || named && output < 0 {
			continue
		}
		c, err := p.newCache(in)
		if err != nil {
			return err
		}
		c.input, c.output = i, output
		p.caches = append(p.caches, c)
	}
	if len(p.caches) == 0 || len(p.caches) >= len(s.Outputs) {
		return &diag.ModelError{Problem: fmt.Sprintf("the model has no past to keep: %d of its inputs are named past, and it has %d outputs", len(p.caches), len(s.Outputs)),
			Fix: `export the decoder with its cache, as inputs such as "past_key_values.0.key" and outputs such as "present.0.key"`}
	}
	for i := 0; i < len(p.caches) && !named; i++ {
		p.caches[i].output = len(s.Outputs) - len(p.caches) + i
	}
	zero, err := tensor.New(tensor.Int64)
	p.length = frontend.State("past_length", zero)
	return err
}

// newCache takes an input's last dynamic axis for the tokens, and one before it for the batch.
func (p *keptPast) newCache(in frontend.Input) (c cache, err error) {
	var shape, dynamic []int
	for i, axis := range in.Shape {
		if shape = append(shape, axis.Size); axis.Dynamic {
			dynamic = append(dynamic, i)
		}
	}
	if len(dynamic) == 0 || len(dynamic) > 2 || in.DType == 0 {
		return c, &diag.ModelError{Node: fmt.Sprintf("input %q", in.Name), Problem: fmt.Sprintf("it has %d dynamic axes, so its shape as a cache is not known", len(dynamic)),
			Fix: "export the model with the length of the past dynamic, and at most its batch besides"}
	}
	c.axis = dynamic[len(dynamic)-1]
	if shape[dynamic[0]], shape[c.axis] = p.batch, p.capacity; len(dynamic) == 2 {
		p.batchNames = append(p.batchNames, in.Shape[dynamic[0]].Name)
	}
	empty, err := tensor.New(in.DType, shape...)
	c.state = frontend.State(in.Name, empty)
	return c, err
}

// hideIn takes the pasts and presents out of a signature, and fixes the batch of its other inputs.
func (p *keptPast) hideIn(s frontend.Signature) frontend.Signature {
	for _, in := range s.Inputs {
		for i, axis := range in.Shape {
			if axis.Name != "" && slices.Contains(p.batchNames, axis.Name) {
				in.Shape[i] = frontend.Axis{Size: max(axis.Scale, 1)*p.batch + axis.Offset}
			}
		}
	}
	for _, c := range slices.Backward(p.caches) {
		s.Inputs = slices.Delete(s.Inputs, c.input, c.input+1)
	}
	s.Outputs = withoutPresents(p, s.Outputs)
	return s
}

func withoutPresents[T any](p *keptPast, outputs []T) (others []T) {
	for i, output := range outputs {
		if !slices.ContainsFunc(p.caches, func(c cache) bool { return c.output == i }) {
			others = append(others, output)
		}
	}
	return others
}

// A filled is a whole cache, of which a past or a present is the start.
type filled struct {
	whole value
	axis  int
}

// trace runs the model on the filled part of each cache.
func (p *keptPast) trace(m *module, inputs []value) []value {
	const origin = "the kept past"
	starts := map[value]filled{}
	inputs = frontend.Scope(origin, func() []value {
		length := p.length.Measure(0, p.capacity)
		for _, c := range p.caches {
			past := c.state.Narrow(c.axis, 0, length)
			inputs, starts[past] = slices.Insert(inputs, c.input, past), filled{c.state, c.axis}
		}
		return inputs
	})
	outputs := m.traceWith(inputs, starts)
	return frontend.Scope(origin, func() []value {
		length := outputs[p.caches[0].output].Size(p.caches[0].axis)
		updates := []value{p.length.Becomes(frontend.Full(tensor.Int64, length))}
		for _, c := range p.caches {
			present := outputs[c.output]
			next := starts[present].whole
			if next.IsZero() { // the model made it in some other way than by appending
				next = withRoom(present, c.state.Size(c.axis), present.Size(c.axis)).Pad(c.axis, 0, c.state.Size(c.axis).Sub(present.Size(c.axis)), 0)
			}
			updates = append(updates, c.state.Becomes(next.RequireEqual(present.Size(c.axis), length, "all presents to have one length")))
		}
		results := withoutPresents(p, outputs)
		results[0] = results[0].After(updates...)
		return results
	})
}

func withRoom(x value, capacity, length dim) value {
	return x.RequireAtLeast(capacity, length, fmt.Sprintf("the past and the new tokens to fit in the cache's capacity of %v", capacity))
}

// cat is [frontend.Cat], but appends to a past in its cache.
func (t *tracing) cat(axis int, parts ...value) value {
	if c, kept := t.starts[parts[0]]; kept && len(parts) == 2 && parts[1].Rank() == c.whole.Rank() && (axis == c.axis || axis == c.axis-c.whole.Rank()) {
		start, x := parts[0].Size(axis), parts[1]
		end := start.Add(x.Size(axis))
		return t.grow(parts[0], end, func(whole value) value {
			return whole.MoveAxis(c.axis, 0).PutAt(frontend.MergeReplace, x.MoveAxis(c.axis, 0), frontend.Range(start, end, 1)).MoveAxis(0, c.axis)
		})
	}
	return frontend.Cat(axis, parts...)
}

// grow writes to the cache of a past, and returns its first length tokens.
func (t *tracing) grow(past value, length dim, write func(whole value) value) value {
	c := t.starts[past]
	c.whole = write(withRoom(c.whole, c.whole.Size(c.axis), length))
	present := c.whole.Narrow(c.axis, 0, length)
	t.starts[present] = c
	return present
}
