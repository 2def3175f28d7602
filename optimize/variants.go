package optimize

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/backend/cpu"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/target"
)

// deviceName returns the name of a target's device, or an error if this machine has none.
func deviceName(t target.Target) (string, error) {
	open := cpu.New
	if t.Device == target.CUDA {
		open = cuda.New
	}
	device, err := open(t)
	if err != nil {
		return "", err
	}
	return device.Name(), device.Close()
}

// devicesFor returns the devices that a target allows and this machine has, a GPU last.
func devicesFor(t target.Target) ([]target.Device, error) {
	settled, err := builder.Settle(t)
	if t = settled.Target; err != nil || t.Device == target.CPU {
		return []target.Device{target.CPU}, err
	}
	switch _, err := deviceName(target.Target{Device: target.CUDA, GPU: t.GPU}); {
	case t.Device == target.CUDA:
		return []target.Device{target.CUDA}, err
	case errors.Is(err, cuda.ErrUnavailable):
		return []target.Device{target.CPU}, nil
	default:
		return []target.Device{target.CPU, target.CUDA}, err
	}
}

// listVariants returns the variants that a config asks for. Those to be tried have no outcome yet.
func listVariants(c Config) ([]Variant, error) {
	devices, err := devicesFor(c.Target)
	if err != nil {
		return nil, err
	}
	variants := standardVariants(c, devices)
	for _, name := range slices.Sorted(maps.Keys(c.Custom)) {
		if name == "" || slices.ContainsFunc(variants, func(v Variant) bool { return v.Name == name }) {
			return nil, fmt.Errorf("a custom variant's name, %q, is empty or taken\n  fix: give it another", name)
		}
		t, err := respelled(c.Custom[name])
		if err != nil {
			return nil, err
		}
		v := Variant{Name: name, Target: t}
		switch devices, err := devicesFor(v.Target); {
		case errors.Is(err, cuda.ErrUnavailable):
			v.Outcome, v.Reason = Skipped, builder.WhyNoGPU(err)
		case err != nil:
			return nil, err
		case v.Target.Device == "" || v.Target.Device == target.Auto:
			v.Target.Device = devices[len(devices)-1]
		}
		variants = append(variants, v)
	}
	for i := range variants {
		v := &variants[i]
		if err := checkTarget(v.Target); err != nil {
			return nil, err
		}
		if p := v.Target.Precision; v.Target.Device == target.CPU && p != "" && p != target.FP32 && p != target.INT8 {
			v.Outcome, v.Reason = Skipped, fmt.Sprintf("the CPU computes in fp32, not in %s", p)
		} else if p == target.FP8 && v.Outcome == "" {
			if _, tooOld := deviceName(target.Target{Device: target.CUDA, GPU: v.Target.GPU, Precision: p}); tooOld != nil {
				v.Outcome = Skipped
				v.Reason, _, _ = strings.Cut(tooOld.Error(), "\n")
			}
		}
	}
	return variants, checkTarget(c.referenceTarget())
}

func standardVariants(c Config, devices []target.Device) (variants []Variant) {
	precisions := distinct(slices.Concat([]target.Precision{target.FP32}, c.Precisions, []target.Precision{c.Target.Precision}))
	for _, device := range devices {
		tactics := []target.Tactic{""}
		if device == target.CUDA {
			tactics = append(tactics, distinct(slices.Concat(c.Tactics, []target.Tactic{c.Target.Tactic}))...)
		}
		for _, precision := range precisions {
			for _, tactic := range tactics {
				t := c.Target
				if t.Device, t.Precision, t.Tactic = device, precision, tactic; !builder.NeedsCalibration(precision) {
					t = withoutCalibration(t)
				}
				variants = append(variants, Variant{Name: strings.TrimSuffix(fmt.Sprintf("%s-%s-%s", device, precision, tactic), "-"), Target: t})
			}
		}
	}
	return variants
}

// respelled gives a target's settings their usual spelling, so that they can be compared.
func respelled(t target.Target) (target.Target, error) { return target.Parse(t.String()) }

// distinct returns the first of each word that is not empty, in lower case.
func distinct[T ~string](words []T) (found []T) {
	for _, word := range words {
		if word = T(strings.ToLower(string(word))); word != "" && !slices.Contains(found, word) {
			found = append(found, word)
		}
	}
	return found
}

// checkTarget refuses a target under which a variant would not be what its name says.
func checkTarget(t target.Target) error {
	if t.IO != "" && t.IO != target.FP32 {
		return fmt.Errorf("the target has -io=%s, but a variant must take and give the types that the pipeline does\n  fix: leave it out", t.IO)
	}
	settled, err := builder.Settle(t)
	asked := maps.Collect(t.Settings())
	for _, s := range settled.Settings {
		decides := s.Key == "precision" || s.Key == "device" && asked[s.Key] != "" && t.Device != target.Auto
		if decides && s.Value != asked[s.Key] && s.Source != builder.FromTarget {
			return fmt.Errorf("the variable %s sets the %s of every build, so variants cannot be compared\n  fix: unset it while optimising", s.Source, s.Key)
		}
	}
	return err
}
