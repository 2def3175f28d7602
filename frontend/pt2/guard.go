package pt2

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trident-compiler/trident/frontend"
)

const guardOrigin = "the exported program"

// A guard is a condition on the inputs' sizes under which PyTorch traced the program.
type guard struct {
	test *expression
	text string // in the user's names
}

var (
	guardedSize = regexp.MustCompile(`L\['(\w+)'\]\.size\(\)`)
	notInNames  = regexp.MustCompile(`\W`)
)

// declareGuards parses the guards. Those on frozen inputs, which are not tensors, held when the
// program was exported and cannot change.
func (m *module) declareGuards(sources, frozen []string) error {
	isMoot := func(e *expression) bool { // Trident's tensors have no strides
		return e.form == pathForm && (strings.Contains(e.text, ".stride.") || strings.HasSuffix(e.text, ".storage_offset") ||
			placeholderAt(e.text, frozen) >= 0)
	}
	for _, source := range sources {
		test, err := parseExpression(source)
		if err != nil {
			return fmt.Errorf("a guard cannot be checked: %w", err)
		}
		text := guardedSize.ReplaceAllString(source, "$1")
		for _, part := range test.split("and_") { // each may be dropped by itself
			if part.find(isMoot) == nil && !comparesStrides(part) {
				m.guards = append(m.guards, guard{part, text})
			}
		}
	}
	for _, g := range m.guards {
		if part := g.test.find(m.isUnknown); part != nil {
			return fmt.Errorf("the guard %.200q cannot be checked: %.60q is unknown", g.text, part.text)
		}
	}
	return nil
}

// comparesStrides recognises n*m != m and m % (n*m) != 0, which is how PyTorch's tests of
// contiguity say that n is not 1.
func comparesStrides(test *expression) bool {
	if !test.applies("ne") || len(test.operands) != 2 {
		return false
	}
	a, b := test.operands[0], test.operands[1]
	if a.applies("mod") && len(a.operands) == 2 && b.form == numberForm && b.text == "0" {
		return extends(a.operands[1], a.operands[0])
	}
	return extends(a, b) || extends(b, a)
}

// extends reports whether a product has all the factors of another, numbers aside, and more.
func extends(product, part *expression) bool {
	rest, wanted := product.factors(), part.factors()
	for _, factor := range wanted {
		i := slices.IndexFunc(rest, func(e *expression) bool { return reflect.DeepEqual(e, factor) })
		if i < 0 {
			return false
		}
		rest = slices.Delete(rest, i, i+1)
	}
	return len(wanted) > 0 && len(rest) > 0
}

// placeholderAt finds, among the names of a graph's inputs, the one for a path such as L.batch.ids.
// PyTorch names an input by its path, with or without the args or kwargs that hold it.
func placeholderAt(path string, names []string) int {
	path = strings.TrimPrefix(path, "L.")
	if position, flat := strings.CutPrefix(path, "flat_args."); flat {
		if i, err := strconv.Atoi(position); err == nil && i < len(names) {
			return i
		}
	}
	name := notInNames.ReplaceAllString(strings.ToLower(path), "_")
	for _, candidate := range []string{name, strings.TrimPrefix(name, "kwargs_"), name + "_1"} {
		if i := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, candidate) }); i >= 0 {
			return i
		}
	}
	return -1
}

// axisAt resolves a path such as L.x.size.0.
func (m *module) axisAt(path string) (input, axis int, ok bool) {
	owner, position, _ := strings.Cut(path, ".size.")
	axis, err := strconv.Atoi(position)
	input = placeholderAt(owner, m.inputs)
	return input, axis, err == nil && input >= 0 && axis < len(m.signature.Inputs[input].Shape)
}

func (m *module) isUnknown(e *expression) bool {
	switch {
	case e.symbol() != "":
		_, known := m.symbols[e.symbol()]
		return !known
	case e.form == applicationForm:
		return scalarFunction(e.text) == nil
	case e.form == pathForm:
		_, _, known := m.axisAt(e.text)
		return !known && e.text != "True" && e.text != "False"
	}
	return false
}

// evaluate returns the scalar that an expression, all of whose parts are known, comes to.
func (m *module) evaluate(e *expression, inputs []frontend.Value) any {
	switch {
	case e.symbol() != "":
		source := m.symbols[e.symbol()]
		return inputs[source.input].Size(source.axis).Sub(source.size.offset).Div(source.size.scale)
	case e.form == pathForm:
		if input, axis, ok := m.axisAt(e.text); ok {
			return inputs[input].Size(axis)
		}
		return e.text == "True"
	case e.form != applicationForm:
		if whole, err := strconv.ParseInt(e.text, 10, 64); err == nil {
			return whole
		}
		number, err := strconv.ParseFloat(e.text, 64)
		if err != nil {
			frontend.Failf("%.40q is not a number", e.text)
		}
		return number
	}
	operands := make([]any, len(e.operands))
	for i, operand := range e.operands {
		operands[i] = m.evaluate(operand, inputs)
	}
	return scalarFunction(e.text)(operands)
}
