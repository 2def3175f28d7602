package arch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// A Config is a JSON object of settings. It keeps the mistakes that reading it finds, for Err.
type Config struct {
	file     string
	settings map[string]json.RawMessage
	errs     *[]error
}

// ParseConfig reads the contents of a file, or nil for one with no settings.
func ParseConfig(file string, data []byte) (*Config, error) {
	c := &Config{file: file, errs: new([]error)}
	if data == nil {
		return c, nil
	}
	if err := json.Unmarshal(data, &c.settings); err != nil {
		return nil, fmt.Errorf("%s is not a JSON object: %w", file, err)
	}
	return c, nil
}

// Err returns all the mistakes so far.
func (c *Config) Err() error { return errors.Join(*c.errs...) }

// Apart returns the same settings, with a list of mistakes of their own.
func (c *Config) Apart() *Config { return &Config{c.file, c.settings, new([]error)} }

// Has reports whether a setting is there and not null.
func (c *Config) Has(key string) bool { return c.settings[key] != nil && !c.isNull(key) }

func (c *Config) isNull(key string) bool { return string(c.settings[key]) == "null" }

// Refuse records that a setting's value is not supported.
func (c *Config) Refuse(key string) {
	*c.errs = append(*c.errs, fmt.Errorf("%s has %q: %.100s, which is not supported", c.file, key, c.compact(key)))
}

func (c *Config) compact(key string) string {
	var text bytes.Buffer
	if json.Compact(&text, c.settings[key]) != nil {
		return "null"
	}
	return text.String()
}

// Setting returns a setting, or otherwise if it is absent or null.
func Setting[T any](c *Config, key string, otherwise T) T {
	if !c.Has(key) {
		return otherwise
	}
	var setting T
	if json.Unmarshal(c.settings[key], &setting) != nil {
		c.Refuse(key)
		return otherwise
	}
	return setting
}

// OneOf returns a setting that must be among some choices. The first is the default.
func OneOf[T comparable](c *Config, key string, choices ...T) T {
	setting := Setting(c, key, choices[0])
	if !slices.Contains(choices, setting) {
		c.Refuse(key)
		return choices[0]
	}
	return setting
}

// List returns a setting that may be written as a list, or as its only element.
func List[T any](c *Config, key string) []T {
	if !c.Has(key) || c.settings[key][0] == '[' {
		return Setting[[]T](c, key, nil)
	}
	return []T{Setting(c, key, *new(T))}
}

// Absent refuses settings that are not implemented, unless they are empty, zero or false.
func (c *Config) Absent(keys ...string) {
	for _, key := range keys {
		if !slices.Contains([]string{"null", "false", "0", "0.0", "{}", "[]"}, c.compact(key)) {
			c.Refuse(key)
		}
	}
}

// alias lets settings have the general names that transformers also takes for them, and that win.
func (c *Config) alias(general map[string]string) {
	for name, own := range general {
		if c.Has(name) {
			c.settings[own] = c.settings[name]
		}
	}
}

// IsObject reports whether a setting has settings of its own.
func (c *Config) IsObject(key string) bool { return c.Has(key) && c.settings[key][0] == '{' }

// Object returns the settings inside another, which may be absent. Their mistakes are c's.
func (c *Config) Object(key string) *Config {
	return &Config{c.file + "'s " + key, Setting[map[string]json.RawMessage](c, key, nil), c.errs}
}

// These are beyond any model's, and keep a damaged setting from taking all the memory.
const (
	maxSize   = 1 << 24
	maxLayers = 1 << 12
)

// Size returns a setting that must be positive.
func (c *Config) Size(key string, otherwise int) int {
	size := Setting(c, key, otherwise)
	if size < 1 || size > maxSize {
		c.Refuse(key)
		return 1
	}
	return size
}

func (c *Config) layers(key string, otherwise int) int {
	layers := c.Size(key, otherwise)
	if layers > maxLayers {
		c.Refuse(key)
	}
	return layers
}
