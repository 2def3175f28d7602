package arch

import (
	"cmp"
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// A rotary turns pairs of a head's elements, half a head apart, by angles that grow with the position.
type rotary struct {
	frequencies []float32
	gain        float64
}

func newRotary(c *Config, depth, longest int) rotary {
	settings := c.Object("rope_parameters")
	if older := c.Object("rope_scaling"); len(older.settings) > 0 {
		settings = older
	}
	c.Absent("rope_interleaved")
	OneOf(c, "partial_rotary_factor", 1.0)
	OneOf(settings, "partial_rotary_factor", 1.0)
	settings.Absent("mscale", "mscale_all_dim", "mrope_section", "full_attention", "sliding_attention")
	typeKey := "rope_type"
	if !settings.Has(typeKey) {
		typeKey = "type"
	}
	base, factor := Setting(settings, "rope_theta", Setting(c, "rope_theta", 10000.0)), Setting(settings, "factor", 1.0)
	trained := Setting(c, "original_max_position_embeddings", Setting(settings, "original_max_position_embeddings", float64(longest)))

	// Every kind of scaling slows some part of each frequency by the factor.
	r, slowed := rotary{gain: 1}, func(pair int, frequency float64) float64 { return 0 }
	switch OneOf(settings, typeKey, "default", "dynamic", "linear", "llama3", "yarn") { // dynamic acts only beyond the longest text
	case "linear":
		slowed = func(int, float64) float64 { return 1 }
	case "llama3":
		low, high := Setting(settings, "low_freq_factor", 1.0), Setting(settings, "high_freq_factor", 4.0)
		slowed = func(_ int, frequency float64) float64 { return 1 - ramp(trained*frequency/(2*math.Pi), low, high) }
	case "yarn":
		factor = Setting(settings, "factor", float64(longest)/trained)
		pairThatTurns := func(times float64) float64 {
			return float64(depth) * math.Log(trained/(times*2*math.Pi)) / (2 * math.Log(base))
		}
		low, high := pairThatTurns(Setting(settings, "beta_fast", 32.0)), pairThatTurns(Setting(settings, "beta_slow", 1.0))
		if Setting(settings, "truncate", true) {
			low, high = math.Floor(low), math.Ceil(high)
		}
		slowed = func(pair int, _ float64) float64 {
			return ramp(float64(pair), max(low, 0), min(high, float64(depth-1)))
		}
		r.gain = Setting(settings, "attention_factor", 1+0.1*math.Log(max(factor, 1)))
	}
	for pair := range depth / 2 {
		frequency := math.Pow(base, -2*float64(pair)/float64(depth))
		part := slowed(pair, frequency)
		r.frequencies = append(r.frequencies, float32(frequency*(1-part+part/factor)))
	}
	return r
}

// ramp rises from 0 at low to 1 at high.
func ramp(x, low, high float64) float64 { return min(max((x-low)/cmp.Or(high-low, 1e-3), 0), 1) }

// at returns the rotation of [batch, heads, length, depth] for positions of [batch, length].
func (r rotary) at(positions value) func(value) value {
	half := len(r.frequencies)
	frequencies, err := tensor.Of(r.frequencies, half)
	if err != nil {
		frontend.Failf("%v", err)
	}
	angles := positions.Cast(tensor.Float32).Unsqueeze(1, 3).Mul(frontend.Const(frequencies))
	cos, sin := angles.Cos().Mul(r.gain), angles.Sin().Mul(r.gain)
	return func(x value) value {
		parts := x.Split(-1, half, half)
		return frontend.Cat(-1, parts[0].Mul(cos).Sub(parts[1].Mul(sin)), parts[1].Mul(cos).Add(parts[0].Mul(sin)))
	}
}
