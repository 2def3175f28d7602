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
	guardedSize = regexp.MustCompile(`L\['(\w+)'\](?:\.size\(\))?`)
	notInNames  = regexp.MustCompile(`\W`)
)

// declareGuards parses the guards. Those on arguments that the export froze held then, and cannot
// change.
func (m *module) declareGuards(sources []string) error {
	isMoot := func(e *expression) bool { // Trident's tensors have no strides
		if e.form != pathForm {
			return false
		}
		name := m.argumentAt(e.text)
		return strings.Contains(e.text, ".stride.") || strings.HasSuffix(e.text, ".storage_offset") || name != "" && !slices.Contains(m.inputs, name)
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

// argumentAt returns the name of the argument at a path such as L.batch.ids, or "". PyTorch names
// an argument by its path, with or without the kwargs that hold it.
func (m *module) argumentAt(path string) string {
	path = strings.TrimPrefix(path, "L.")
	if position, flat := strings.CutPrefix(path, "flat_args."); flat {
		if i, err := strconv.Atoi(position); err == nil && i >= 0 && i < len(m.arguments) {
			return m.arguments[i]
		}
	}
	name := notInNames.ReplaceAllString(path, "_")
	for _, candidate := range []string{name, strings.TrimPrefix(name, "kwargs_"), name + "_1"} {
		if i := slices.IndexFunc(m.arguments, func(n string) bool { return strings.EqualFold(n, candidate) }); i >= 0 {
			return m.arguments[i]
		}
	}
	return ""
}

// sizeAt resolves the path of an axis, such as L.x.size.0, or that of an integer input, whose axis is -1.
func (m *module) sizeAt(path string) (input, axis int, ok bool) {
	owner, position, isAxis := strings.Cut(path, ".size.")
	if input = slices.Index(m.inputs, m.argumentAt(owner)); input < 0 {
		return 0, 0, false
	}
	if !isAxis {
		return input, -1, m.isInteger(m.inputs[input])
	}
	axis, err := strconv.Atoi(position)
	return input, axis, err == nil && axis >= 0 && axis < len(m.signature.Inputs[input].Shape)
}

func (m *module) isUnknown(e *expression) bool {
	switch {
	case e.symbol() != "":
		_, known := m.symbols[e.symbol()]
		return !known
	case e.form == applicationForm:
		return scalarFunction(e.text) == nil
	case e.form == pathForm:
		_, _, known := m.sizeAt(e.text)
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
		switch input, axis, ok := m.sizeAt(e.text); {
		case !ok:
			return e.text == "True"
		case axis < 0:
			return inputs[input].Dims()[0]
		default:
			return inputs[input].Size(axis)
		}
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
