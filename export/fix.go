package export

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/builder/capture"
)

// spell writes the Shapes that keep to the limits, and the shapes of the examples that do not.
func spell(shapes Shapes, names []string, examples [][]int, limits []diag.Limit) []string {
	var entries, lines []string
	for i, name := range names {
		dims, fitted := maps.Clone(shapes[name]), capture.Clamp(name, examples[i], limits)
		for _, l := range limits {
			if d, listed := dims[l.Axis]; listed && l.Input == name {
				dims[l.Axis] = d.within(l.Min, l.Max)
			}
		}
		var axes []string
		for _, axis := range slices.Sorted(maps.Keys(dims)) {
			axes = append(axes, fmt.Sprintf("%d: %#v", axis, dims[axis]))
		}
		if axes != nil {
			entries = append(entries, fmt.Sprintf("%q: {%s}", name, strings.Join(axes, ", ")))
		}
		if !slices.Equal(fitted, examples[i]) {
			lines = append(lines, fmt.Sprintf("with an example of shape %v for %q", fitted, name))
		}
	}
	return slices.Insert(lines, 0, "export.Shapes{"+strings.Join(entries, ", ")+"}")
}

// within returns d cut down to the sizes from least to most, which have its form.
func (d Dim) within(least, most int) Dim {
	switch {
	case d.mode == capture.Ranged:
		d.min, d.max = max(d.min, (least-d.offset+d.scale-1)/d.scale), min(d.max, (most-d.offset)/d.scale)
	case least == most:
		return Static()
	}
	return d
}

// GoString returns the Go expression that makes d.
func (d Dim) GoString() string {
	if d.mode != capture.Ranged {
		return "export." + d.String() + "()"
	}
	text := fmt.Sprintf("export.NewDim(%q, %d, %d)", d.name, d.min, d.max)
	if d.scale != 1 {
		text += fmt.Sprintf(".Mul(%d)", d.scale)
	}
	if d.offset != 0 {
		text += fmt.Sprintf(".Add(%d)", d.offset)
	}
	return text
}
