package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/format/text"
)

func buildCommand() *cobra.Command {
	var flags compileFlags
	var saveTo string
	var dry bool
	cmd := &cobra.Command{
		Use:     "build MODEL -o ENGINE",
		Short:   "Compile an ONNX or .pt2 model for a range of shapes, and save the engine",
		Example: "  trident build model.onnx --minShapes=x:1x196x768 --optShapes=x:4x196x768 --maxShapes=x:32x196x768 -o model.engine",
		Args:    oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dry {
				return dryRun(cmd, &flags, args[0])
			}
			return build(cmd, &flags, args[0], saveTo)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVarP(&saveTo, "output", "o", "", "the engine file to write")
	cmd.Flags().BoolVar(&dry, "dry-run", false, "print the partitions and fallbacks, and compile and write nothing; the target's GPU need not be present")
	return cmd
}

func build(cmd *cobra.Command, flags *compileFlags, path, saveTo string) (err error) {
	if saveTo == "" {
		return errors.New("say where to save the engine, with -o FILE")
	}
	s, err := flags.open(cmd, path)
	if err == nil {
		err = s.sources.guard(cmd, output{"-o", saveTo})
	}
	if err != nil {
		return err
	}
	e, err := s.compileAhead(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	report, err := s.announce(e)
	if err = cmp.Or(err, cmd.Context().Err()); err == nil {
		err = e.Save(saveTo)
	}
	if err == nil {
		printReport(cmd, e, report)
		printf(cmd, "saved    %s\n", saveTo)
	}
	return err
}

func printReport(cmd *cobra.Command, e *engine.Engine, report engine.Report) {
	printf(cmd, "device   %s (%v)\n", report.Device, report.Target)
	for _, s := range report.Settings {
		if s.Source != builder.FromDefault {
			printf(cmd, "setting  %s=%s, from %s\n", s.Key, cmp.Or(s.Value, "default"), s.Source)
		}
	}
	for _, port := range e.Inputs() {
		printf(cmd, "input    %q %v[%s]\n", port.Name, port.DType, text.Line(strings.Join(port.Dims, ", ")))
	}
	for _, port := range e.Outputs() {
		printf(cmd, "output   %s %v[%s]\n", namesOf(port), port.DType, text.Line(strings.Join(port.Dims, ", ")))
	}
	if state := e.State(); len(state) > 0 {
		printf(cmd, "state    %d tensors, %.1f MiB in each session\n", len(state), mebibytes(report.StateBytes))
	}
	printf(cmd, "built    %d steps in %.2f s, compiling %d kernels\n", len(report.Steps), report.BuildTime.Seconds(), e.Stats().KernelsCompiled)
	printf(cmd, "memory   weights %.1f MiB, packed %.1f, with %.1f of originals %s\n", mebibytes(report.WeightBytes), mebibytes(report.PackedBytes),
		mebibytes(report.OriginalBytes), map[bool]string{false: "in memory", true: "on disk"}[report.OriginalsOnDisk])
	printf(cmd, "         arena at max %.1f MiB, of which %.1f are live at once\n", mebibytes(report.ArenaBytes), mebibytes(report.LiveBytes))
	for _, f := range report.Fallbacks {
		printf(cmd, "on host  %s, from %s: %s\n", text.Line(f.Op), text.Line(f.Origin), text.Line(f.Reason))
	}
	for _, step := range report.Steps {
		if step.Tactic == "plain" {
			printf(cmd, "slow     %s, from %s, fits no tile of its device's, and uses no tensor cores\n", step.Kind, text.Line(step.Origin))
		}
	}
	for _, f := range report.SpelledOut {
		printf(cmd, "slow     %s, from %s, is spelled out: %s\n", text.Line(f.Op), text.Line(f.Origin), text.Line(f.Reason))
	}
}

func namesOf(port engine.Port) string {
	if port.Alias == "" {
		return strconv.Quote(port.Name)
	}
	return fmt.Sprintf("%q (%q)", port.Name, port.Alias)
}

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }
