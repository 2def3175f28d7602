package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/tensor"
)

func calibrateCommand() *cobra.Command {
	var flags compileFlags
	var folder, saveTo string
	cmd := &cobra.Command{
		Use:     "calibrate MODEL|ENGINE --samples=DIR -o CACHE",
		Short:   "Find the range of each layer's input on samples, for int8 and fp8",
		Example: "  trident calibrate model.onnx --samples=samples -o model.calibration",
		Args:    oneFile,
		RunE:    func(cmd *cobra.Command, args []string) error { return calibrate(cmd, &flags, args[0], folder, saveTo) },
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&folder, "samples", "", samplesUsage)
	cmd.Flags().StringVarP(&saveTo, "output", "o", "", "the calibration cache to write")
	return cmd
}

func calibrate(cmd *cobra.Command, flags *compileFlags, path, folder, saveTo string) (err error) {
	if saveTo == "" {
		return errors.New("say where to save the cache, with -o FILE")
	}
	s, err := flags.open(cmd, path)
	if err != nil {
		return err
	}
	samples, err := s.listSamples(folder)
	if err == nil && !s.ranges.given() {
		err = s.rangeOver(samples)
	}
	if err := cmp.Or(s.sources.guard(cmd, output{"-o", saveTo}), err); err != nil {
		return err
	}
	e, err := s.compileAhead(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	stop := showProgress(cmd, "calibrating")
	calibration, err := e.CalibrateOver(cmd.Context(), func(yield func([]*tensor.Tensor, error) bool) {
		for _, found := range samples {
			if !yield(s.readSample(found)) {
				return
			}
		}
	})
	if stop(); err != nil {
		return err
	}
	if err := calibration.Save(saveTo); err != nil {
		return err
	}
	printLosses(cmd, calibration.Layers())
	printf(cmd, "saved %s, from %d samples\n", saveTo, len(samples))
	return nil
}

// rangeOver sets the ranges to the least that hold all of the samples.
func (s *subject) rangeOver(samples []sample) error {
	s.ranges.min, s.ranges.max = shapeList{}, shapeList{}
	for i, name := range s.names {
		least, most := slices.Clone(samples[0].shapes[i]), slices.Clone(samples[0].shapes[i])
		for _, found := range samples {
			if len(found.shapes[i]) != len(least) {
				return fmt.Errorf("input %q is %v in sample %s, but %v in %s", name, samples[0].shapes[i], samples[0].path, found.shapes[i], found.path)
			}
			for axis, size := range found.shapes[i] {
				least[axis], most[axis] = min(least[axis], size), max(most[axis], size)
			}
		}
		s.ranges.min[name], s.ranges.max[name] = least, most
	}
	return nil
}

func printLosses(cmd *cobra.Command, layers []engine.LayerLoss) {
	const shown = 10
	printf(cmd, "%d layers have weights; those that lose most in int8:\n", len(layers))
	for _, l := range layers[:min(len(layers), shown)] {
		printf(cmd, "  %6.2f%%  %q\n", 100*l.Loss, l.Name)
	}
}
