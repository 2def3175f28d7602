package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
	"github.com/trident-compiler/trident/optimize"
	"github.com/trident-compiler/trident/target"
)

type optimizeFlags struct {
	compileFlags
	config          optimize.Config
	samples, output string
	precisions      []string
	batching, json  bool
}

func optimizeCommand() *cobra.Command {
	var f optimizeFlags
	cmd := &cobra.Command{
		Use:     "optimize MODEL --samples=DIR",
		Short:   "Find a model's shapes from samples, try each device and precision, and keep the best that is accurate",
		Example: "  trident optimize model.onnx --samples=samples -o model.engine",
		Args:    oneFile,
		RunE:    func(cmd *cobra.Command, args []string) error { return f.optimize(cmd, args[0]) },
	}
	flags, c := cmd.Flags(), &f.config
	flags.StringVar(&f.samples, "samples", "", samplesUsage)
	flags.StringVarP(&f.output, "output", "o", "", "where to copy the selected engine")
	flags.StringVar(&f.target, "target", "", `the device and the options that the variants share, as in "cuda -pin=head:fp16" (default: the CPU and any GPU)`)
	flags.StringSliceVar(&f.dynamic, "dynamic", nil, "axes that an ONNX model fixes, to make dynamic, as in frames:0")
	flags.StringSliceVar(&f.precisions, "precisions", nil, "those to try besides fp32 (default tf32,fp16,bf16,int8,fp8)")
	flags.BoolVar(&f.batching, "batching", true, "axis 0 is a batch")
	flags.BoolVar(&f.json, "json", false, "print the status as one JSON object")
	flags.StringVar(&c.Workspace, "workspace", "", "the folder for the results, from which a killed run resumes (default trident-workspace)")
	flags.StringVar((*string)(&c.Strategy), "strategy", "", "min-latency (the default), max-throughput, max-throughput:BUDGET as in max-throughput:5ms, or variant:NAME")
	flags.Float64Var(&c.Tolerance, "tolerance", 0, "the most error, relative to an output's largest value (default 0.01)")
	flags.IntVar(&c.SampleCount, "sample-count", 0, "the most samples to check and calibrate on (default 100)")
	flags.IntVar(&c.MaxBatch, "max-batch", 0, "the end of the search for the largest useful batch (default 256)")
	flags.DurationVar(&c.TimingWindow, "timing-window", 0, "the least time to run each batch size for (default 200ms)")
	flags.BoolVar(&c.Verbose, "verbose", false, "log each step")
	flags.BoolVar(&c.Debug, "debug", false, "write the inputs and each variant's outputs to the workspace")
	return cmd
}

func (f *optimizeFlags) optimize(cmd *cobra.Command, path string) (err error) {
	switch {
	case store.Sniff(path) != "":
		return fmt.Errorf("%s already has its ranges\n  fix: give the ONNX or .pt2 model", path)
	case cmd.Flags().Changed("tolerance") && f.config.Tolerance == 0:
		return errors.New("the tolerance must be above 0\n  fix: for next to none, give --tolerance=1e-30")
	}
	s, err := f.open(cmd, path)
	if err != nil {
		return err
	}
	samples, err := readSamples(s, f.samples)
	if err != nil {
		return fmt.Errorf("model %s: %w", path, err)
	}
	if err := cmp.Or(s.sources.guard(cmd, output{"-o", f.output}), f.guardDebugFiles()); err != nil {
		return err
	}
	var pipeline optimize.Pipeline
	defer func() { err = errors.Join(err, pipeline.Close()) }()
	model := pipeline.Wrap(stem(path), s.module)
	run := func(ctx context.Context, found sample) error {
		inputs, err := s.readSample(found)
		if err != nil {
			return err
		}
		if _, err := model.Run(ctx, inputs...); err != nil {
			return fmt.Errorf("%s: %w", found.path, err)
		}
		return nil
	}
	status, err := optimize.Optimize(cmd.Context(), &pipeline, run, samples, f.fullConfig(cmd, s.target))
	if f.json && len(status.Models) > 0 {
		err = errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(status))
	}
	if err != nil {
		return err
	}
	return f.deliver(cmd, status)
}

func readSamples(s *subject, folder string) (samples []optimize.Sample[sample], err error) {
	listed, err := s.listSamples(folder)
	for _, found := range listed {
		batch := 1
		if len(found.shapes) > 0 && len(found.shapes[0]) > 0 {
			batch = found.shapes[0][0]
		}
		samples = append(samples, optimize.Sample[sample]{Batch: batch, Data: found})
	}
	return samples, err
}

// guardDebugFiles refuses inputs among the files that --debug replaces.
func (f *optimizeFlags) guardDebugFiles() error {
	if !f.config.Debug {
		return nil
	}
	workspace := realPath(f.config.ToMap()["workspace"].(string))
	for _, in := range f.sources {
		relative, _ := filepath.Rel(workspace, realPath(in.path))
		if parts := strings.Split(filepath.ToSlash(relative), "/"); len(parts) > 3 && parts[0] != ".." && parts[1] == "debug" {
			return fmt.Errorf("--debug would overwrite %s, %s\n  fix: copy it out of the workspace", in.role, in.path)
		}
	}
	return nil
}

func (f *optimizeFlags) fullConfig(cmd *cobra.Command, t target.Target) optimize.Config {
	c := f.config
	c.Target, c.Batching, c.Logger = t, &f.batching, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	for _, p := range f.precisions {
		c.Precisions = append(c.Precisions, target.Precision(p))
	}
	return c
}

// deliver says where the selected engine is, after copying it if that was asked for.
func (f *optimizeFlags) deliver(cmd *cobra.Command, status optimize.Status) error {
	if !f.json {
		printf(cmd, "%v", status)
	}
	var path string
	for _, v := range status.Models[0].Variants {
		if v.Outcome == optimize.Selected {
			path = filepath.Join(status.Models[0].Folder, v.Engine)
		}
	}
	if f.output != "" {
		if err := copyFile(f.output, path); err != nil {
			return fmt.Errorf("%w\n  fix: the engine is kept as %s; copy that", err, path)
		}
		path = f.output
	}
	if !f.json {
		printf(cmd, "saved %s\n", path)
	}
	return nil
}

func copyFile(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // it was only read
	return atomicfile.Write(to, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}
