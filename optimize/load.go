package optimize

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/target"
)

// ErrNotOptimized is in the error of [Pipeline.LoadOptimized] when the workspace has no result for a
// model, for that model as it now is, or for the device. [Optimize] mends it.
var ErrNotOptimized = errors.New("it is not optimised")

// LoadOptimized switches every module to the best variant for a device, or none if there is an error.
// With [target.Auto] that is the selected variant, or the CPU's best where there is no GPU.
// Of the config it uses the Workspace and the Logger.
//
// A later call outside the recorded range is answered by the unoptimised model, and logged.
func (p *Pipeline) LoadOptimized(ctx context.Context, device target.Device, config ...Config) error {
	return p.exclusively(ctx, func(modules []*Module) (err error) {
		var step atomic.Pointer[string]
		defer drawSteps(&step)()
		var runners []engine.Runner
		defer func() {
			for _, unused := range runners {
				err = errors.Join(err, unused.Close())
			}
		}()
		for _, m := range modules {
			progress{step: &step}.show("%s: loading", printable(m.name))
			loaded, err := load(ctx, m, device, Config{}.with(config...).with(m.config).withDefaults())
			if err != nil {
				return m.blame(err)
			}
			runners = append(runners, loaded)
		}
		for i, m := range modules {
			runners[i] = m.exchange(runners[i])
		}
		return nil
	})
}

func load(ctx context.Context, m *Module, device target.Device, c Config) (engine.Runner, error) {
	f := folderOf(c.Workspace, m.name)
	saved, err := f.readStatus()
	if missing, ok := errors.AsType[*diag.FileError](err); ok && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: there is no %s\n  fix: call Optimize first, or give its Workspace in the config", ErrNotOptimized, missing.Path)
	} else if err != nil {
		return nil, err
	}
	v, err := bestFor(device, saved.Variants)
	if err != nil {
		return nil, err
	}
	logger := c.Logger.With("model", m.name, "variant", v.Name)
	model, e, err := restore(ctx, m.model, saved, f.path(v.Engine), logger)
	if err != nil {
		return nil, err
	}
	report, err := e.Report()
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	for _, note := range report.Notes {
		logger.Warn(note)
	}
	if t := report.Target; t.Device != v.Target.Device || t.Precision != v.Target.Precision {
		logger.Warn("the environment overrides the variant that was checked", "target", t)
	}
	reference := Config{Target: report.Target, ModelPrecision: saved.ModelPrecision}.referenceTarget()
	return &optimized{winner: e, unoptimized: compileLazily(model, reference), logger: logger, logged: map[string]bool{}}, nil
}

// bestFor returns the saved variant to run on a device.
func bestFor(device target.Device, variants []Variant) (Variant, error) {
	devices, err := devicesFor(target.Target{Device: device})
	if err != nil {
		return Variant{}, err
	}
	usable := filter(variants, func(v Variant) bool { return v.Engine != "" && slices.Contains(devices, v.Target.Device) })
	if len(usable) == 0 {
		return Variant{}, fmt.Errorf("%w for %s: no variant there was tried, passed and suited the strategy\n  fix: call Optimize with that device in the config's Target",
			ErrNotOptimized, devices[len(devices)-1])
	}
	return usable[max(slices.IndexFunc(usable, func(v Variant) bool { return v.Outcome == Selected }), 0)], nil
}
