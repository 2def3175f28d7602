package builder

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/internal/format/diskcache"
	"github.com/trident-compiler/trident/target"
)

// This file is the one place that reads the variables which change a build. From weakest to strongest
// are the defaults, the target that an engine file holds, the target that the caller gives, the
// variables of TVM's TensorRT runtime, and Trident's own. A variable that is empty counts as not set.

// The sources of a setting, besides the name of a variable.
const (
	FromDefault = "default"
	fromFile    = "engine file"
	FromTarget  = "target"
)

// A Setting is one part of a target, with where it came from.
type Setting struct{ Key, Value, Source string }

// A variable sets a key of the target, which is reported under the name of the setting.
type variable struct{ name, key, setting string }

// variables returns the variables that override a target, weakest first.
func variables() []variable {
	all := []variable{
		{"TVM_TENSORRT_USE_FP16", "use_fp16", "precision"},
		{"TVM_TENSORRT_USE_INT8", "use_int8", "precision"},
		{"TENSORRT_NUM_CALI_INT8", "calibration_calls", "calibration_calls"},
		{"TVM_TENSORRT_MAX_WORKSPACE_SIZE", "workspace", "workspace"},
		{"TVM_TENSORRT_MULTI_ENGINE", "specialize", "specialize"},
	}
	for key := range (target.Target{}).Settings() {
		if key != "io" { // it changes the types that the program's own code passes and reads
			all = append(all, variable{"TRIDENT_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_")), key, key})
		}
	}
	return all
}

func read(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// Settled is a target, and the disk cache, as the environment leaves them.
type Settled struct {
	Target   target.Target
	Settings []Setting
	disk     diskcache.Cache // with no Folder if there is none
}

// Settle returns what a build for a caller's target would work with.
func Settle(given target.Target) (Settled, error) { return settle(given, FromTarget) }

func settle(given target.Target, source string) (s Settled, err error) {
	if s.Target, s.Settings, err = override(given, source); err != nil {
		return s, err
	}
	s.disk.Folder = cacheFolder()
	s.disk.Limit, err = cacheLimit()
	return s, err
}

// inherits reports whether a setting comes from an engine file, and not from the user.
func (s *Settled) inherits(key string) bool {
	return slices.ContainsFunc(s.Settings, func(s Setting) bool { return s.Key == key && s.Source == fromFile })
}

// override applies the variables to a target that comes from source.
func override(given target.Target, source string) (target.Target, []Setting, error) {
	if err := given.Validate(); err != nil {
		return given, nil, err
	}
	var t target.Target
	var settings []Setting
	for key, value := range given.Settings() {
		settings = append(settings, Setting{Key: key, Source: FromDefault})
		if value != "" {
			_ = t.Set(key, value) // it is valid, and this gives it its usual spelling
			settings[len(settings)-1].Source = source
		}
	}
	for _, v := range variables() {
		value, before := read(v.name), t.String()
		if value == "" {
			continue
		}
		if err := t.Set(v.key, value); err != nil {
			return t, nil, fmt.Errorf("the environment has %s=%s: %w", v.name, value, err)
		}
		if i := slices.IndexFunc(settings, func(s Setting) bool { return s.Key == v.setting }); i >= 0 && (v.key == v.setting || t.String() != before) {
			settings[i].Source = v.name
		}
	}
	values := maps.Collect(t.Settings())
	for i, s := range settings {
		settings[i].Value = values[s.Key]
	}
	return t, settings, nil
}

// cacheFolder returns the folder of the disk cache, or "" if there is to be none.
func cacheFolder() string {
	switch folder := cmp.Or(read("TRIDENT_CACHE_DIR"), read("TVM_TENSORRT_CACHE_DIR")); {
	case strings.EqualFold(folder, "off"):
		return ""
	case folder != "":
		return folder
	}
	users, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(users, "trident")
}

// cacheLimit returns the bytes that the disk cache may take.
func cacheLimit() (int64, error) {
	const name, usual = "TRIDENT_CACHE_SIZE", "1G"
	var t target.Target // whose workspace is written in the same way
	if err := t.Set("workspace", cmp.Or(read(name), usual)); err != nil {
		return 0, fmt.Errorf("the environment has %s=%s: %w", name, read(name), err)
	}
	return t.Workspace, nil
}
