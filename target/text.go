package target

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A key is one option of a target's text form.
type key struct {
	name string
	get  func(*Target) string // empty for the default
	set  func(*Target, string) error
}

var keys = []key{
	choice("precision", func(t *Target) *Precision { return &t.Precision }, FP32, TF32, FP16, BF16),
	choice("io", func(t *Target) *Precision { return &t.IO }, FP32, FP16, BF16),
	choice("tactic", func(t *Target) *Tactic { return &t.Tactic }, WGMMA, MMA, CuBLASLt),
	count("gpu", func(t *Target) *int { return &t.GPU }),
	count("threads", func(t *Target) *int { return &t.Threads }),
	flag("tune", func(t *Target) *bool { return &t.Tune }),
}

func choice[T ~string](name string, field func(*Target) *T, allowed ...T) key {
	return key{name, func(t *Target) string { return string(*field(t)) }, func(t *Target, value string) error {
		if !slices.Contains(allowed, T(value)) {
			return fmt.Errorf("-%s=%s: the choices are %v", name, value, allowed)
		}
		*field(t) = T(value)
		return nil
	}}
}

func count(name string, field func(*Target) *int) key {
	return key{name, func(t *Target) string { return strings.TrimLeft(strconv.Itoa(*field(t)), "0") }, func(t *Target, value string) error {
		n, err := strconv.ParseUint(value, 10, 12)
		if err != nil {
			return fmt.Errorf("-%s=%s: it takes a whole number from 0 to 4095", name, value)
		}
		*field(t) = int(n)
		return nil
	}}
}

func flag(name string, field func(*Target) *bool) key {
	return key{name, func(t *Target) string { return map[bool]string{true: "true"}[*field(t)] }, func(t *Target, value string) (err error) {
		if *field(t), err = strconv.ParseBool(value); err != nil {
			return fmt.Errorf("-%s=%s: it takes true or false", name, value)
		}
		return nil
	}}
}

// Parse reads a device and then options, as in "cuda -precision=fp16 -io=fp16".
// The empty text is the default Target.
func Parse(text string) (Target, error) {
	var t Target
	words := strings.Fields(text)
	if len(words) > 0 && !strings.HasPrefix(words[0], "-") {
		t.Device, words = Device(words[0]), words[1:]
		if !slices.Contains([]Device{Auto, CPU, CUDA}, t.Device) {
			return Target{}, fmt.Errorf("target %q: the device must be auto, cpu or cuda", text)
		}
	}
	for _, word := range words {
		name, value, stated := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if !stated {
			value = "true"
		}
		i := slices.IndexFunc(keys, func(k key) bool { return k.name == name })
		if i < 0 {
			var names []string
			for _, k := range keys {
				names = append(names, "-"+k.name)
			}
			return Target{}, fmt.Errorf("target %q: unknown option %q; the options are %s", text, word, strings.Join(names, ", "))
		}
		if err := keys[i].set(&t, value); err != nil {
			return Target{}, fmt.Errorf("target %q: %w", text, err)
		}
	}
	return t, nil
}

// String returns the text that Parse reads.
func (t Target) String() string {
	words := []string{string(t.Device)}
	if t.Device == "" {
		words[0] = string(Auto)
	}
	for _, k := range keys {
		switch value := k.get(&t); value {
		case "":
		case "true":
			words = append(words, "-"+k.name)
		default:
			words = append(words, "-"+k.name+"="+value)
		}
	}
	return strings.Join(words, " ")
}

// Validate reports a setting that is not one of its choices.
func (t Target) Validate() error {
	_, err := Parse(t.String())
	return err
}
