package aot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/builder/capture"
)

// spell writes the fields to give each input that goes beyond the limits.
func spell(names []string, profiles [][]capture.Input, limits []diag.Limit) (lines []string) {
	for number, inputs := range profiles {
		for i, in := range inputs {
			var asked [3][]int
			for _, axis := range in.Axes {
				asked = [3][]int{append(asked[0], axis.Min), append(asked[1], axis.Opt), append(asked[2], axis.Max)}
			}
			var fields []string
			changed := false
			for end, field := range []string{"Min", "Opt", "Max"} {
				shape := capture.Clamp(names[i], asked[end], limits)
				fields, changed = append(fields, fmt.Sprintf("%s: %#v", field, shape)), changed || !slices.Equal(shape, asked[end])
			}
			where := fmt.Sprintf("in the aot.Input for %q", names[i])
			if len(profiles) > 1 {
				where += fmt.Sprintf(" of profile %d", number)
			}
			if changed {
				lines = append(lines, where+": "+strings.Join(fields, ", "))
			}
		}
	}
	return lines
}
