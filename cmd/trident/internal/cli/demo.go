package cli

import (
	"bytes"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/export"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

const demoPatches, demoWidth = 196, 768

func demoCommand() *cobra.Command {
	var text string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Compile one model in three ways, run it at several batches, and compare the bits",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			t, err := target.Parse(text)
			if err != nil {
				return err
			}
			return runDemo(cmd, t)
		},
	}
	cmd.Flags().StringVar(&text, "target", "", "auto (the default), cpu or cuda, then options")
	return cmd
}

func demoShape(batch int) []int { return []int{batch, demoPatches, demoWidth} }

func runDemo(cmd *cobra.Command, t target.Target) (err error) {
	model, before := demo.NewQKV(demoWidth), engine.Compilations()
	example, err := tensor.New(tensor.Float32, demoShape(4)...)
	if err != nil {
		return err
	}
	lazy := jit.Compile(model, jit.WithTarget(t))
	defer func() { err = errors.Join(err, lazy.Close()) }()
	eager, err := aot.CompileContext(cmd.Context(), model, aot.Input{Min: demoShape(1), Opt: demoShape(4), Max: demoShape(32)}, aot.WithTarget(t))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, eager.Close()) }()
	p, err := export.Export(model, []*tensor.Tensor{example}, export.Shapes{"x": {0: export.NewDim("bs", 1, 32)}})
	if err != nil {
		return err
	}
	exported, err := export.CompileContext(cmd.Context(), p, export.WithTarget(t))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, exported.Close()) }()
	report, err := eager.Report()
	if err != nil {
		return err
	}

	printf(cmd, "model   [batch, %d, %d] -> class token -> Linear(%d, %d) -> 12 heads\n", demoPatches, demoWidth, demoWidth, 3*demoWidth)
	printf(cmd, "device  %s (%v)\n", report.Device, report.Target)
	printf(cmd, "ranges  jit: marked 2..32; aot: min 1, opt 4, max 32; export: Dim bs 1..32\n\n")
	printf(cmd, "%5s %12s %12s %12s  %s\n", "batch", "jit µs", "aot µs", "export µs", "bits")
	for _, batch := range []int{2, 4, 7, 16} {
		x, err := randomInputs(eager, report.Target, [][]int{demoShape(batch)})
		if err == nil {
			err = jit.MarkDynamic(x[0], 0, 2, 32)
		}
		if err == nil {
			err = demoRow(cmd, x, lazy, eager, exported)
		}
		if err != nil {
			return err
		}
	}
	printf(cmd, "\n%d compilations in all, for 3 entry points\n", engine.Compilations()-before)
	return nil
}

func demoRow(cmd *cobra.Command, x []*tensor.Tensor, runners ...engine.Runner) error {
	printf(cmd, "%5d", x[0].Size(0))
	var results [][]byte
	for _, runner := range runners {
		outputs := make([]*tensor.Tensor, 1)
		_, times, err := timeCalls(cmd.Context(), runner, outputs, x, 20*time.Millisecond)
		if err != nil {
			return err
		}
		y, err := outputs[0].Host()
		if err != nil {
			return err
		}
		results = append(results, y.Bytes())
		printf(cmd, " %12.0f", microseconds(times.Median()))
	}
	for _, other := range results[1:] {
		if !bytes.Equal(other, results[0]) {
			printf(cmd, "  DIFFERENT\n")
			return errors.New("the entry points gave different results")
		}
	}
	printf(cmd, "  identical\n")
	return nil
}
