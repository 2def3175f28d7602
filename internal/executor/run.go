package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/tensor"
)

// A caller is what one call at a time needs: a stream on each device, arenas and bindings.
// A runtime keeps as many as it has lately had concurrent calls.
type caller struct {
	runtime *Runtime
	streams []backend.Stream
	sizes   []int64
	root    *frame
	staged  []holder // for the inputs that steps cannot read in place

	state    *State           // of the current call
	outputs  []*tensor.Tensor // of the current call; a nil one is to be made
	copyOut  []bool
	onDevice bool
	sliced   bool // the outputs have been provided, for more rows than the sizes say
	profile  *Profile
}

func (r *Runtime) acquire(stream uintptr) (*caller, error) {
	r.pool.Lock()
	var c *caller
	if last := len(r.idle) - 1; last >= 0 {
		c, r.idle = r.idle[last], r.idle[:last]
		r.unused = min(r.unused, last)
	}
	r.pool.Unlock()
	if c == nil {
		c = &caller{runtime: r, sizes: r.presumed(nil),
			staged: make([]holder, len(r.root.Inputs)), copyOut: make([]bool, len(r.root.Outputs))}
		for _, device := range r.devices {
			s, err := device.NewStream()
			if err != nil {
				return nil, errors.Join(err, c.close())
			}
			c.streams = append(c.streams, s)
		}
		c.root = newFrame(c, r.root)
	}
	for i, s := range c.streams {
		if err := s.Begin(stream); err != nil {
			for _, begun := range c.streams[:i] {
				begun.End()
			}
			return nil, errors.Join(err, c.close())
		}
		stream = 0
	}
	return c, nil
}

func (r *Runtime) release(c *caller) {
	for _, s := range c.streams {
		s.End()
	}
	// The caller's tensors must not be kept alive until the next call.
	clear(c.root.memory)
	c.outputs, c.profile, c.state = nil, nil, nil
	r.pool.Lock()
	defer r.pool.Unlock()
	r.idle = append(r.idle, c)
	r.planTrim()
}

func (c *caller) close() (err error) {
	if c.root != nil && c.streams[0].Begin(0) == nil {
		c.root.close()
		for _, h := range c.staged {
			h.release(c.streams[0])
		}
		c.streams[0].End()
	}
	for _, s := range c.streams {
		err = errors.Join(err, s.Close())
	}
	return err
}

// A Call is the settings of one run.
type Call struct {
	// Stream, if not 0, is a CUDA stream of the caller's to work on.
	Stream uintptr
	// Detached lets the call return while its work is still in Stream.
	Detached bool
	// Profile, if not nil, gets the time of each step.
	Profile *Profile
	// State is what the call starts from and updates. A program that has state needs it.
	State *State
}

// Run fills outputs, which has an entry for each output of the model. It makes those that are nil,
// on the GPU if an input is there.
func (r *Runtime) Run(ctx context.Context, call Call, outputs, inputs []*tensor.Tensor) (err error) {
	if len(outputs) != len(r.program.Outputs) {
		return &diag.ShapeError{Kind: diag.WrongInput, Axis: -1,
			Problem: fmt.Sprintf("the model has %d outputs, but %d tensors were given for them", len(r.program.Outputs), len(outputs))}
	}
	c, err := r.acquire(call.Stream)
	if err != nil {
		return err
	}
	defer r.release(c)
	defer Contain(&err)
	if err := r.program.Solve(inputs, c.sizes); err != nil {
		return err
	}
	if err := r.checkOverlap(outputs, inputs); err != nil {
		return err
	}
	c.outputs, c.profile, c.state = outputs, call.Profile, call.State
	err = c.run(ctx, inputs)
	if detacher, can := c.streams[0].(backend.Detacher); can && call.Detached && err == nil {
		err = detacher.Detach()
	} else {
		// Waiting even after a failure keeps the device from touching the caller's tensors later.
		err = cmp.Or(err, c.streams[0].Wait())
	}
	if bad, ok := errors.AsType[*diag.IndexError](err); ok {
		bad.Index = ir.IndexAsWritten(bad.Index)
	}
	if err != nil {
		return r.adviseOnMemory(err, c.sizes)
	}
	if c.state != nil {
		c.state.Torn = false
	}
	runtime.KeepAlive(inputs) // the collector frees a tensor's GPU memory
	return nil
}

func (c *caller) run(ctx context.Context, inputs []*tensor.Tensor) error {
	root, stream := c.root, c.streams[0]
	c.onDevice = false
	for i, t := range inputs {
		c.onDevice = c.onDevice || t.Device() != nil
		memory, shared := stream.Share(t)
		if !shared {
			if err := c.staged[i].ensure(stream, root.bytes(root.Inputs[i])); err != nil {
				return err
			}
			memory = c.staged[i].Memory
			if err := stream.Upload(memory, t); err != nil {
				return fmt.Errorf("input %q: %w", c.runtime.program.Graph.Inputs[i].Name, err)
			}
		}
		root.provide(root.Inputs[i], memory)
	}
	if err := c.provideState(); err != nil {
		return err
	}
	if err := c.runRoot(ctx); err != nil {
		return err
	}
	if err := c.returnChanged(inputs); err != nil {
		return err
	}
	for i, t := range c.outputs {
		if c.copyOut[i] {
			if err := stream.Download(t, root.results[i].Memory); err != nil {
				return fmt.Errorf("output %q: %w", c.runtime.program.Outputs[i], err)
			}
		}
	}
	return nil
}

func (c *caller) launch(ctx context.Context, s *segment, b *binding, memory []backend.Memory) error {
	if c.state != nil && s.writesInput {
		c.state.Torn = true
	}
	if c.profile == nil {
		return b.Launch(ctx, memory)
	}
	seconds, err := b.Profile(ctx, memory)
	c.profile.add(s, seconds, c.sizes)
	return err
}

// provideOutputs runs once the outputs' shapes are known, which is after every size has been read.
func (c *caller) provideOutputs() (err error) {
	if c.sliced {
		return nil
	}
	root, stream := c.root, c.streams[0]
	for i, out := range root.Outputs {
		switch t := c.outputs[i]; {
		case t == nil && c.onDevice:
			c.outputs[i], err = stream.NewTensor(out.Buffer.DType, root.shape(out))
		case t == nil:
			c.outputs[i], err = tensor.New(out.Buffer.DType, root.shape(out)...)
		case !c.fits(t, out):
			err = &diag.ShapeError{Kind: diag.WrongInput, Axis: -1, Fix: "pass a tensor of that type and shape, or nil to have one made",
				Problem: fmt.Sprintf("output %q is %v%v in this call, but the tensor given for it is %v", c.runtime.program.Outputs[i], out.Buffer.DType, root.shape(out), t)}
		}
		if err != nil {
			return err
		}
		memory, shared := stream.Share(c.outputs[i])
		if c.copyOut[i] = !shared; shared {
			root.provide(out, memory)
		} else if err := root.hold(i); err != nil {
			return err
		}
	}
	return nil
}

func (c *caller) fits(t *tensor.Tensor, out plan.Operand) bool {
	for axis, size := range out.Shape {
		if int64(t.Size(axis)) != size.Eval(c.sizes) {
			return false
		}
	}
	return t.DType() == out.Buffer.DType && t.Rank() == len(out.Shape)
}

func (r *Runtime) checkOverlap(outputs, inputs []*tensor.Tensor) error {
	for _, i := range r.program.Changed() {
		if overlaps(inputs[i], inputs[:i]) || overlaps(inputs[i], inputs[i+1:]) {
			name := r.program.Graph.Inputs[i].Name
			return &diag.ShapeError{Kind: diag.WrongInput, Input: name, Axis: -1, Fix: "give it memory of its own",
				Problem: fmt.Sprintf("the model changes input %q, but its tensor shares memory with another input", name)}
		}
	}
	for i, out := range outputs {
		if overlaps(out, inputs) || overlaps(out, outputs[:i]) {
			return &diag.ShapeError{Kind: diag.WrongInput, Axis: -1, Fix: "give each output memory of its own",
				Problem: fmt.Sprintf("the tensor for output %q shares memory with an input or another output", r.program.Outputs[i])}
		}
	}
	return nil
}

func overlaps(t *tensor.Tensor, others []*tensor.Tensor) bool {
	return t != nil && slices.ContainsFunc(others, func(other *tensor.Tensor) bool {
		if other == nil || (t.Device() == nil) != (other.Device() == nil) {
			return false
		}
		start, end := extent(t)
		otherStart, otherEnd := extent(other)
		return start != 0 && max(start, otherStart) < min(end, otherEnd)
	})
}

func extent(t *tensor.Tensor) (start, end uint64) {
	if start = uint64(uintptr(unsafe.Pointer(unsafe.SliceData(t.Bytes())))); t.Device() != nil {
		start = t.Device().Address()
	}
	return start, start + uint64(t.Len()*t.DType().Size())
}

// adviseOnMemory adds to an out-of-memory error the largest size of a dynamic axis that would fit.
func (r *Runtime) adviseOnMemory(err error, sizes []int64) error {
	short, ok := errors.AsType[*diag.MemoryError](err)
	if !ok || short.Fix != "" {
		return err
	}
	short.Fix = "use smaller inputs, or free memory on the device"
	for _, s := range r.program.Symbols {
		input, axis := r.program.Home(s.ID)
		if input < 0 {
			continue
		}
		trial := slices.Clone(sizes)
		for trial[s.ID] > s.Min && r.workingBytes(trial) > short.Free {
			trial[s.ID] -= 1 + (trial[s.ID]-s.Min)/32
		}
		if trial[s.ID] < sizes[s.ID] && r.workingBytes(trial) <= short.Free {
			short.Fix = fmt.Sprintf("a max of %d for %s would fit", r.program.Graph.Inputs[input].Shape[axis].Eval(trial), r.program.AxisName(input, axis))
			break
		}
	}
	return err
}

// workingBytes is what a call needs for its first arena, inputs and outputs.
func (r *Runtime) workingBytes(sizes []int64) int64 {
	total := r.root.first().arena.place(r.presumed(r.slicing.largest(sizes))).total
	for _, o := range slices.Concat(r.root.Inputs, r.root.Outputs) {
		total += max(o.Buffer.Count.EvalCapped(sizes, maxArena), 0) * int64(o.Buffer.DType.Size())
	}
	return total
}
