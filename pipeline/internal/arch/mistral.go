package arch

// mistral is Llama with a sliding window.
func mistral(c *Config) Network {
	c.Absent("layer_types")
	window := c.slidingWindow()
	return llamaVariant{keyHeads: 8, longest: 131072, window: func(int) int { return window }}.network(c)
}

// slidingWindow returns 0 for none, which null means. A setting that is left out means the default.
func (c *Config) slidingWindow() int {
	if c.isNull("sliding_window") {
		return 0
	}
	return c.Size("sliding_window", 4096)
}
