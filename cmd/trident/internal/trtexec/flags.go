package trtexec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A flag is one of trtexec's that has an effect here.
type flag struct {
	value  string // stands for its value in the help; empty for a switch
	help   string
	set    func(value string) error
	builds bool // it matters only to a build
}

func (f flag) building() flag {
	f.builds = true
	return f
}

func (o *Options) flags() map[string]flag {
	profile := &o.Profiles[o.profile]
	return map[string]flag{
		"onnx":          verbatim(&o.Model, "FILE", "the model: ONNX, or PyTorch's .pt2"),
		"loadEngine":    verbatim(&o.LoadEngine, "FILE", "an engine that Trident saved"),
		"saveEngine":    verbatim(&o.SaveEngine, "FILE", "where to save the engine"),
		"skipInference": toggle(&o.SkipInference, true, "stop after the build"),
		"buildOnly":     toggle(&o.SkipInference, true, "the older name of --skipInference"),
		"verbose":       toggle(&o.Verbose, true, "list the settings and the layers"),
		"help":          toggle(&o.Help, true, "print this"),
		"device":        count(&o.gpu, 0, "the GPU's ordinal"),
		"target":        verbatim(&o.baseTarget, "TARGET", `Trident's own settings, which the other flags add to, as in "cpu -threads=4"`),

		"minShapes":  verbatim(&profile.Min, "SHAPES", "the smallest input shapes, as in input:1x3x224x224").building(),
		"optShapes":  verbatim(&profile.Opt, "SHAPES", "the usual input shapes"),
		"maxShapes":  verbatim(&profile.Max, "SHAPES", "the largest input shapes").building(),
		"shapes":     verbatim(&o.Shapes, "SHAPES", "the shapes to run (default: opt)"),
		"profile":    {"N", "the profile that the shape flags after it belong to", o.selectProfile, true},
		"useProfile": count(&o.UseProfile, 0, "the profile to run"),

		"fp16":                     toggle(&o.fp16, true, "compute in fp16").building(),
		"bf16":                     toggle(&o.bf16, true, "compute in bf16").building(),
		"int8":                     toggle(&o.int8, true, "compute layers with weights in int8, and the rest in fp16; without --calib, only for timing").building(),
		"fp8":                      toggle(&o.fp8, true, "like --int8, in floats of 8 bits; from sm_89 on").building(),
		"best":                     toggle(&o.int8, true, "the fastest precision, which is --int8").building(),
		"calib":                    verbatim(&o.Calibration, "FILE", "the calibration cache, from trident calibrate").building(),
		"noTF32":                   toggle(&o.noTF32, true, "keep float32's accuracy").building(),
		"stronglyTyped":            toggle(&o.stronglyTyped, true, "compute in the model's own types").building(),
		"inputIOFormats":           formats(&o.InputTypes, "the inputs' types, as in fp16:chw"),
		"outputIOFormats":          formats(&o.OutputTypes, "the outputs' types"),
		"layerPrecisions":          {"NAME:fp32|fp16,...", "layers to keep at a higher precision; * stands for any text", o.setPins, true},
		"precisionConstraints":     {"none|prefer|obey", "none turns --layerPrecisions off, which is otherwise obeyed", o.setConstraints, true},
		"memPoolSize":              {"workspace:SIZE", "the limit on scratch memory, in MiB or with B, K, M or G", o.setPools, true},
		"workspace":                {"MIB", "the older form of --memPoolSize", o.setWorkspace, true},
		"builderOptimizationLevel": {"0..5", "4 and 5 time the candidate kernels", o.setLevel, true},
		"useDLACore":               {"N", "there is no DLA back end, so this needs --allowGPUFallback", o.setDLA, false},
		"allowGPUFallback":         toggle(&o.gpuFallback, true, "run elsewhere what a DLA core cannot"),

		"iterations":           count(&o.Timing.Iterations, 0, "the least number of timed calls (default 10)"),
		"duration":             span(&o.Timing.Duration, time.Second, "SECONDS", "the least time to run for (default 3); -1 runs until interrupted"),
		"warmUp":               span(&o.Timing.WarmUp, time.Millisecond, "MS", "how long to run before timing (default 200)"),
		"idleTime":             span(&o.Timing.Idle, time.Millisecond, "MS", "how long to sleep between calls"),
		"avgRuns":              count(&o.Timing.AverageOver, 1, "the calls in each line of the trace (default 10)"),
		"percentile":           {"P,...", "the percentiles to report (default 90,95,99)", o.setPercentiles, false},
		"infStreams":           count(&o.Timing.Streams, 1, "the number of concurrent callers"),
		"streams":              count(&o.Timing.Streams, 1, "the older name of --infStreams"),
		"noDataTransfers":      toggle(&o.Timing.Transfers, false, "leave inputs and outputs on the GPU"),
		"includeDataTransfers": toggle(&o.Timing.Transfers, true, "copy them in each call (the default)"),

		"loadInputs":              {"NAME:FILE,...", "raw bytes or .npy files, in place of random inputs; * stands for any text", o.setInputFiles, false},
		"dumpOutput":              toggle(&o.DumpOutput, true, "print the outputs"),
		"dumpProfile":             toggle(&o.DumpProfile, true, "print the time of each layer"),
		"dumpLayerInfo":           toggle(&o.DumpLayerInfo, true, "print the layers"),
		"dumpRefit":               toggle(&o.DumpWeights, true, "print the weights that can be refitted"),
		"dumpOptimizationProfile": toggle(&o.DumpRanges, true, "print the ranges of each profile"),
		"exportOutput":            verbatim(&o.ExportOutput, "FILE", "write the outputs as JSON"),
		"exportTimes":             verbatim(&o.ExportTimes, "FILE", "write the times of each call as JSON"),
		"exportProfile":           verbatim(&o.ExportProfile, "FILE", "write the time of each layer as JSON"),
		"exportLayerInfo":         verbatim(&o.ExportLayerInfo, "FILE", "write the layers as JSON"),
	}
}

// Usage returns the help.
func Usage() string {
	var b strings.Builder
	b.WriteString("Usage: trident exec --onnx=FILE|--loadEngine=FILE [flags]\n\nBuilds and times an engine, with trtexec's flags, summary and JSON files.\n\n")
	flags := (&Options{Profiles: make([]Profile, 1)}).flags()
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		fmt.Fprintf(&b, "  --%-38s %s\n", strings.TrimSuffix(name+"="+flags[name].value, "="), flags[name].help)
	}
	fmt.Fprintf(&b, "\nIgnored, with a note: --%s\n", strings.Join(slices.Sorted(maps.Keys(ignored)), " --"))
	fmt.Fprintf(&b, "\nRefused: --%s\n", strings.Join(slices.Sorted(maps.Keys(refused)), " --"))
	return b.String()
}

func verbatim(field *string, value, help string) flag {
	return flag{value: value, help: help, set: func(value string) error { *field = value; return nil }}
}

func toggle(field *bool, to bool, help string) flag {
	return flag{help: help, set: func(string) error { *field = to; return nil }}
}

func count(field *int, least int, help string) flag {
	return flag{value: "N", help: help, set: func(value string) (err error) {
		*field, err = parseCount(value, least, 1<<30)
		return err
	}}
}

func parseCount(text string, least, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("it takes a whole number from %d to %d", least, most)
	}
	return n, nil
}

func span(field *time.Duration, unit time.Duration, value, help string) flag {
	return flag{value: value, help: help, set: func(value string) error {
		switch n, err := strconv.ParseFloat(value, 64); {
		case err == nil && n == -1 && unit == time.Second:
			*field = forever
		case err == nil && n >= 0 && n < 1e9:
			*field = time.Duration(n * float64(unit))
		default:
			return errors.New("it takes a number that is not negative")
		}
		return nil
	}}
}

var typeNames = map[string]tensor.DType{"fp32": tensor.Float32, "fp16": tensor.Float16, "bf16": tensor.BFloat16,
	"int8": tensor.Int8, "uint8": tensor.Uint8, "int32": tensor.Int32, "int64": tensor.Int64, "bool": tensor.Bool}

func formats(field *[]tensor.DType, help string) flag {
	return flag{value: "TYPE:chw,...", help: help, set: func(value string) error {
		*field = nil
		for entry := range strings.SplitSeq(value, ",") {
			name, layouts, _ := strings.Cut(entry, ":")
			if typeNames[name] == 0 {
				return fmt.Errorf("the types are %v", slices.Sorted(maps.Keys(typeNames)))
			}
			if !slices.Contains(strings.Split(layouts, "+"), "chw") {
				return errors.New("inputs and outputs are always dense and row-major, so the only format is chw")
			}
			*field = append(*field, typeNames[name])
		}
		return nil
	}}
}

func (o *Options) selectProfile(value string) (err error) {
	o.profile, err = parseCount(value, 0, 255)
	for len(o.Profiles) <= o.profile {
		o.Profiles = append(o.Profiles, Profile{})
	}
	return err
}

func (o *Options) setPins(value string) error {
	for entry := range strings.SplitSeq(value, ",") {
		colon := strings.LastIndexByte(entry, ':')
		if precision := entry[colon+1:]; colon < 1 || precision != "fp32" && precision != "fp16" {
			return errors.New("a layer can only be kept at a higher precision\n  fix: write NAME:fp32 or NAME:fp16, between commas")
		}
		o.pins = append(o.pins, strings.Trim(entry[:colon], `'"`)+entry[colon:])
	}
	// In trtexec an exact name wins wherever it stands, and in a target the last pin does.
	slices.SortStableFunc(o.pins, func(a, b string) int { return min(strings.Count(b, "*"), 1) - min(strings.Count(a, "*"), 1) })
	return nil
}

func (o *Options) setConstraints(value string) error {
	if o.unpinned = value == "none"; !o.unpinned && value != "prefer" && value != "obey" {
		return errors.New("the choices are none, prefer and obey")
	}
	return nil
}

func (o *Options) setPools(value string) error {
	for entry := range strings.SplitSeq(value, ",") {
		switch pool, size, _ := strings.Cut(entry, ":"); pool {
		case "workspace":
			if err := o.setWorkspace(size); err != nil {
				return err
			}
		case "dlaSRAM", "dlaLocalDRAM", "dlaGlobalDRAM", "tacticSharedMem":
			o.notef("the pool %s is ignored: the only one is the workspace", pool)
		default:
			return errors.New("write it as in workspace:4096")
		}
	}
	return nil
}

func (o *Options) setWorkspace(size string) error {
	if !strings.ContainsFunc(size, unicode.IsLetter) {
		size += "M"
	}
	var t target.Target
	err := t.Set("workspace", size)
	o.workspace = t.Workspace
	return err
}

func (o *Options) setLevel(value string) error {
	level, err := parseCount(value, 0, 5)
	o.tune = level >= 4
	return err
}

func (o *Options) setDLA(value string) error {
	core, err := parseCount(value, -1, 255)
	o.dla = core >= 0
	return err
}

func (o *Options) setPercentiles(value string) error {
	o.Percentiles = nil
	for entry := range strings.SplitSeq(value, ",") {
		p, err := strconv.ParseFloat(entry, 64)
		if valid := err == nil && p >= 0 && p <= 100; !valid {
			return errors.New("it takes numbers from 0 to 100, between commas")
		}
		o.Percentiles = append(o.Percentiles, p)
	}
	return nil
}

func (o *Options) setInputFiles(value string) error {
	for entry := range strings.SplitSeq(value, ",") {
		colon := strings.LastIndexByte(entry, ':')
		if quoted := strings.Index(entry, "':"); strings.HasPrefix(entry, "'") && quoted > 0 {
			colon = quoted + 1 // so the path may hold a colon too
		}
		if colon < 1 || colon == len(entry)-1 {
			return errors.New("write it as in input:file.raw")
		}
		o.InputFiles[strings.Trim(entry[:colon], "'")] = entry[colon+1:]
	}
	return nil
}
