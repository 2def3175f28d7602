package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/cmd/trident/internal/trtexec"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/format/store"
)

func shapesByInput(text string, names []string) ([][]int, error) {
	var list shapeList
	if err := list.Set(text); err != nil {
		return nil, err
	}
	return list.byInput(names)
}

// build opens the model before it says anything, so that a wrong path is the first and only error.
func (x *execution) build(path string) (*engine.Engine, error) {
	if store.Sniff(path) != "" {
		return nil, fmt.Errorf("%s is Trident's own file, not a model\n  fix: pass an engine with --loadEngine", path)
	}
	s, err := (&compileFlags{}).open(x.cmd, path)
	if err != nil {
		return nil, err
	}
	if s.target, err = x.Target(""); err == nil {
		s.sources.addModel(path, s.module, s.target)
		err = cmp.Or(x.guard(s.sources), x.CheckDLA())
	}
	if err != nil {
		return nil, err
	}
	x.log.Warn(x.Notes...)
	options := []aot.Option{aot.WithTarget(s.target)}
	for number, given := range x.Profiles {
		if number > 0 && given == (trtexec.Profile{}) {
			return nil, fmt.Errorf("profile %d has no shapes\n  fix: put its --minShapes, --optShapes and --maxShapes after --profile=%[1]d", number)
		}
		profile, err := x.profile(s, given)
		if err != nil {
			return nil, err
		}
		options = append(options, profile)
	}
	defer showProgress(x.cmd, "compiling")()
	e, err := aot.CompileContext(x.cmd.Context(), s.takeModule(), options...)
	if len(x.Profiles) == 1 { // the advice is written as the flags of one profile
		err = s.explain(err)
	}
	return e, err
}

func (x *execution) guard(read sources) error {
	read.add("an input", slices.Collect(maps.Values(x.InputFiles))...)
	read.add("the calibration cache", x.Calibration)
	return read.guard(x.cmd, output{"--saveEngine", x.SaveEngine}, output{"--exportOutput", x.ExportOutput}, output{"--exportTimes", x.ExportTimes},
		output{"--exportProfile", x.ExportProfile}, output{"--exportLayerInfo", x.ExportLayerInfo})
}

// profile gives an input with no range its --shapes, and failing that a size of 1 where the model has none.
func (x *execution) profile(s *subject, given trtexec.Profile) (aot.Profile, error) {
	s.ranges = rangeFlags{}
	if err := cmp.Or(s.ranges.min.Set(given.Min), s.ranges.opt.Set(given.Opt), s.ranges.max.Set(given.Max)); err != nil {
		return nil, err
	}
	ranges, errRanges := s.ranges.byInput(s.names)
	shapes, errShapes := shapesByInput(x.Shapes, s.names)
	if err := cmp.Or(errRanges, errShapes); err != nil {
		return nil, err
	}
	for i, shape := range shapes {
		if ranges[i].opt == nil && shape != nil && !s.followsOthers(i, ranges) {
			ranges[i] = shapeRange{shape, shape, shape}
		}
	}
	profile := make(aot.Profile, len(ranges))
	for i, r := range ranges {
		profile[i] = aot.Input{Name: s.names[i], Min: r.min, Opt: r.opt, Max: r.max}
		unbounded := slices.ContainsFunc(s.inputs[i].Shape, func(a frontend.Axis) bool { return a.Dynamic && a.Max == 0 })
		if r.opt == nil && unbounded && !s.followsOthers(i, ranges) {
			for _, axis := range s.inputs[i].Shape {
				size := axis.Size
				if axis.Dynamic {
					size = max(max(axis.Scale, 1)+axis.Offset, axis.Min)
				}
				profile[i].Shape = append(profile[i].Shape, size)
			}
			x.log.Warn(fmt.Sprintf("input %q is dynamic, but no shapes were given for it, so it is built for %s", s.names[i], shapeText(profile[i].Shape)))
		}
	}
	return profile, nil
}

func (x *execution) load(path string) (*engine.Engine, error) {
	var options []engine.LoadOption
	read := sources{{path, "the engine"}}
	if x.ChangesDevice() {
		saved, err := store.Load(path, store.EngineFile)
		if err != nil {
			return nil, err
		}
		t, err := x.Target(saved.Target)
		if err != nil {
			return nil, err
		}
		options = append(options, engine.WithTarget(t))
		read.addModel(path, nil, t)
	}
	if err := x.guard(read); err != nil {
		return nil, err
	}
	stop := showProgress(x.cmd, "loading")
	e, err := engine.Load(x.cmd.Context(), path, options...)
	if stop(); err != nil {
		return nil, err
	}
	if err := x.CheckDLA(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	x.log.Warn(x.Notes...)
	return e, nil
}
