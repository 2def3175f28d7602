package pt2

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// A scalar is a Python number, in a graph or a guard. A literal is an int64, a float64 or a bool.
// What may change between calls is a frontend.Dim, a varyingFloat, or a condition.

// A varyingFloat holds a float64 of rank 0. Tracing turns it back into sizes where it can.
type varyingFloat struct{ value frontend.Value }

// A condition is a bool that depends on sizes: a == b, or else a >= b.
type condition struct {
	a, b  frontend.Dim
	equal bool
}

func (c condition) truth() frontend.Dim {
	if c.equal {
		return c.a.Equal(c.b)
	}
	return frontend.DimOf(1).Sub(c.a.Less(c.b))
}

func nonZero(d frontend.Dim) condition { return condition{a: d.Equal(0), equal: true} }

func asCondition(scalar any) condition {
	if c, ok := scalar.(condition); ok {
		return c
	}
	return nonZero(asDim(scalar))
}

func asDim(scalar any) frontend.Dim {
	switch s := scalar.(type) {
	case int64, frontend.Dim:
		return frontend.DimOf(s)
	case condition:
		return s.truth()
	case bool:
		if s {
			return frontend.DimOf(1)
		}
		return frontend.DimOf(0)
	}
	frontend.Failf("an integer was expected, not %s", describe(scalar))
	return frontend.Dim{}
}

func isFloat(scalar any) bool { return typeOf(scalar).IsFloat() }

func typeOf(operand any) tensor.DType {
	switch x := operand.(type) {
	case *variable:
		return x.value.DType()
	case float64, varyingFloat:
		return tensor.Float64
	case bool, condition:
		return tensor.Bool
	}
	return tensor.Int64
}

// asTensor returns a tensor or a scalar as a tensor of the given type.
func asTensor(operand any, dtype tensor.DType) frontend.Value {
	switch x := operand.(type) {
	case *variable:
		return x.read().Cast(dtype)
	case varyingFloat:
		return x.value.Cast(dtype)
	case complexVariable, complex128:
		refuseComplex()
	case float64:
		return frontend.Full(tensor.Float64, x).Cast(dtype)
	}
	return frontend.Full(dtype, asDim(operand))
}

func asFloat(scalar any) frontend.Value { return asTensor(scalar, tensor.Float64) }

// scalarFunctions holds the functions of scalars by their names in Python's operator and math
// modules, and in torch.
var scalarFunctions = map[string]func(operands []any) any{
	"add":      arithmetic(frontend.Dim.Add, frontend.Value.Add),
	"sub":      arithmetic(frontend.Dim.Sub, frontend.Value.Sub),
	"mul":      arithmetic(frontend.Dim.Mul, frontend.Value.Mul),
	"floordiv": arithmetic(frontend.Dim.Div, frontend.Value.FloorDiv),
	"sym_min":  arithmetic(frontend.Dim.Min, frontend.Value.Min),
	"sym_max":  arithmetic(frontend.Dim.Max, frontend.Value.Max),
	"mod":      ofTwo(modulo),
	"pow":      ofTwo(power),
	"truediv":  ofTwo(func(a, b any) any { return varyingFloat{asFloat(a).Div(asFloat(b))} }),

	"pos":       ofOne(func(a any) any { return a }),
	"neg":       ofOne(negate),
	"abs":       ofOne(func(a any) any { return arithmetic(frontend.Dim.Max, frontend.Value.Max)([]any{a, negate(a)}) }),
	"sym_float": ofOne(func(a any) any { return varyingFloat{asFloat(a)} }),
	"sym_sqrt":  ofOne(func(a any) any { return varyingFloat{asFloat(a).Sqrt()} }),
	"sym_int":   rounding(func(x frontend.Value) frontend.Value { return x }),
	"floor":     rounding(frontend.Value.Floor),
	"ceil":      rounding(frontend.Value.Ceil),
	"round":     rounding(frontend.Value.Round),

	"eq":      ofTwo(equal),
	"ne":      ofTwo(unequal),
	"ge":      ofTwo(func(a, b any) any { return exceeds(a, b, 0) }),
	"gt":      ofTwo(func(a, b any) any { return exceeds(a, b, 1) }),
	"le":      ofTwo(func(a, b any) any { return exceeds(b, a, 0) }),
	"lt":      ofTwo(func(a, b any) any { return exceeds(b, a, 1) }),
	"and_":    ofTwo(both),
	"or_":     ofTwo(either),
	"sym_not": ofOne(func(a any) any { return condition{a: asDim(a), equal: true} }),
	"sym_ite": choose,
}

// scalarSynonyms holds what guards, SymPy and other graphs call the same functions.
var scalarSynonyms = map[string]string{
	"min": "sym_min", "max": "sym_max", "float": "sym_float", "sqrt": "sym_sqrt", "_sym_sqrt": "sym_sqrt", "int": "sym_int", "trunc": "sym_int",
	"Add": "add", "Mul": "mul", "Pow": "pow", "FloorDiv": "floordiv", "Mod": "mod", "PythonMod": "mod", "Min": "sym_min", "Max": "sym_max",
	"Integer": "pos",
}

func scalarFunction(name string) func([]any) any {
	if usual, ok := scalarSynonyms[name]; ok {
		name = usual
	}
	return scalarFunctions[name]
}

func mustCount[T any](operands []T, count int) {
	if len(operands) != count {
		frontend.Failf("%d operands were expected, not %d", count, len(operands))
	}
}

func ofOne(f func(a any) any) func([]any) any {
	return func(operands []any) any {
		mustCount(operands, 1)
		return f(operands[0])
	}
}

func ofTwo(f func(a, b any) any) func([]any) any {
	return func(operands []any) any {
		mustCount(operands, 2)
		return f(operands[0], operands[1])
	}
}

// arithmetic folds any number of operands: as sizes, unless one is a float.
func arithmetic(onSizes func(frontend.Dim, frontend.Size) frontend.Dim, onFloats binaryFunc) func([]any) any {
	return func(operands []any) any {
		mustCount(operands, max(len(operands), 1))
		total := operands[0]
		for _, next := range operands[1:] {
			if isFloat(total) || isFloat(next) {
				total = varyingFloat{onFloats(asFloat(total), asFloat(next))}
			} else {
				total = onSizes(asDim(total), asDim(next))
			}
		}
		return total
	}
}

func negate(a any) any { return arithmetic(frontend.Dim.Mul, frontend.Value.Mul)([]any{a, int64(-1)}) }

func modulo(a, b any) any {
	if isFloat(a) || isFloat(b) {
		return varyingFloat{asFloat(a).Mod(asFloat(b))}
	}
	return asDim(a).Mod(asDim(b))
}

func power(base, exponent any) any {
	if isFloat(base) || isFloat(exponent) {
		return varyingFloat{asFloat(base).Pow(asFloat(exponent))}
	}
	const mostFactors = 8
	if count, static := asDim(exponent).Static(); static && count > 0 && count <= mostFactors {
		return arithmetic(frontend.Dim.Mul, nil)(slices.Repeat([]any{base}, count))
	}
	result := varyingFloat{asFloat(base).Pow(asFloat(exponent))}
	if least, _ := asDim(exponent).Bounds(); least < 0 {
		return result
	}
	return result.value.Round().Cast(tensor.Int64).Dims()[0]
}

func rounding(round func(frontend.Value) frontend.Value) func([]any) any {
	return ofOne(func(a any) any {
		if !isFloat(a) {
			return asDim(a)
		}
		return round(asFloat(a)).Cast(tensor.Int64).Dims()[0]
	})
}

func fromBool(x frontend.Value) condition { return nonZero(x.Measure(0, 1)) }

func equal(a, b any) any {
	if isFloat(a) || isFloat(b) {
		return fromBool(asFloat(a).Equal(asFloat(b)))
	}
	return condition{a: asDim(a), b: asDim(b), equal: true}
}

func unequal(a, b any) any {
	return condition{a: asDim(equal(a, b)), equal: true}
}

// exceeds returns a >= b for a gap of 0, and a > b for a gap of 1.
func exceeds(a, b any, gap int64) condition {
	if isFloat(a) || isFloat(b) {
		if gap == 0 {
			return fromBool(asFloat(a).GreaterEqual(asFloat(b)))
		}
		return fromBool(asFloat(a).Greater(asFloat(b)))
	}
	return condition{a: asDim(a), b: asDim(b).Add(gap)}
}

func both(a, b any) any { return nonZero(asCondition(a).truth().Min(asCondition(b).truth())) }

func either(a, b any) any { return nonZero(asCondition(a).truth().Max(asCondition(b).truth())) }

func choose(operands []any) any {
	mustCount(operands, 3)
	test, yes, no := asCondition(operands[0]).truth(), operands[1], operands[2]
	if isFloat(yes) || isFloat(no) {
		return varyingFloat{frontend.Where(test.Value().Cast(tensor.Bool), asFloat(yes), asFloat(no))}
	}
	return asDim(yes).Sub(asDim(no)).Mul(test).Add(asDim(no))
}
