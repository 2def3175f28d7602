package trtexec

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/internal/host/stopwatch"
	"github.com/trident-compiler/trident/tensor"
)

// A Log writes lines in trtexec's form: information to Out, and warnings and errors to Err.
type Log struct{ Out, Err io.Writer }

func tag(severity string) string {
	return time.Now().Format("[01/02/2006-15:04:05] [") + severity + "] "
}

func write(w io.Writer, severity, message string) {
	_, _ = fmt.Fprintln(w, tag(severity)+message) // the command watches its output
}

// Infof writes a line of information.
func (l Log) Infof(format string, args ...any) {
	write(l.Out, "I", text.Line(fmt.Sprintf(format, args...)))
}

// Warn writes a line for each warning.
func (l Log) Warn(warnings ...string) {
	for _, warning := range warnings {
		write(l.Err, "W", text.Line(warning))
	}
}

// Error writes an error. Only its first line has the tag, so that one error counts as one.
func (l Log) Error(err error) {
	write(l.Err, "E", strings.ReplaceAll(text.Lines(err.Error()), "\n", "\n  "))
}

// Status writes the first or last line, whose state is RUNNING, PASSED or FAILED.
func (l Log) Status(state string, args []string) {
	_, _ = fmt.Fprintf(l.Out, "&&&& %s Trident.exec # trident exec %s\n", state, strings.Join(args, " "))
}

func milliseconds(d time.Duration) float64 { return float64(d) / 1e6 }

// decimal writes six significant digits and no exponent, which scripts' patterns do not expect.
func decimal(x float64) string {
	if x <= 0 || math.IsInf(x, 0) {
		return "0"
	}
	return fmt.Sprintf("%.*f", max(5-int(math.Floor(math.Log10(x))), 0), x)
}

func describe(s *stopwatch.Summary, percentiles []float64) string {
	ms := func(d time.Duration) string { return decimal(milliseconds(d)) }
	line := fmt.Sprintf("min = %s ms, max = %s ms, mean = %s ms, median = %s ms", ms(s.Min), ms(s.Max), decimal(s.Mean()/1e6), ms(s.Median()))
	for _, p := range percentiles {
		line += fmt.Sprintf(", percentile(%g%%) = %s ms", p, ms(s.Percentile(p)))
	}
	return line
}

// Summary writes the trace details and the performance summary.
func (l Log) Summary(trace *Trace, o *Options) {
	calls, seconds, runs := trace.latency.Count, (trace.end - trace.start).Seconds(), o.Timing.AverageOver
	l.Infof("Warmup completed %d queries over %g ms", trace.warmUps, milliseconds(o.Timing.WarmUp))
	l.Infof("Timing trace has %d queries over %s s", calls, decimal(seconds))
	l.Infof("=== Trace details ===")
	for _, g := range trace.groups[:min(calls/runs, maxGroups)] {
		compute := decimal(milliseconds(g.compute) / float64(runs))
		l.Infof("Average on %d runs - GPU latency: %s ms - Host latency: %s ms (enqueue %s ms)", runs, compute, decimal(milliseconds(g.latency)/float64(runs)), compute)
	}
	l.Infof("=== Performance summary ===")
	l.Infof("Throughput: %s qps", decimal(float64(calls)/seconds))
	l.Infof("Latency: %s", describe(&trace.latency, o.Percentiles))
	l.Infof("Enqueue Time: %s", describe(&trace.compute, o.Percentiles)) // a call returns only when its work is done
	l.Infof("H2D Latency: %s", describe(&trace.upload, o.Percentiles))
	l.Infof("GPU Compute Time: %s", describe(&trace.compute, o.Percentiles))
	l.Infof("D2H Latency: %s", describe(&trace.download, o.Percentiles))
	l.Infof("Total Host Walltime: %s s", decimal(seconds))
	l.Infof("Total GPU Compute Time: %s s", decimal(trace.compute.Sum.Seconds()))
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
		l.Infof("%s: (%s)", ports[i].Name, dimensions(t))
		line := bufio.NewWriter(l.Out)
		_, _ = line.WriteString(tag("I")) // Flush reports a failure
		if err := cmp.Or(writeValues(line, t, " ", strings.NewReplacer()), line.WriteByte('\n'), line.Flush()); err != nil {
			return err
		}
	}
	return nil
}
