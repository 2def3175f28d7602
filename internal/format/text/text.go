// Package text handles what people type and save: files in the encodings that editors write, and names with typos.
package text

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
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

// Line returns text from a model or a file with Go's escapes for whatever would leave its line, or
// give a terminal orders.
func Line(text string) string {
	var line strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}

// Lines is Line for a message that is laid out with line breaks and tabs.
func Lines(message string) string {
	return layout.ReplaceAllStringFunc(message, Line)
}

var layout = regexp.MustCompile("[^\n\t]+")
