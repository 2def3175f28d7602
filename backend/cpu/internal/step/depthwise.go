package step

import (
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
)

// channelFilters is the packing of a depthwise convolution's weights as [tap, channel].
type channelFilters struct {
	kernels *kernel.Set
	weights operand
}

func (f *channelFilters) tactic() string { return "depthwise" }
func (f *channelFilters) size() int      { return f.weights.axes.count() }
func (f *channelFilters) tasks() int     { return f.weights.axes[1:].count() }

func (f *channelFilters) pack(w *worker, dst []float32, src []byte, tap int) {
	channels := f.weights.axes[0]
	from := checkedTile(src, 4, f.weights.offset+f.weights.axes[1:].offset(tap), axis{1, 0}, channels)
	w.move(f.kernels, kernel.Dense(dst[tap*channels.size:][:channels.size], 0), from, 1, channels.size)
}

// A depthwise convolution filters each channel by itself. A task is one line.
type depthwise struct {
	geometry
	kernels  *kernel.Set
	weights  *packer
	epilogue *program.Loop
	head     *program.Head
	spans    []span
	packed   []float32
}

// A span is a run of pixels in a line that have the same taps inside the image along the line.
type span struct{ start, pixels, firstTap, endTap int }

func newDepthwise(k *kernel.Set, g geometry, weights *packer, epilogue *program.Loop) *depthwise {
	d := &depthwise{geometry: g, kernels: k, weights: weights, epilogue: epilogue, head: epilogue.TakeHead()}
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
	image.Row = 4 * dx.step * dx.stride
	win := &w.window
	win.Src, win.Weights, win.Channels = image, unsafe.Pointer(unsafe.SliceData(d.packed)), d.channels
	for line := range w.tasks() {
		b := program.Block{Row: line * dx.out, Rows: dx.out, Cols: d.channels}
		finish, results := d.head.Locate(w.Memory, b)
		if !d.head.Complete {
			results = kernel.Dense(space[float32](w, 0, b.Rows*b.Cols), b.Cols)
		}
		lines = lines[:0]
		for tap := range d.dims[0].taps * dy.taps {
			if offset, inside := d.lineAt(line, tap/dy.taps, tap%dy.taps); inside {
				lines = append(lines, kernel.Tap{Src: 4 * offset, Weights: 4 * tap * dx.taps * d.channels})
			}
		}
		// The next line reads on from where this one ends, and a large image is in no cache.
		if win.AheadRate = 0; len(lines) > 0 {
			win.Ahead, win.AheadRate = uintptr(image.P)+uintptr(lines[len(lines)-1].Src+4*dy.stride), min(4, dx.step*dy.step)
		}
		for _, s := range d.spans {
			taps = taps[:0]
			for _, l := range lines {
				for tap := s.firstTap; tap < s.endTap; tap++ {
					taps = append(taps, kernel.Tap{Src: l.Src + 4*dx.source(s.start, tap)*dx.stride, Weights: l.Weights + 4*tap*d.channels})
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
