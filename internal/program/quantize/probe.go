package quantize

import (
	"fmt"
	"math"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number/floats"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/tensor"
)

// A Probe gathers statistics of each layer that has weights, over calls of its Program.
type Probe struct {
	// Program takes the model's inputs, and gives the statistics of one call.
	Program *program.Program

	layers  []Layer
	digests []Digests
	totals  []moments
	sums    [][]float64 // of each channel
}

// moments describes a layer's input and its result, in the order of the program's outputs. The sums of its channels follow.
type moments struct{ least, most, inputSquares, inputs, resultSquares, results float64 }

const outputsPerLayer = 7

// NewProbe returns a probe that has seen nothing.
func NewProbe(p *program.Program) *Probe {
	g, layers := WeightedLayers(p.Graph)
	probe, observed := &Probe{layers: layers, digests: digestsOf(g, layers)}, *p
	var outputs []*ir.Node
	for _, l := range probe.layers {
		x, y := l.Args[0], l.Node
		outputs = append(outputs, overAll(ir.Min, x), overAll(ir.Max, x),
			overAll(ir.Add, ir.Apply(ir.Mul, x, x)), ir.NewSize(x.Count()), overAll(ir.Add, ir.Apply(ir.Mul, y, y)), ir.NewSize(y.Count()), l.channelSums())
		probe.totals, probe.sums = append(probe.totals, moments{}), append(probe.sums, make([]float64, l.Channels()))
	}
	// The state goes on from one sample to the next, and the samples themselves stay as they are.
	observed.Outputs, observed.Updates = make([]string, len(outputs)), p.Updates[len(p.Changed()):]
	outputs = append(outputs, g.Outputs[len(g.Outputs)-len(p.State):]...)
	observed.Graph = ir.NewGraph(g.Inputs, outputs, slices.Concat(g.Nodes, outputs), g.Checks)
	probe.Program = &observed
	return probe
}

// overAll reduces in two steps, since a device spreads a reduction's results over its threads.
func overAll(combine ir.Op, x *ir.Node) *ir.Node {
	last := x.Rank() - 1
	return x.Reduce(combine, last).Reduce(combine, ir.Axes(last)...)
}

// Add takes in the outputs of one call.
func (p *Probe) Add(outputs []*tensor.Tensor) error {
	values := make([][]float64, len(outputs))
	for i, output := range outputs {
		host, err := output.Host()
		if err != nil {
			return err
		}
		if values[i], err = floats.Of(host); err != nil {
			return err
		}
	}
	totals := slices.Clone(p.totals)
	for i, t := range totals {
		v := slices.Concat(values[i*outputsPerLayer:][:outputsPerLayer-1]...)
		totals[i] = moments{min(t.least, v[0]), max(t.most, v[1]), t.inputSquares + v[2], t.inputs + v[3], t.resultSquares + v[4], t.results + v[5]}
		if !(totals[i].most-totals[i].least < math.Inf(1)) {
			return &diag.ModelError{Node: p.layers[i].Origin, Problem: "its input has a NaN or an infinity", Fix: "calibrate on samples that give finite values"}
		}
	}
	p.totals = totals
	for i, sums := range p.sums {
		for channel, sum := range values[(i+1)*outputsPerLayer-1] {
			sums[channel] += sum
		}
	}
	return nil
}

// Table returns what the probe has seen.
func (p *Probe) Table() (Table, error) {
	table := Table{}
	for i, l := range p.layers {
		t := p.totals[i]
		if t.inputs == 0 && l.Args[0].Count().UpperBound() > 0 {
			return nil, fmt.Errorf("no sample gives %s any input\n  fix: add samples that reach it", l.Origin)
		}
		r := Range{Min: float32(t.least), Max: float32(t.most), Centres: t.centres(p.sums[i]), Weights: p.digests[i]}
		if w := WeightsOf(l.Node, math.MaxInt8); w != nil {
			r.Loss = t.loss(r, w)
		}
		table[l.Name] = r
	}
	return table, nil
}

// loss takes each rounding error to be uniform over its step, and independent of the others.
func (t moments) loss(r Range, w *Weights) float64 {
	_, step := r.Grid()
	depth := float64(len(w.values) / len(w.Steps))
	noise := depth / 12 * (float64(step)*float64(step)*meanSquare(w.values) + meanSquare(w.Steps)*t.inputSquares/t.inputs)
	if loss := math.Sqrt(noise * t.results / t.resultSquares); loss < math.Inf(1) {
		return loss
	}
	return 0 // the result is empty or all zeros
}
