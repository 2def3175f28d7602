package step

import (
	"math"
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/tensor"
)

// filtersChannels reports whether weights suit the depthwise kernel: each output reads one channel,
// and too few read the same to fill a product's panel. It sums integers as floats, which is exact
// for as many taps as this allows.
func filtersChannels(w operand, groups int, f kernel.Format) bool {
	const exactTaps = 1 << 24 / (255 * 128)
	return w.last(0).size == 1 && w.axes[0].size < 2*kernel.MaxLanes*groups &&
		(f == kernel.Float32 || f.IsInteger() && w.axes[1:].count() <= exactTaps)
}

// channelFilters is the packing of a depthwise convolution's weights as float32 [tap, output].
type channelFilters struct {
	kernels *kernel.Set
	weights operand
}

func (f *channelFilters) tactic() string {
	if f.weights.dtype == tensor.Int8 {
		return "depthwise-int8"
	}
	return "depthwise"
}

func (f *channelFilters) size() int  { return f.weights.axes.count() }
func (f *channelFilters) tasks() int { return f.weights.axes[1:].count() }

func (f *channelFilters) pack(w *worker, dst []float32, src []byte, tap int) {
	channels := f.weights.axes[0]
	from := checkedTile(src, f.weights.dtype.Size(), f.weights.offset+f.weights.axes[1:].offset(tap), axis{1, 0}, channels)
	w.call(f.kernels.Cast(f.weights.dtype, tensor.Float32), kernel.Dense(dst[tap*channels.size:][:channels.size], 0), from, from, 1, channels.size)
}

// A depthwise convolution filters each channel by itself. A task is one line.
type depthwise struct {
	geometry
	kernels  *kernel.Set
	weights  *packer
	epilogue *program.Loop
	head     *program.Head
	outputs  int
	widen    kernel.Func // if the image's lines must be staged, with a float32 for each output
	spans    []span
	packed   []float32
}

// A span is a run of pixels in a line that have the same taps inside the image along the line.
type span struct{ start, pixels, firstTap, endTap int }

func newDepthwise(k *kernel.Set, g geometry, outputs int, weights *packer, epilogue *program.Loop) *depthwise {
	d := &depthwise{geometry: g, kernels: k, outputs: outputs, weights: weights, epilogue: epilogue, head: epilogue.TakeHead()}
	if g.image.dtype != tensor.Float32 || outputs != g.channels {
		d.widen = k.Cast(g.image.dtype, tensor.Float32)
	}
	dx := &g.dims[2]
	for x := range dx.out {
		origin := dx.source(x, 0)
		s := span{x, 1, ceilDiv(max(0, -origin), dx.dilation), min(dx.taps, ceilDiv(max(0, dx.in-origin), dx.dilation))}
		if last := len(d.spans) - 1; last >= 0 && d.spans[last].firstTap == s.firstTap && d.spans[last].endTap == s.endTap {
			d.spans[last].pixels++
		} else {
			d.spans = append(d.spans, s)
		}
	}
	return d
}

func (d *depthwise) run(m *Machine) {
	d.packed = d.weights.ready(m)
	m.spread(d, d.lines(), m.threadsFor(d.epilogue.Count()*(d.taps()/2+d.epilogue.Cost())))
}

func (d *depthwise) work(w *worker) {
	dx, dy := &d.dims[2], &d.dims[1]
	lines, taps := space[kernel.Tap](w, 1, d.taps()), space[kernel.Tap](w, 2, d.taps())
	image := d.image.run(w.Memory, 0, d.image.axes.count())
	var staged stagedLines
	if d.widen != nil {
		count := d.dims[0].taps * dy.taps
		staged = stagedLines{space[float32](w, 3, count*dx.in*d.outputs+1), space[int](w, 4, count)[:0]}
		image = kernel.Dense(staged.values, 0)
	}
	image.Row = 4 * dx.step * d.outputs
	win := &w.window
	win.Src, win.Weights, win.Channels = image, unsafe.Pointer(unsafe.SliceData(d.packed)), d.outputs
	win.Integers = int(number.Truth(d.image.dtype != tensor.Float32))
	for line := range w.tasks() {
		b := program.Block{Row: line * dx.out, Rows: dx.out, Cols: d.outputs}
		finish, results := d.head.Locate(w.Memory, b)
		if !d.head.Complete {
			results = kernel.Dense(space[float32](w, 0, b.Rows*b.Cols), b.Cols)
		}
		lines = lines[:0]
		for tap := range d.dims[0].taps * dy.taps {
			if offset, inside := d.lineAt(line, tap/dy.taps, tap%dy.taps); inside {
				lines = append(lines, kernel.Tap{Src: 4 * offset, Weights: 4 * tap * dx.taps * d.outputs})
			}
		}
		// The next line reads on from where this one ends, and a large image is in no cache.
		if win.AheadRate = 0; d.widen != nil {
			d.stage(w, &staged, lines)
		} else if len(lines) > 0 {
			win.Ahead, win.AheadRate = uintptr(image.P)+uintptr(lines[len(lines)-1].Src+4*dy.stride), min(4, dx.step*dy.step)
		}
		for _, s := range d.spans {
			taps = taps[:0]
			for _, l := range lines {
				for tap := s.firstTap; tap < s.endTap; tap++ {
					taps = append(taps, kernel.Tap{Src: l.Src + 4*dx.source(s.start, tap)*d.outputs, Weights: l.Weights + 4*tap*d.outputs})
				}
			}
			win.Dst, win.Pixels, win.Taps, win.Finish = results.At(s.start, 0), s.pixels, taps, finish.At(s.start, 0)
			d.kernels.Filter(win)
		}
		if !d.head.Complete {
			w.Store(d.epilogue, b, results)
		}
	}
}

// stagedLines are the lines of an image that a worker has converted. Its next task reads most of them again.
type stagedLines struct {
	values []float32
	held   []int // for each line, its Src in the image
}

// stage points each of some lines at its converted copy.
func (d *depthwise) stage(w *worker, s *stagedLines, lines []kernel.Tap) {
	count, length := d.dims[2].in*d.channels, d.dims[2].in*d.outputs
	unwanted := func(src int) bool {
		return !slices.ContainsFunc(lines, func(l kernel.Tap) bool { return l.Src == src })
	}
	for _, l := range lines {
		if slices.Contains(s.held, l.Src) {
			continue
		}
		slot := slices.IndexFunc(s.held, unwanted)
		if slot < 0 {
			slot, s.held = len(s.held), append(s.held, 0)
		}
		s.held[slot] = l.Src
		line, src := s.values[slot*length:][:length], d.image.run(w.Memory, l.Src/4, count)
		w.call(d.widen, kernel.Dense(line[length-count:], 0), src, src, 1, count)
		held := count
		for ; d.kernels.Twice != nil && held > 0 && held%d.kernels.Lanes == 0 && length%(2*held) == 0; held *= 2 {
			src = kernel.Dense(line[length-held:], 0)
			w.call(d.kernels.Twice, kernel.Dense(line[length-2*held:], 0), src, src, 1, held)
		}
		if held < length {
			repeatEach(line, length/held)
		}
	}
	for i := range lines {
		lines[i].Src = 4 * length * slices.Index(s.held, lines[i].Src)
	}
}

// repeatEach fills a line with the values at its end, each repeated. No store overtakes the loads.
func repeatEach(line []float32, times int) {
	dst := unsafe.Pointer(&line[0])
	for i, x := range line[len(line)-len(line)/times:] {
		pair, at := uint64(math.Float32bits(x))*(1<<32+1), 4*i*times
		for j := 0; j < times-2; j += 2 {
			*(*uint64)(unsafe.Add(dst, at+4*j)) = pair
		}
		*(*uint64)(unsafe.Add(dst, at+4*times-8)) = pair
	}
}
