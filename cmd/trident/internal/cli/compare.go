package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/cmd/trident/internal/compare"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

type compareFlags struct {
	compileFlags
	tolerance float64
	all       bool
	writes    []string
}

func compareCommand() *cobra.Command {
	var flags compareFlags
	cmd := &cobra.Command{
		Use:     "compare MODEL|ENGINE [NAME=]FILE... --target=TARGET",
		Short:   "Run a target beside float32, and name the first node that is not finite or strays",
		Example: `  trident compare model.onnx x.npy --target="cuda -precision=fp16"`,
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.compare(cmd, args[0], args[1:]) },
	}
	flags.register(cmd)
	cmd.Flags().Float64Var(&flags.tolerance, "tolerance", 0.05, "the largest error of a value: the norm of its difference, over its norm in float32")
	cmd.Flags().BoolVar(&flags.all, "all", false, "list every value's error")
	cmd.Flags().StringArrayVar(&flags.writes, "write", nil, "write what a node gives under the target, as in NODE=FILE.npy; it may be repeated")
	return cmd
}

func (f *compareFlags) compare(cmd *cobra.Command, path string, files []string) (err error) {
	if !(f.tolerance >= 0) {
		return fmt.Errorf("--tolerance=%v must be 0 or more", f.tolerance)
	}
	c, t, err := f.prepare(cmd, path, files)
	if err == nil {
		err = f.writeValues(cmd, c)
	}
	if err != nil {
		return err
	}
	stop := showProgress(cmd, "comparing")
	verdict, err := c.Run(cmd.Context())
	if stop(); err != nil {
		return err
	}
	if f.print(cmd, verdict); verdict.Stray != nil && verdict.Stray.AtEdge {
		printf(cmd, "fix: use -io=fp32\n")
	} else if verdict.Stray != nil {
		stop := showProgress(cmd, "trying pins")
		t.Pin, err = c.Mend(cmd.Context(), verdict.Stray)
		if stop(); err != nil {
			return err
		}
		if t.Pin == "" && builder.DTypeOf(c.IO()) != 0 {
			printf(cmd, "fix: no pin mends it, so use -io=fp32, and if that is not enough -precision=fp32\n")
		} else if t.Pin == "" {
			printf(cmd, "fix: no pin mends it, so use -precision=fp32\n")
		} else {
			printf(cmd, "fix: nothing strays with %s\n", text.Line(strings.TrimPrefix(target.Target{Device: target.CPU, Pin: t.Pin}.String(), "cpu ")))
		}
	}
	if verdict.Stray != nil || verdict.Inherent != nil {
		return errReported
	}
	return nil
}

// prepare traces the model for the CPU, so that the target's GPU need not be there.
func (f *compareFlags) prepare(cmd *cobra.Command, path string, files []string) (_ *compare.Comparison, t target.Target, err error) {
	given := f.target != ""
	if t, err = target.Parse(f.target); err != nil {
		return nil, t, err
	} else if given {
		f.target = string(target.CPU)
	}
	s, err := f.open(cmd, path)
	if err != nil {
		return nil, t, err
	}
	f.sources.add("the calibration cache", t.Calibration)
	inputs, err := s.readInputs(files)
	if err != nil {
		return nil, t, err
	}
	e, err := s.compileAhead(shapesOf(inputs))
	if err != nil {
		return nil, t, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	report, err := e.Report()
	if err != nil {
		return nil, t, err
	} else if !given {
		t = report.Target
	}
	trial, p, err := (*builder.Engine)(e).NewTrial(t)
	if err != nil {
		return nil, t, err
	}
	if precision := trial.Target.Precision; trial.Target.Device == target.CPU && precision != "" && precision != target.FP32 {
		s.notef("the CPU rounds as a GPU would in %s; the order of sums differs", precision)
	}
	for i, n := range p.Inputs() {
		if inputs[i].DType().IsFloat() && n.DType.IsFloat() { // an engine's own may be narrower
			if inputs[i], err = inputs[i].Convert(n.DType); err != nil {
				return nil, t, err
			}
		}
	}
	return compare.New(trial, p, inputs, f.tolerance), t, nil
}

func (f *compareFlags) writeValues(cmd *cobra.Command, c *compare.Comparison) error {
	defer showProgress(cmd, "writing values")()
	var names []string
	var outputs []output
	for _, write := range f.writes {
		at := strings.LastIndexByte(write, '=')
		if at < 0 || at == len(write)-1 {
			return fmt.Errorf("--write=%s does not name a node and a file\n  fix: write it as in --write=NODE=value.npy", write)
		}
		names, outputs = append(names, write[:at]), append(outputs, output{"--write", write[at+1:]})
	}
	if err := f.sources.guard(cmd, outputs...); err != nil {
		return err
	}
	for i, name := range names {
		value, err := c.Value(cmd.Context(), name)
		if err == nil {
			err = atomicfile.Write(outputs[i].path, func(w io.Writer) error { return tensor.WriteNPY(w, value) })
		}
		if err != nil {
			return err
		}
		printf(cmd, "%s: %q %v\n", outputs[i].path, name, value)
	}
	return nil
}

func (f *compareFlags) print(cmd *cobra.Command, v compare.Verdict) {
	if f.all {
		printf(cmd, "%9s %9s %10s  %s\n", "error", "largest", "not finite", "value")
	}
	worst := 0.0
	for _, found := range v.Findings {
		if worst = max(worst, found.Error); f.all {
			printf(cmd, "%9.1e %9.3g %10d  %s\n", found.Error, found.Largest, found.Spoilt+found.Inherent, text.Line(found.Origin))
		}
	}
	if first := v.Inherent; first != nil {
		printf(cmd, "%s is not finite in float32 either, in %d of its %d elements\nfix: look at its inputs, with --write\n", text.Line(first.Origin), first.Inherent, first.Count)
	}
	switch first := v.Stray; {
	case first == nil:
		printf(cmd, "%d values are within %g of float32; the largest error is %.1e\n", len(v.Findings), f.tolerance, worst)
	case first.Spoilt > 0:
		printf(cmd, "%s is the first that is not finite, in %d of its %d elements; in float32 it reaches %.3g\n", text.Line(first.Origin), first.Spoilt, first.Count, first.Largest)
	default:
		printf(cmd, "%s is the first that strays, by %.2g of its norm\n", text.Line(first.Origin), first.Error)
	}
}
