// Package text handles what people type and save: files in the encodings that editors write, and names with typos.
package text

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns text as UTF-8 with no byte-order mark. With no mark, it is taken to be that already.
func Decode(saved []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return decoded, err
}

// Nearest returns the known names, those most like name first. Letter case does not count.
func Nearest(name string, known []string) []string {
	const longest = 256 // the distance takes time quadratic in the length
	name = strings.ToLower(name[:min(len(name), longest)])
	distances := make(map[string]int, len(known))
	for _, other := range known {
		if lower := strings.ToLower(other); len(name) < 3 || !strings.Contains(lower, name) { // an abbreviation is nearest of all
			distances[other] = levenshtein.ComputeDistance(name, lower[:min(len(lower), longest)])
		}
	}
	return slices.SortedStableFunc(slices.Values(known), func(a, b string) int { return cmp.Compare(distances[a], distances[b]) })
}
