// Package compare runs a model under a target beside float32, and finds where the two part.
package compare

import (
	"context"
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number/floats"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/tensor"
)

// bytesAtOnce bounds the inner values that one run keeps. A larger model is run several times.
const bytesAtOnce = 256 << 20

// A Comparison is of one call of one model.
type Comparison struct {
	trial     *builder.Trial
	program   *program.Program
	inputs    []*tensor.Tensor
	tolerance float64

	traced, named *ir.Graph         // the same nodes in the same order, before and after layers are named
	layers        map[string]string // their names, by origin
	values        []*value
}

// New returns a comparison in which a value strays if its relative error is above the tolerance.
func New(trial *builder.Trial, p *program.Program, inputs []*tensor.Tensor, tolerance float64) *Comparison {
	c := &Comparison{trial: trial, program: p, inputs: inputs, tolerance: tolerance}
	c.label()
	return c
}

// A Finding is how one value under the target stands to float32's.
type Finding struct {
	Origin string
	// Error is the norm of the difference over that of float32's value, where both are finite.
	Error float64
	// Largest is the greatest finite magnitude in float32.
	Largest float64
	// Spoilt counts the elements that are not finite under the target alone, and Inherent those that are not in float32.
	Spoilt, Inherent, Count int
	// AtEdge says that it is an input or an output as -io narrows it, which no pin changes.
	AtEdge bool

	position int
}

func (c *Comparison) strays(f Finding) bool { return f.Spoilt > 0 || f.Error > c.tolerance }

func (f *Finding) measure(got, want *tensor.Tensor) error {
	const masked = -1e30 // a score this low means the same as minus infinity
	ours, err := floats.Of(got)
	if err != nil {
		return err
	}
	exact, err := floats.Of(want)
	if f.Count = len(exact); err != nil || len(ours) != len(exact) { // a size that depends on data has changed
		f.Error = math.Inf(1)
		return err
	}
	var difference, norm float64
	for i, x := range exact {
		switch y := ours[i]; {
		case x-x != 0:
			f.Inherent++
		case x <= masked && y <= masked:
		case y-y != 0:
			f.Spoilt, f.Largest = f.Spoilt+1, max(f.Largest, math.Abs(x))
		default:
			difference, norm, f.Largest = difference+(x-y)*(x-y), norm+x*x, max(f.Largest, math.Abs(x))
		}
	}
	if difference > 0 {
		f.Error = math.Sqrt(difference / norm)
	}
	return nil
}

// survey compares the values in order, leaving out those that the passes fold or fuse away.
// Unless it is to see all, it may stop once one strays.
func (c *Comparison) survey(ctx context.Context, trial *builder.Trial, all bool) (findings []Finding, err error) {
	trials := [2]*builder.Trial{trial, trial.Exact()}
	var graphs [2]*ir.Graph
	for i, t := range trials {
		if graphs[i], err = t.Round(ctx, c.traced); err != nil {
			return nil, err
		}
	}
	var nodes [2][]*ir.Node
	ours, exact := lastByOrigin(graphs[0]), lastByOrigin(graphs[1])
	for _, v := range c.values {
		for _, position := range slices.Backward(v.parts) {
			origin := c.named.Nodes[position].Origin
			if x, y := ours[origin], exact[origin]; x != nil && y != nil && slices.Equal(x.Shape, y.Shape) {
				findings, nodes[0], nodes[1] = append(findings, Finding{Origin: v.origin, position: position}), append(nodes[0], x), append(nodes[1], y)
				break
			}
		}
	}
	for start, end := 0, 0; start < len(findings); start = end {
		for bytes := int64(0); end < len(findings) && bytes < bytesAtOnce; end++ {
			bytes += 4 * nodes[0][end].Count().Typical()
		}
		var results [2][]*tensor.Tensor
		for i, t := range trials {
			if results[i], err = c.compute(ctx, t, graphs[i], nodes[i][start:end]); err != nil {
				return nil, err
			}
		}
		for i := range end - start {
			if err := findings[start+i].measure(results[0][i], results[1][i]); err != nil {
				return nil, err
			}
		}
		if !all && slices.ContainsFunc(findings[start:end], c.strays) {
			return findings[:end], nil
		}
	}
	return findings, nil
}

// A Verdict is what a comparison has found.
type Verdict struct {
	Findings []Finding
	// Stray is the first value that parts from float32, if any.
	Stray *Finding
	// Inherent is the first value that is not finite in float32 either, and that makes an output so.
	Inherent *Finding
}

// Run compares every value.
func (c *Comparison) Run(ctx context.Context) (v Verdict, err error) {
	inner, err := c.survey(ctx, c.trial, true)
	if err != nil {
		return v, err
	}
	inputs, outputs, err := c.edges(ctx, c.trial)
	if err != nil {
		return v, err
	}
	v.Findings, v.Inherent = slices.Concat(inputs, inner, outputs), c.sourceOfNonFinite(inner)
	if i := slices.IndexFunc(v.Findings, c.strays); i >= 0 {
		v.Stray = &v.Findings[i]
	}
	return v, nil
}

// sourceOfNonFinite follows such values back from the outputs. An infinity that something absorbs,
// as softmax does a mask's, is on no such path.
func (c *Comparison) sourceOfNonFinite(findings []Finding) *Finding {
	seen, source := map[*ir.Node]*Finding{}, map[*ir.Node]*Finding{}
	for i, f := range findings {
		seen[c.named.Nodes[f.position]] = &findings[i]
	}
	earliest := func(first *Finding, nodes []*ir.Node) *Finding {
		for _, n := range nodes {
			if f := source[n]; f != nil && (first == nil || f.position < first.position) {
				first = f
			}
		}
		return first
	}
	for _, n := range c.named.Nodes {
		if own := seen[n]; own == nil || own.Inherent > 0 {
			source[n] = earliest(own, n.Args)
		}
	}
	return earliest(nil, c.named.Outputs)
}
