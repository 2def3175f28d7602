package target

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A key is one option of a target's text form. A row in keys is all that a new option needs: it is
// then parsed, printed, suggested, saved, part of the cache key, and has an environment variable.
type key struct {
	name string
	get  func(*Target) string // empty for the default
	set  func(*Target, string) error
}

var keys = []key{
	choice("precision", func(t *Target) *Precision { return &t.Precision }, FP32, TF32, FP16, BF16, INT8, FP8),
	choice("io", func(t *Target) *Precision { return &t.IO }, FP32, FP16, BF16),
	textKey("calibration", func(t *Target) *string { return &t.Calibration }, func(string) error { return nil }),
	count("calibration_calls", func(t *Target) *int { return &t.CalibrationCalls }),
	choice("weights", func(t *Target) *WeightType { return &t.Weights }, WeightsINT4, WeightsINT8),
	countAmong("weight_block", func(t *Target) *int { return &t.WeightBlock }, "32", "64", "128", "256"),
	flag("round_activations", func(t *Target) *bool { return &t.RoundActivations }),
	textKey("pin", func(t *Target) *string { return &t.Pin }, checkPins),
	choice("tactic", func(t *Target) *Tactic { return &t.Tactic }, WGMMA, MMA, CuBLASLt),
	size("workspace", func(t *Target) *int64 { return &t.Workspace }),
	{"seed", func(t *Target) string { return strings.TrimLeft(strconv.FormatUint(t.Seed, 10), "0") }, setSeed},
	count("gpu", func(t *Target) *int { return &t.GPU }),
	count("threads", func(t *Target) *int { return &t.Threads }),
	flag("tune", func(t *Target) *bool { return &t.Tune }),
	flag("specialize", func(t *Target) *bool { return &t.Specialize }),
	choice("fallback", func(t *Target) *Device { return &t.Fallback }, CPU),
	textKey("force_fallback", func(t *Target) *string { return &t.ForceFallback }, checkNames),
	count("min_block_size", func(t *Target) *int { return &t.MinBlockSize }),
	flag("remove_no_mac_subgraphs", func(t *Target) *bool { return &t.RemoveNoMACSubgraphs }),
	flag("require_full_compilation", func(t *Target) *bool { return &t.RequireFullCompilation }),
}

func choice[T ~string](name string, field func(*Target) *T, allowed ...T) key {
	return key{name, func(t *Target) string { return string(*field(t)) }, func(t *Target, value string) error {
		if value = strings.ToLower(value); !slices.Contains(allowed, T(value)) {
			return fmt.Errorf("the choices are %v", allowed)
		}
		*field(t) = T(value)
		return nil
	}}
}

func count(name string, field func(*Target) *int) key {
	return key{name, func(t *Target) string { return strings.TrimLeft(strconv.Itoa(*field(t)), "0") }, func(t *Target, value string) error {
		n, err := strconv.ParseUint(value, 10, 12)
		if err != nil {
			return errors.New("it takes a whole number from 0 to 4095")
		}
		*field(t) = int(n)
		return nil
	}}
}

func countAmong(name string, field func(*Target) *int, allowed ...string) key {
	k := count(name, field)
	return key{name, k.get, func(t *Target, value string) error {
		if !slices.Contains(allowed, value) {
			return fmt.Errorf("the choices are %v", allowed)
		}
		return k.set(t, value)
	}}
}

func setSeed(t *Target, value string) (err error) {
	if t.Seed, err = strconv.ParseUint(value, 10, 64); err != nil {
		return errors.New("it takes a whole number that is not negative")
	}
	return nil
}

func flag(name string, field func(*Target) *bool) key {
	return key{name, func(t *Target) string { return map[bool]string{true: "true"}[*field(t)] }, func(t *Target, value string) (err error) {
		*field(t), err = parseFlag(value)
		return err
	}}
}

func textKey(name string, field func(*Target) *string, check func(string) error) key {
	return key{name, func(t *Target) string { return *field(t) }, func(t *Target, value string) error {
		*field(t) = value
		if err := check(value); err != nil || value != "" && value != "true" {
			return err
		}
		return errors.New("it needs a value")
	}}
}

func checkNames(value string) error {
	if value == "true" || strings.ContainsFunc(value, unicode.IsSpace) || slices.Contains(strings.Split(value, ","), "") {
		return errors.New("it takes names between commas, with no spaces")
	}
	return nil
}

func checkPins(value string) error {
	for pin := range strings.SplitSeq(value, ",") {
		if at := strings.LastIndexByte(pin, ':'); at < 1 || !slices.Contains([]Precision{FP32, FP16, FP8}, Precision(pin[at+1:])) {
			return errors.New("it takes NAME:fp32, NAME:fp16 or NAME:fp8, between commas")
		}
	}
	return nil
}

func parseFlag(value string) (bool, error) {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, errors.New("it takes true or false")
	}
	return on, nil
}

func size(name string, field func(*Target) *int64) key {
	return key{name, func(t *Target) string { return formatBytes(*field(t)) }, func(t *Target, value string) (err error) {
		*field(t), err = parseBytes(value)
		return err
	}}
}

// units holds the suffixes for powers of 1024.
var units = []string{"", "K", "M", "G", "T"}

func formatBytes(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	unit := 0
	for ; bytes%1024 == 0 && unit < len(units)-1; unit++ {
		bytes /= 1024
	}
	return strconv.FormatInt(bytes, 10) + units[unit]
}

func parseBytes(text string) (int64, error) {
	suffix := strings.TrimLeft(text, "0123456789.")
	number, valid := new(big.Rat).SetString(strings.TrimSuffix(text, suffix))
	unit := slices.IndexFunc(units, func(u string) bool {
		return slices.Contains([]string{u, u + "B", u + "IB"}, strings.ToUpper(suffix))
	})
	if valid && unit >= 0 {
		number.Mul(number, big.NewRat(1<<(10*unit), 1))
		if bytes := new(big.Int).Quo(number.Num(), number.Denom()); bytes.IsInt64() {
			return bytes.Int64(), nil
		}
	}
	return 0, errors.New("it takes a number of bytes, such as 65536, 512M or 1.5G")
}
