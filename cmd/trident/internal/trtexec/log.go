package trtexec

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/tensor"
)

// A Log writes lines in trtexec's form: information to Out, and warnings and errors to Err.
type Log struct{ Out, Err io.Writer }

func write(w io.Writer, severity, text string) {
	stamp := time.Now().Format("[01/02/2006-15:04:05]")
	// Only the first line has the tag, so that one error counts as one.
	_, _ = fmt.Fprintf(w, "%s [%s] %s\n", stamp, severity, strings.ReplaceAll(text, "\n", "\n  ")) // there is nowhere left to report a failure
}

// Infof writes a line of information.
func (l Log) Infof(format string, args ...any) { write(l.Out, "I", fmt.Sprintf(format, args...)) }

// Warn writes a line for each warning.
func (l Log) Warn(warnings ...string) {
	for _, text := range warnings {
		write(l.Err, "W", text)
	}
}

// Error writes an error.
func (l Log) Error(err error) { write(l.Err, "E", err.Error()) }

// Status writes the first or last line, whose state is RUNNING, PASSED or FAILED.
func (l Log) Status(state string, args []string) {
	_, _ = fmt.Fprintf(l.Out, "&&&& %s Trident.exec # trident exec %s\n", state, strings.Join(args, " "))
}

func milliseconds(d time.Duration) float64 { return float64(d) / 1e6 }

func (c Call) latency() time.Duration  { return c.End - c.Start }
func (c Call) upload() time.Duration   { return c.Uploaded - c.Start }
func (c Call) compute() time.Duration  { return c.Computed - c.Uploaded }
func (c Call) download() time.Duration { return c.End - c.Computed }

// A series is some times in milliseconds, in order of size. It is never empty.
type series []float64

func seriesOf[T any](items []T, phase func(T) time.Duration) series {
	s := make(series, len(items))
	for i, item := range items {
		s[i] = milliseconds(phase(item))
	}
	slices.Sort(s)
	return s
}

func (s series) sum() (total float64) {
	for _, ms := range s {
		total += ms
	}
	return total
}

func (s series) mean() float64   { return s.sum() / float64(len(s)) }
func (s series) median() float64 { return (s[(len(s)-1)/2] + s[len(s)/2]) / 2 }

// percentile returns the least time that p percent of the times do not exceed.
func (s series) percentile(p float64) float64 {
	return s[max(int(math.Ceil(p*float64(len(s))/100))-1, 0)]
}

// decimal writes six significant digits and no exponent, which scripts' patterns do not expect.
func decimal(x float64) string {
	if x <= 0 || math.IsInf(x, 0) {
		return "0"
	}
	return fmt.Sprintf("%.*f", max(5-int(math.Floor(math.Log10(x))), 0), x)
}

func (s series) describe(percentiles []float64) string {
	text := fmt.Sprintf("min = %s ms, max = %s ms, mean = %s ms, median = %s ms", decimal(s[0]), decimal(s[len(s)-1]), decimal(s.mean()), decimal(s.median()))
	for _, p := range percentiles {
		text += fmt.Sprintf(", percentile(%g%%) = %s ms", p, decimal(s.percentile(p)))
	}
	return text
}

// maxTraceLines keeps a fast model, which makes a million calls, from flooding the log.
const maxTraceLines = 100

// Summary writes the trace details and the performance summary.
func (l Log) Summary(trace Trace, o *Options) {
	calls := trace.Calls
	ends := seriesOf(calls, func(c Call) time.Duration { return c.End - calls[0].Start })
	seconds := ends[len(ends)-1] / 1e3
	l.Infof("Warmup completed %d queries over %g ms", trace.WarmUps, milliseconds(o.Timing.WarmUp))
	l.Infof("Timing trace has %d queries over %s s", len(calls), decimal(seconds))
	l.Infof("=== Trace details ===")
	for i := range min(len(calls)/o.AverageOver, maxTraceLines) {
		group := calls[i*o.AverageOver:][:o.AverageOver]
		compute := decimal(seriesOf(group, Call.compute).mean())
		l.Infof("Average on %d runs - GPU latency: %s ms - Host latency: %s ms (enqueue %s ms)", len(group), compute, decimal(seriesOf(group, Call.latency).mean()), compute)
	}
	compute := seriesOf(calls, Call.compute)
	l.Infof("=== Performance summary ===")
	l.Infof("Throughput: %s qps", decimal(float64(len(calls))/seconds))
	l.Infof("Latency: %s", seriesOf(calls, Call.latency).describe(o.Percentiles))
	l.Infof("Enqueue Time: %s", compute.describe(o.Percentiles)) // a call returns only when its work is done
	l.Infof("H2D Latency: %s", seriesOf(calls, Call.upload).describe(o.Percentiles))
	l.Infof("GPU Compute Time: %s", compute.describe(o.Percentiles))
	l.Infof("D2H Latency: %s", seriesOf(calls, Call.download).describe(o.Percentiles))
	l.Infof("Total Host Walltime: %s s", decimal(seconds))
	l.Infof("Total GPU Compute Time: %s s", decimal(compute.sum()/1e3))
}

func layerName(s engine.Step) string { return strings.TrimSpace(s.Origin + " [" + s.Kind + "]") }

// Layers writes a line for each step.
func (l Log) Layers(steps []engine.Step) {
	l.Infof("Layer Information:")
	for _, layer := range layersOf(steps) {
		l.Infof("Name: %s, LayerType: %s, Output: %s, TacticName: %s", layer.Name, layer.LayerType, layer.Output, layer.TacticName)
	}
}

// Profile writes the time of each layer.
func (l Log) Profile(layers []LayerTime) {
	l.Infof("=== Profile (%d iterations ) ===", profileRuns)
	l.Infof("%12s %12s %12s %9s   %s", "Time(ms)", "Avg.(ms)", "Median(ms)", "Time(%)", "Layer")
	for _, row := range profileRows(layers) {
		l.Infof("%12.2f %12.4f %12.4f %9.1f   %s", row.Time, row.Average, row.Median, row.Percentage, row.Name)
	}
}

// Outputs writes each output's name, shape and values.
func (l Log) Outputs(ports []engine.Port, outputs []*tensor.Tensor) error {
	l.Infof("Output Tensors:")
	for i, t := range outputs {
		values, err := valuesOf(t)
		if err != nil {
			return err
		}
		l.Infof("%s: (%s)", ports[i].Name, dimensions(t))
		l.Infof("%s", strings.Join(values, " "))
	}
	return nil
}
