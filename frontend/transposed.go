package frontend

import "slices"

// ConvTranspose is the transpose of Conv, with weights of shape
// [in channels, out channels / groups, kernel...]. Pads remove elements from the result, and extra
// adds some at the end of each spatial axis.
func (x Value) ConvTranspose(weight Value, groups int, window Window, extra ...int) Value {
	g, kernel := window.geometry(x, groups), kernelShape(x, weight, groups)
	spatial := len(g.Strides)
	extra = perAxis("output pads", extra, spatial, 0)

	// Each phase of the stride is an ordinary convolution, with its own channels and some of the taps.
	// Interleaving the phases gives the result without multiplying by inserted zeros.
	w := weight.Reshape(groups, kernel[0]/groups, kernel[1:]).Transpose(1, 2).Flatten(0, 1)
	boxes := [][]phaseRun{nil} // of phases, in order, each with a run for each axis
	for i := spatial - 1; i >= 0; i-- {
		var wider [][]phaseRun
		for _, run := range phaseRuns(kernel[2+i], g.Strides[i], g.Dilations[i], len(boxes) == 1) {
			for _, box := range boxes {
				wider = append(wider, append([]phaseRun{run}, box...))
			}
		}
		boxes = wider
	}
	parts := make([]Value, len(boxes))
	for i, box := range boxes {
		parts[i] = x.convolvePhases(w, groups, kernel[1], box)
	}
	y := Cat(2, parts...)
	order, sizes := []int{0, 1, 2 + spatial}, y.Shape()[3:]
	y = y.Reshape(y.Size(0), groups, g.Strides, kernel[1], sizes)
	for i, stride := range g.Strides {
		order, sizes[i] = append(order, 3+spatial+i, 2+i), sizes[i].Mul(stride)
	}
	y = y.Permute(order...).Reshape(y.Size(0), groups*kernel[1], sizes)
	for i, stride := range g.Strides {
		length := x.Size(2 + i).Sub(1).Mul(stride).Add((kernel[2+i]-1)*g.Dilations[i] + 1 + extra[i] - g.After[i])
		y = y.Pad(2+i, -g.Before[i], length.Sub(y.Size(2+i)), 0)
	}
	return y
}

// A phaseRun is neighbouring phases of one axis that have as many taps, and so can share a convolution.
// Taps of zero would let all share one, but would spread an input that is not finite to results that do not read it.
type phaseRun struct {
	phases            int
	first, step, taps int // in the kernel, of the first phase; each later one has the taps that follow
	dilation          int // of the convolution
	before, after     int // positions that none of the taps reaches
}

func (r phaseRun) reach() int { return max(r.taps-1, 0) * r.dilation }

// phaseRuns divides the phases of a stride, into single ones unless they may share.
// Tap j adds to the results at j*dilation, and each stride after.
func phaseRuns(kernel, stride, dilation int, share bool) (runs []phaseRun) {
	step := 1
	for step*dilation%stride != 0 {
		step++
	}
	byPhase := make([]phaseRun, stride)
	for j := range min(step, kernel) {
		byPhase[j*dilation%stride] = phaseRun{first: j, step: step, taps: (kernel - j + step - 1) / step, dilation: step * dilation / stride, before: j * dilation / stride}
	}
	for _, r := range byPhase {
		r.phases, r.after = 1, (kernel-1)*dilation/stride-r.before-r.reach()
		if last := len(runs) - 1; share && last >= 0 && runs[last].taps == r.taps && (dilation == 1 || r.taps == 0) {
			runs[last].phases++
		} else {
			runs = append(runs, r)
		}
	}
	return runs
}

// convolvePhases takes weights of [groups * filters, channels, kernel...], and a run for each axis.
// It gives [batch, groups, phases * filters, positions...].
func (x Value) convolvePhases(w Value, groups, filters int, runs []phaseRun) Value {
	phases, window := 1, Window{}
	var sizes []Dim
	for i, r := range runs {
		phases, sizes = phases*r.phases, append(sizes, x.Size(2+i).Add(r.before+r.reach()+r.after))
		window.Pads, window.PadsAfter = append(window.Pads, r.before+r.reach()), append(window.PadsAfter, r.after+r.reach())
		window.Dilations = append(window.Dilations, r.dilation)
	}
	if slices.ContainsFunc(runs, func(r phaseRun) bool { return r.taps == 0 }) {
		return Full(x.DType(), 0, x.Size(0), groups, phases*filters, sizes)
	}
	for i, r := range runs {
		axis := 2 + i
		w = w.Pad(axis, -r.first, DimOf(r.first+r.taps*r.step).Sub(w.Size(axis)), 0)
		shape := w.Shape()
		w = w.Reshape(shape[:axis], r.taps, r.step, shape[axis+1:]).Narrow(axis+1, 0, r.phases).Flip(axis).MoveAxis(axis+1, 1).Flatten(0, 1)
	}
	// A phase's channels are neighbours, so that interleaving moves whole pixels where channels lie last.
	w = w.Reshape(groups, filters, phases, w.Shape()[1:]).Transpose(1, 2).Flatten(0, 2)
	return x.Conv(w, groups, window).Reshape(x.Size(0), groups, phases*filters, sizes)
}
