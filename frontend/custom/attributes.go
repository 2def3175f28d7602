package custom

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/ir/registry"
	"github.com/trident-compiler/trident/internal/number"
)

// Attributes are the constant settings of one use of an operator: an ONNX node's attributes, or a
// PyTorch operator's arguments that are not tensors. A bool reads as 0 or 1.
type Attributes struct{ values registry.Attributes }

func attributesOf(given map[string]any) Attributes {
	a := Attributes{registry.Attributes{}}
	for name, value := range given {
		list := reflect.ValueOf(value)
		if list.Kind() != reflect.Slice {
			list = reflect.ValueOf([]any{value})
		}
		for i := range list.Len() {
			switch item := list.Index(i).Interface().(type) {
			case bool:
				a.values[name] = append(a.values[name], fmt.Sprint(number.Truth(item)))
			case int, int8, int16, int32, int64, uint, uint8, uint16, uint32, uint64, float32, float64, string:
				a.values[name] = append(a.values[name], fmt.Sprint(item))
			default:
				frontend.Failf("the attribute %q is a %T, and must be numbers, bools or strings", name, value)
			}
		}
	}
	return a
}

func parsed[T any](texts []string, parse func(string) (T, error)) []T {
	var values []T
	for _, text := range texts {
		value, err := parse(text)
		if err != nil {
			return nil
		}
		values = append(values, value)
	}
	return values
}

func firstOr[T any](values []T, fallback T) T {
	if len(values) == 0 {
		return fallback
	}
	return values[0]
}

// Ints returns a list of integers, or nil if the attribute is absent or is something else.
func (a Attributes) Ints(name string) []int { return parsed(a.values[name], parseInt) }

// parseInt takes any whole number, although a large float is written with an exponent.
func parseInt(text string) (int, error) {
	if f, err := strconv.ParseFloat(text, 64); err == nil && strings.Contains(text, "e") {
		text = strconv.FormatFloat(f, 'f', -1, 64)
	}
	return strconv.Atoi(text)
}

// Floats returns a list of numbers, or nil if the attribute is absent or is something else.
func (a Attributes) Floats(name string) []float64 {
	return parsed(a.values[name], func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
}

// Int returns an integer, or fallback.
func (a Attributes) Int(name string, fallback int) int { return firstOr(a.Ints(name), fallback) }

// Float returns a number, or fallback.
func (a Attributes) Float(name string, fallback float64) float64 {
	return firstOr(a.Floats(name), fallback)
}

// Text returns a string, or fallback.
func (a Attributes) Text(name, fallback string) string { return firstOr(a.values[name], fallback) }
