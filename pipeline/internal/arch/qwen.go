package arch

import "slices"

func qwen2(c *Config) Network {
	return llamaVariant{keyHeads: 32, longest: 32768, qkvBias: true, window: qwenWindows(c)}.network(c)
}

func qwen3(c *Config) Network {
	bias := Setting(c, "attention_bias", false)
	return llamaVariant{keyHeads: 32, longest: 32768, qkvBias: bias, outBias: bias, normHeads: true, depth: 128, window: qwenWindows(c)}.network(c)
}

// qwenWindows gives a sliding window to the layers that are listed so, or else to the last ones.
func qwenWindows(c *Config) func(layer int) int {
	const full, sliding = "full_attention", "sliding_attention"
	types, first := List[string](c, "layer_types"), Setting(c, "max_window_layers", 28)
	if slices.ContainsFunc(types, func(t string) bool { return t != full && t != sliding }) {
		c.Refuse("layer_types")
	}
	if !Setting(c, "use_sliding_window", false) {
		return nil
	}
	window := c.slidingWindow()
	return func(layer int) int {
		if layer < len(types) && types[layer] == sliding || types == nil && layer >= first {
			return window
		}
		return 0
	}
}
