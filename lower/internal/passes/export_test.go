package passes

import "github.com/trident-compiler/trident/internal/ir"

var AcceptAll, CountOf, RelativeError = acceptAll, countOf, relativeError

// UnpadFrom is Unpad for a device on which it pays from so many tokens.
func UnpadFrom(g *ir.Graph, options *Options, tokens, tile int64) *ir.Graph {
	return unpad(g, options, worth{tokens: tokens, tile: tile})
}
