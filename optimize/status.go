package optimize

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A Status is what [Optimize] found. It can be written as JSON, and prints as tables.
type Status struct {
	Models []ModelStatus `json:"models"`
}

// A ModelStatus is what was found for one model.
type ModelStatus struct {
	Name string `json:"name"`
	// Folder is the model's part of the workspace.
	Folder string `json:"folder,omitempty"`
	// Calls counts the recorded calls, and Checked those that variants were checked on.
	Calls    int       `json:"calls"`
	Checked  int       `json:"checked"`
	Inputs   []Input   `json:"inputs"`
	Strategy Strategy  `json:"strategy"`
	Variants []Variant `json:"variants"`
}

// An Input is what a model was seen to receive.
type Input struct {
	Name  string       `json:"name"`
	DType tensor.DType `json:"dtype"`
	Axes  []Axis       `json:"axes"`
}

// An Axis has the least, median and greatest size that it was called with, except that a batch starts at 1.
type Axis struct {
	Min int `json:"min"`
	Opt int `json:"opt"`
	Max int `json:"max"`
	// Dim, if not empty, relates the axis to others: its size is Scale times a number that all
	// the axes with this Dim share. The batch is "batch".
	Dim   string `json:"dim,omitempty"`
	Scale int    `json:"scale,omitempty"`
}

// An Outcome says what became of a variant.
type Outcome string

// The outcomes.
const (
	Selected Outcome = "selected"
	Passed   Outcome = "passed"   // its checks, but the strategy did not choose it
	Rejected Outcome = "rejected" // by the tolerance, or by the Verify function
	Failed   Outcome = "failed"   // to build or to run
	Skipped  Outcome = "skipped"  // since the machine or the model has no use for its device or precision
)

// A Variant is one way to build a model.
type Variant struct {
	Name    string        `json:"name"`
	Target  target.Target `json:"target"`
	Outcome Outcome       `json:"outcome"`
	Reason  string        `json:"reason"`
	// Error is that of the worst output: for floats, the largest difference from the unoptimised
	// model over that output's largest magnitude; for others, the share of elements that differ.
	// It is the largest float64 if the shapes, or the places of NaNs and infinities, differ.
	Error float64 `json:"error"`
	// Latency is at the median recorded batch, and Throughput is the most in Timings. A variant that
	// does not pass is not timed.
	Latency    time.Duration `json:"latency_ns,omitempty"`
	Throughput float64       `json:"throughput,omitempty"`
	Timings    []Timing      `json:"timings,omitempty"`
	// Engine is the name of an engine file in the model's Folder. Only the best on each device has one.
	Engine string `json:"engine,omitempty"`
}

// A Timing is the median time of a call at one batch size.
type Timing struct {
	Batch   int           `json:"batch"`
	Latency time.Duration `json:"latency_ns"`
	// Throughput is the items of a batch that are done each second.
	Throughput float64 `json:"throughput"`
}

// String returns each model's inputs and its table of variants.
func (s Status) String() string {
	var b strings.Builder
	for i, m := range s.Models {
		if i > 0 {
			b.WriteByte('\n')
		}
		fmt.Fprintf(&b, "model %q: %d calls recorded, %d checked; strategy %s\n", m.Name, m.Calls, m.Checked, printable(string(m.Strategy)))
		for _, in := range m.Inputs {
			fmt.Fprintf(&b, "  input %v\n", in)
		}
		b.WriteString(variantTable(m.Variants))
	}
	return b.String()
}

// String returns text such as `"x" float32[24*batch 24..96 (opt 48), 16]`.
func (in Input) String() string {
	axes := make([]string, len(in.Axes))
	for i, a := range in.Axes {
		if axes[i] = program.Range(a.Min, a.Max); a.Min == a.Max {
			continue
		}
		if axes[i] += fmt.Sprintf(" (opt %d)", a.Opt); a.Dim != "" {
			axes[i] = printable(a.Dim) + " " + axes[i]
		}
		if a.Scale > 1 {
			axes[i] = fmt.Sprintf("%d*%s", a.Scale, axes[i])
		}
	}
	return fmt.Sprintf("%q %v[%s]", in.Name, in.DType, strings.Join(axes, ", "))
}

// variantTable puts the further lines of the reasons under the table, where they break no column.
func variantTable(variants []Variant) string {
	rows, advice := "  variant\terror\tlatency\tthroughput\toutcome\treason\n", ""
	for _, v := range variants {
		difference, latency, throughput := "-", "-", "-"
		if v.Outcome != Failed && v.Outcome != Skipped && v.Error != incomparable {
			difference = fmt.Sprintf("%.2g", v.Error)
		}
		if v.Latency > 0 {
			latency, throughput = fmt.Sprintf("%.3f ms", v.Latency.Seconds()*1e3), fmt.Sprintf("%.1f/s", v.Throughput)
		}
		reason, rest, _ := strings.Cut(v.Reason, "\n")
		rows += fmt.Sprintf("  %s\t%s\t%s\t%s\t%s\t%s\n", printable(v.Name), difference, latency, throughput, v.Outcome, printable(reason))
		for line := range strings.Lines(rest) {
			advice += fmt.Sprintf("  %s: %s\n", printable(v.Name), printable(strings.TrimSpace(line)))
		}
	}
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	_, _ = table.Write([]byte(rows)) // a Builder takes everything
	_ = table.Flush()
	return b.String() + advice
}

// printable keeps a model's or a user's text from steering a terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
