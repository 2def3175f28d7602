package cli

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/format/text"
)

// A shapeList is a flag's value such as x:4x196x768,mask:4x196, by input name.
type shapeList map[string][]int

func (l *shapeList) Type() string { return "shapes" }

func (l *shapeList) String() string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(*l)) {
		entries = append(entries, text.Line(name)+":"+shapeText((*l)[name]))
	}
	return strings.Join(entries, ",")
}

func shapeText(shape []int) string {
	if len(shape) == 0 {
		return "scalar"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", "x")
}

// padding is what comes along with a name or a size from a shell, a document or a text file.
const padding = "\ufeff \t\r\n\u00a0'\"‘’“”"

func unquoted(text string) string { return strings.Trim(text, padding) }

// wholeEntry matches a name, which may hold colons and spaces, and a shape that ends the entry. The
// group is the next name, where only white space comes before it.
var wholeEntry = regexp.MustCompile(strings.ReplaceAll(
	`^[^,]*?:~(?:scalar|\d+(?:~[xX×*]~\d+)*|[\[(][\d\s,]*[\])])~(?:[,;]|$|\s([^:,\s][^:,]*):)`, "~", "["+padding+"]*"))

// cutEntry splits a list after its first entry.
func cutEntry(text string) (entry, rest string) {
	switch at := wholeEntry.FindStringSubmatchIndex(text); {
	case at == nil:
		entry, rest, _ = strings.Cut(text, ",")
		return entry, rest
	case at[2] >= 0:
		return text[:at[2]], text[at[2]:]
	default:
		return strings.TrimRight(text[:at[1]], ",;"), text[at[1]:]
	}
}

func (l *shapeList) Set(text string) error {
	if *l == nil {
		*l = shapeList{}
	}
	for text != "" {
		var entry string
		if entry, text = cutEntry(text); unquoted(entry) == "" {
			continue
		}
		colon := strings.LastIndexByte(entry, ':')
		if colon < 0 {
			return fmt.Errorf("%q has no input name: write NAME:SIZExSIZE, as in x:4x196x768", entry)
		}
		name := unquoted(entry[:colon])
		shape, err := parseShape(unquoted(entry[colon+1:]))
		if _, twice := (*l)[name]; twice {
			err = fmt.Errorf("it is given twice")
		}
		if err != nil {
			return fmt.Errorf("the shape of %q: %w", name, err)
		}
		(*l)[name] = shape
	}
	return nil
}

func parseShape(text string) ([]int, error) {
	shape := []int{}
	if last := len(text) - 1; last > 0 && strings.Contains("[(", text[:1]) && strings.Contains("])", text[last:]) { // as Python prints one
		text = cmp.Or(strings.Trim(text[1:last], padding+","), "scalar")
	}
	if text == "scalar" || text == "" {
		return shape, nil
	}
	for part := range strings.SplitSeq(strings.NewReplacer("X", "x", "×", "x", "*", "x", ",", "x").Replace(text), "x") {
		size, err := strconv.ParseUint(unquoted(part), 10, 40)
		if err != nil {
			return nil, fmt.Errorf("%q is not a size: write whole numbers joined by x, as in 4x196x768, or \"scalar\"", part)
		}
		shape = append(shape, int(size))
	}
	return shape, nil
}

// byInput returns the shape for each input, or nil.
func (l shapeList) byInput(names []string) ([][]int, error) { return byInput(l, names) }

// byInput returns what is given for each input. A name may hold one *, and an exact name wins.
func byInput[T any](given map[string]T, names []string) ([]T, error) {
	values := make([]T, len(names))
	for _, pattern := range slices.Sorted(maps.Keys(given)) {
		prefix, suffix, wild := strings.Cut(pattern, "*")
		matched := false
		for i, name := range names {
			fits := wild && len(name) >= len(prefix)+len(suffix) && strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix)
			if _, exact := given[name]; name == pattern || fits && !exact {
				values[i] = given[pattern]
			}
			matched = matched || fits || name == pattern
		}
		if !matched {
			_, err := capture.Position(names, pattern)
			return nil, err
		}
	}
	return values, nil
}

// A shapeRange is the min, opt and max shapes of one input. They are all nil if none was given.
type shapeRange struct{ min, opt, max []int }

// rangeFlags holds --minShapes, --optShapes and --maxShapes.
type rangeFlags struct{ min, opt, max shapeList }

func (f *rangeFlags) given() bool { return len(f.min)+len(f.opt)+len(f.max) > 0 }

func (f *rangeFlags) names() []string {
	return slices.Concat(slices.Collect(maps.Keys(f.min)), slices.Collect(maps.Keys(f.opt)), slices.Collect(maps.Keys(f.max)))
}

// byInput returns a range for each input, with the missing ends filled in as trtexec does.
func (f *rangeFlags) byInput(names []string) ([]shapeRange, error) {
	var lists [3][][]int
	for i, list := range []shapeList{f.min, f.opt, f.max} {
		var err error
		if lists[i], err = list.byInput(names); err != nil {
			return nil, err
		}
	}
	ranges := make([]shapeRange, len(names))
	for i, name := range names {
		r := &ranges[i]
		var err error
		if r.min, r.opt, r.max, err = capture.Complete(name, lists[0][i], lists[1][i], lists[2][i]); err != nil {
			return nil, err
		}
	}
	return ranges, nil
}

// respell rewrites the advice of an error about ranges as the flags to paste in place of the user's.
func (f *rangeFlags) respell(e *diag.ShapeError, names []string) {
	ranges, err := f.byInput(names)
	if err != nil || e.Limits == nil || !f.given() {
		return
	}
	lo, opt, hi := shapeList{}, shapeList{}, shapeList{}
	for i, r := range ranges {
		if name := names[i]; r.opt != nil {
			lo[name], opt[name], hi[name] = capture.Clamp(name, r.min, e.Limits), capture.Clamp(name, r.opt, e.Limits), capture.Clamp(name, r.max, e.Limits)
		}
	}
	e.Fix = capture.Respell(e.Fix, []string{fmt.Sprintf("--minShapes=%v --optShapes=%v --maxShapes=%v", &lo, &opt, &hi)})
}
