package target

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/trident-compiler/trident/internal/format/text"
)

const deviceKey = "device"

var (
	// secondDevice matches the end of a list of targets.
	secondDevice = regexp.MustCompile(`(?i),\s*(cpu|llvm)(\s|$)`)
	// quotedValue matches a value in double quotes, within which a quote is written twice.
	quotedValue = regexp.MustCompile(`="((?:[^"]|"")*)"(\s|$)`)
)

// words splits a target's text at the spaces outside quoted values.
func words(text string) (all []string) {
	for {
		plain, at := text, quotedValue.FindStringSubmatchIndex(text)
		if at != nil {
			plain = text[:at[0]+1]
		}
		if all = append(all, strings.Fields(secondDevice.ReplaceAllString(plain, " -fallback=cpu$2"))...); at == nil {
			return all
		}
		all[len(all)-1] += strings.ReplaceAll(text[at[2]:at[3]], `""`, `"`)
		text = text[at[1]:]
	}
}

func quoted(value string) string {
	if strings.ContainsFunc(value, unicode.IsSpace) || strings.Contains(value, `"`) || secondDevice.MatchString(value) {
		return `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
	}
	return value
}

// Parse reads a device and then options, as in "cuda -precision=fp16 -io=fp16". The empty text is
// the default Target. TVM's spellings, as in "tensorrt -use_fp16=True", are read too, and so is
// a list that ends in the device to fall back to: "cuda -precision=fp16, cpu". A value that has
// spaces goes in double quotes.
func Parse(text string) (Target, error) {
	var t Target
	for i, word := range words(text) {
		name, value, stated := strings.Cut(strings.TrimLeft(word, "-"), "=")
		switch {
		case i == 0 && !strings.HasPrefix(word, "-") && !stated:
			name, value = deviceKey, word
		case !stated:
			value = "true"
		}
		if err := t.Set(name, value); err != nil {
			return Target{}, fmt.Errorf("target %q: %s: %w", text, word, err)
		}
	}
	return t, nil
}

// Set changes one setting, given as in the text form: "device", or an option's name without its dash.
func (t *Target) Set(name, value string) error {
	if name == deviceKey {
		device := cmp.Or(tvmDevices[strings.ToLower(value)], Device(strings.ToLower(value)))
		if !slices.Contains([]Device{Auto, CPU, CUDA}, device) {
			return errors.New("the device must be auto, cpu or cuda")
		}
		t.Device = device
		return nil
	}
	known := slices.Concat(keys, tvmKeys)
	i := slices.IndexFunc(known, func(k key) bool { return k.name == name })
	if i < 0 {
		return unknownKey(name, known)
	}
	changed := *t
	if err := known[i].set(&changed, value); err != nil {
		return err
	}
	*t = changed
	return nil
}

func unknownKey(name string, known []key) error {
	var names []string
	for _, k := range keys {
		names = append(names, "-"+k.name)
	}
	var candidates []string
	for _, k := range known {
		candidates = append(candidates, k.name)
	}
	nearest := text.Nearest(name, candidates)[0]
	if new(Target).Set("precision", name) == nil {
		nearest = "precision=" + strings.ToLower(name)
	}
	return fmt.Errorf("there is no such option\n  fix: the nearest is -%s; the options are %s", nearest, strings.Join(names, ", "))
}

// Settings yields the name and value of "device" and then of every option, as [Target.Set] takes
// them. The value of a setting that is left to its default is empty.
func (t Target) Settings() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		if !yield(deviceKey, string(t.Device)) {
			return
		}
		for _, k := range keys {
			if !yield(k.name, k.get(&t)) {
				return
			}
		}
	}
}

// String returns the text that Parse reads.
func (t Target) String() string {
	parts := []string{string(cmp.Or(t.Device, Auto))}
	for _, k := range keys {
		switch value := k.get(&t); value {
		case "":
		case "true":
			parts = append(parts, "-"+k.name)
		default:
			parts = append(parts, "-"+k.name+"="+quoted(value))
		}
	}
	return strings.Join(parts, " ")
}

// MarshalText returns the text form, so that a Target can be a field of a configuration file.
func (t Target) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText is [Parse].
func (t *Target) UnmarshalText(text []byte) error {
	if t == nil {
		return errors.New("the Target is nil")
	}
	parsed, err := Parse(string(text))
	if err == nil {
		*t = parsed
	}
	return err
}

// Validate reports a setting that is not one of its choices.
func (t Target) Validate() error {
	for name, value := range t.Settings() {
		if value == "" {
			continue
		}
		if err := new(Target).Set(name, value); err != nil {
			return fmt.Errorf("target %q: %s=%s: %w", t, name, value, err)
		}
	}
	return nil
}
