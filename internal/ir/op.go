package ir

import (
	"fmt"
	"math"

	"github.com/trident-compiler/trident/internal/number"
)

// An Op says what a node computes. Stored programs hold an op's name, never its number.
type Op uint8

// The ops. Operands of an elementwise op have the result's shape: broadcasting is an Expand.
const (
	Invalid Op = iota

	Input // an argument of the graph
	Const // Data, which Name identifies if it is a weight
	Size  // Sizes[0], as an int64 scalar
	Iota  // 0, 1, 2, ... along the only axis, as int64
	Seed  // the target's seed for random numbers, as a uint64 scalar; it is a Const by the time of lowering

	Neg
	Abs
	Floor
	Ceil
	Round // to nearest even
	Sqrt
	Exp
	Expm1
	Log
	Log1p
	Sin
	Cos
	Tan
	Asin
	Acos
	Atan
	Sinh
	Cosh
	Tanh
	Asinh
	Acosh
	Atanh
	Erf
	Sigmoid
	Gelu       // the exact form, with erf
	RoughGelu  // Gelu of a finite value, which a device may miss by 0.001; only a pass makes it
	Not        // logical for bool, bitwise for integers
	Cast       // as tensor.Convert does it
	Bitcast    // between types of one size
	Saturate   // to the nearest value of an 8-bit integer type, ties to even; NaN gives 0
	ToFloat8   // float32 to the uint8 that holds the nearest float8, as number.ToFloat8 does it
	FromFloat8 // such a uint8 to float32
	CheckIndex // an int64 index into an axis of Sizes[0]: negative counts from the end, outside is an error
	Add
	Sub
	Mul
	Div // integers round toward zero, and x/0 is 0
	Rem // has the sign of the dividend; for integers x%0 is 0
	Pow
	Atan2
	Max // NaN wins
	Min // NaN wins
	And
	Or
	Xor
	Shl // a count outside the type's width shifts everything out
	Shr
	Equal
	Less
	LessEqual
	Select // condition, yes, no

	Reshape
	Transpose // result axis i is operand axis Axes[i]
	Expand    // keeps the rank; an axis of size 1 repeats, also where that is known only at run time
	Slice     // along Axes[0], from Sizes[0], every Sizes[1]
	Windows   // windows along Axes[0], every Sizes[0], their elements Sizes[1] apart on a new last axis
	Pad       // along Axes[0], with Sizes[0] elements in front; the second operand is the scalar filler
	Concat    // along Axes[0]

	Gather   // data, index: out[i][j] = data[i][index[i][j]] along Axes[0]; the index is in range
	Scatter  // data, index, updates along Axes[0], merged in order by Combine (Invalid replaces)
	Reduce   // Combine (Add, Mul, Max or Min) over the ascending Axes, which remain with size 1
	Scan     // the running Combine (Add, Mul, Max or Min) along the last axis
	ArgSort  // the stable order along the last axis, with NaN as the largest: as many of its first as the result has
	Suppress // boxes [g,n,4] as low and high corners, best first; eligible [g,n]; an overlap limit; perhaps the int64 most that a group keeps: the kept [g,n]
	Search   // sorted [rows...,n], values [rows...,m]: how many of its row are Combine (Less or LessEqual) each value, as ArgSort orders them
	Fourier  // the discrete transform of complex numbers [rows...,n,2]; or, where the result has n+1, of a real signal of 2n samples; see FitsFourier

	MatMul     // [batch...,m,k] x [batch...,k,n], summed in the result's type, which may be wider; uint8 may meet int8, and float32 a 16-bit float; see InFloat8
	Conv       // [n,c,space...] with weights [out,c/groups,kernel...], as Geometry says; wider like MatMul
	Attention  // softmax(Scalar*q*kT + bias)*v over the keys that a query sees; see Attending
	Norm       // along the last axis, x/sqrt(mean(x*x) + Scalar)
	Softmax    // along the last axis
	LogSoftmax // its logarithm

	GroupNorm // a centered Norm over each of Sizes[0] groups of the channels of [n,c,space...]; only a pass makes it
	Recurrent // a recurrent layer over all of its time steps; see Direction

	PackedMatMul  // [m,k] by weights of a few bits, in blocks that share a scale; never folded; see Packing
	GroupedMatMul // runs of rows, each by its own matrix; only a pass makes it; see NewGroupedMatMul
	NormMatMul    // a MatMul of rows that it normalizes first; only a pass makes it; see NewNormMatMul
	Moments       // x, and a NormMatMul of it: each row's center and the scale that normalizes it, which that product finds anyway

	Measure // reads an int64 scalar into the symbol Defines[0]
	Survey  // finds a size from the inputs before all else, in the calls where that is worth a wait; see NewSurvey
	If      // condition, captured...: the results of Bodies[0] or Bodies[1]
	While   // see NewWhile
	Call    // Bodies[0] on the device called Name
	Custom  // the registered operator Name, with attributes Data, on the first Axes[0] operands; any others are its composed results
	Result  // result Axes[0] of a Survey, If, While, Call or Custom

	opCount
)

// A Class groups the ops that passes treat alike.
type Class uint8

// The classes.
const (
	Source Class = iota + 1
	Elementwise
	Movement
	Primitive
	Coarse
	Control
)

type typeSet uint8

const (
	floats typeSet = 1 << iota
	integers
	bools
	numbers  = floats | integers
	anything = numbers | bools
)

// An OpInfo is a row of the op table. An elementwise op's row holds its Go forms, which define it:
// narrower types are widened to these, and the result is rounded or wrapped back. A unary op
// ignores b, and bool counts as the integers 0 and 1.
type OpInfo struct {
	Name    string
	Class   Class
	Arity   int  // or -1 where it varies
	Compare bool // the result is bool
	Costly  bool // not worth computing twice to save a store
	Float   func(a, b float64) float64
	Int     func(a, b int64) int64
	Uint    func(a, b uint64) uint64 // for uint64, where it differs from Int
	accepts typeSet
}

func floatUnary(name string, f func(float64) float64) OpInfo {
	return OpInfo{Name: name, Class: Elementwise, Arity: 1, Costly: true, accepts: floats,
		Float: func(a, _ float64) float64 { return f(a) }}
}

func elementwise(name string, arity int, accepts typeSet, forms OpInfo) OpInfo {
	forms.Name, forms.Class, forms.Arity, forms.accepts = name, Elementwise, arity, accepts
	return forms
}

func other(name string, class Class, arity int, accepts typeSet) OpInfo {
	return OpInfo{Name: name, Class: class, Arity: arity, accepts: accepts}
}

var ops = [opCount]OpInfo{
	Input: other("Input", Source, 0, anything),
	Const: other("Const", Source, 0, anything),
	Size:  other("Size", Source, 0, integers),
	Seed:  other("Seed", Source, 0, integers),
	Iota:  other("Iota", Source, 0, integers),

	Neg: elementwise("Neg", 1, numbers, OpInfo{
		Float: func(a, _ float64) float64 { return -a }, Int: func(a, _ int64) int64 { return -a }}),
	Abs: elementwise("Abs", 1, numbers, OpInfo{
		Float: func(a, _ float64) float64 { return math.Abs(a) }, Int: func(a, _ int64) int64 { return max(a, -a) },
		Uint: func(a, _ uint64) uint64 { return a }}),
	Floor:     floatUnary("Floor", math.Floor),
	Ceil:      floatUnary("Ceil", math.Ceil),
	Round:     floatUnary("Round", math.RoundToEven),
	Sqrt:      floatUnary("Sqrt", math.Sqrt),
	Exp:       floatUnary("Exp", math.Exp),
	Expm1:     floatUnary("Expm1", math.Expm1),
	Log:       floatUnary("Log", math.Log),
	Log1p:     floatUnary("Log1p", math.Log1p),
	Sin:       floatUnary("Sin", math.Sin),
	Cos:       floatUnary("Cos", math.Cos),
	Tan:       floatUnary("Tan", math.Tan),
	Asin:      floatUnary("Asin", math.Asin),
	Acos:      floatUnary("Acos", math.Acos),
	Atan:      floatUnary("Atan", math.Atan),
	Sinh:      floatUnary("Sinh", math.Sinh),
	Cosh:      floatUnary("Cosh", math.Cosh),
	Tanh:      floatUnary("Tanh", math.Tanh),
	Asinh:     floatUnary("Asinh", math.Asinh),
	Acosh:     floatUnary("Acosh", math.Acosh),
	Atanh:     floatUnary("Atanh", math.Atanh),
	Erf:       floatUnary("Erf", math.Erf),
	Sigmoid:   floatUnary("Sigmoid", func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }),
	Gelu:      floatUnary("Gelu", gelu),
	RoughGelu: floatUnary("RoughGelu", gelu),
	Not:       elementwise("Not", 1, integers|bools, OpInfo{Int: func(a, _ int64) int64 { return ^a }}),

	Cast:       elementwise("Cast", 1, anything, OpInfo{}),
	Bitcast:    elementwise("Bitcast", 1, anything, OpInfo{}),
	Saturate:   elementwise("Saturate", 1, floats, OpInfo{}),
	ToFloat8:   elementwise("ToFloat8", 1, floats, OpInfo{}),
	FromFloat8: elementwise("FromFloat8", 1, integers, OpInfo{}),
	CheckIndex: elementwise("CheckIndex", 1, integers, OpInfo{}),
	Select:     elementwise("Select", 3, anything, OpInfo{}),

	Add: elementwise("Add", 2, numbers, OpInfo{Float: add[float64], Int: add[int64]}),
	Sub: elementwise("Sub", 2, numbers, OpInfo{Float: sub[float64], Int: sub[int64]}),
	Mul: elementwise("Mul", 2, numbers, OpInfo{Float: mul[float64], Int: mul[int64]}),
	Div: elementwise("Div", 2, numbers, OpInfo{Costly: true,
		Float: func(a, b float64) float64 { return a / b }, Int: quotient[int64], Uint: quotient[uint64]}),
	Rem:   elementwise("Rem", 2, numbers, OpInfo{Costly: true, Float: math.Mod, Int: remainder[int64], Uint: remainder[uint64]}),
	Pow:   elementwise("Pow", 2, numbers, OpInfo{Costly: true, Float: math.Pow, Int: power[int64], Uint: power[uint64]}),
	Atan2: elementwise("Atan2", 2, floats, OpInfo{Costly: true, Float: math.Atan2}),
	Max:   elementwise("Max", 2, anything, OpInfo{Float: larger[float64], Int: larger[int64], Uint: larger[uint64]}),
	Min:   elementwise("Min", 2, anything, OpInfo{Float: smaller[float64], Int: smaller[int64], Uint: smaller[uint64]}),
	And:   elementwise("And", 2, integers|bools, OpInfo{Int: func(a, b int64) int64 { return a & b }}),
	Or:    elementwise("Or", 2, integers|bools, OpInfo{Int: func(a, b int64) int64 { return a | b }}),
	Xor:   elementwise("Xor", 2, integers|bools, OpInfo{Int: func(a, b int64) int64 { return a ^ b }}),
	Shl:   elementwise("Shl", 2, integers, OpInfo{Int: func(a, b int64) int64 { return a << uint64(b) }}),
	Shr: elementwise("Shr", 2, integers, OpInfo{
		Int: func(a, b int64) int64 { return a >> uint64(b) }, Uint: func(a, b uint64) uint64 { return a >> b }}),
	Equal: elementwise("Equal", 2, anything, OpInfo{Compare: true, Float: equal[float64], Int: equal[int64]}),
	Less:  elementwise("Less", 2, anything, OpInfo{Compare: true, Float: less[float64], Int: less[int64], Uint: less[uint64]}),
	LessEqual: elementwise("LessEqual", 2, anything, OpInfo{Compare: true,
		Float: lessEqual[float64], Int: lessEqual[int64], Uint: lessEqual[uint64]}),

	Reshape:   other("Reshape", Movement, 1, anything),
	Transpose: other("Transpose", Movement, 1, anything),
	Expand:    other("Expand", Movement, 1, anything),
	Slice:     other("Slice", Movement, 1, anything),
	Windows:   other("Windows", Movement, 1, anything),
	Pad:       other("Pad", Movement, 2, anything),
	Concat:    other("Concat", Movement, -1, anything),

	Gather:   other("Gather", Primitive, 2, anything),
	Scatter:  other("Scatter", Primitive, 3, anything),
	Reduce:   other("Reduce", Primitive, 1, anything),
	Scan:     other("Scan", Primitive, 1, numbers),
	ArgSort:  other("ArgSort", Primitive, 1, anything),
	Suppress: other("Suppress", Primitive, -1, floats),
	Search:   other("Search", Primitive, 2, anything),
	Fourier:  other("Fourier", Primitive, 1, floats),

	MatMul:     other("MatMul", Coarse, 2, numbers),
	Conv:       other("Conv", Coarse, 2, numbers),
	Attention:  other("Attention", Coarse, -1, floats),
	Norm:       other("Norm", Coarse, 1, floats),
	Softmax:    other("Softmax", Coarse, 1, floats),
	LogSoftmax: other("LogSoftmax", Coarse, 1, floats),

	GroupNorm: other("GroupNorm", Coarse, 1, floats),
	Recurrent: other("Recurrent", Coarse, -1, floats),

	PackedMatMul:  other("PackedMatMul", Coarse, -1, floats),
	GroupedMatMul: other("GroupedMatMul", Coarse, -1, floats),
	NormMatMul:    other("NormMatMul", Coarse, -1, floats),
	Moments:       other("Moments", Coarse, 2, floats),

	Measure: other("Measure", Control, 1, integers),
	Survey:  other("Survey", Control, -1, anything),
	If:      other("If", Control, -1, anything),
	While:   other("While", Control, -1, anything),
	Call:    other("Call", Control, -1, anything),
	Custom:  other("Custom", Control, -1, anything),
	Result:  other("Result", Control, 1, anything),
}

// Info returns op's row of the table.
func (op Op) Info() *OpInfo { return &ops[op] }

// Class returns op's class.
func (op Op) Class() Class { return ops[op].Class }

func (op Op) String() string { return ops[op].Name }

// MarshalText returns op's name.
func (op Op) MarshalText() ([]byte, error) { return []byte(op.String()), nil }

// UnmarshalText finds an op by name.
func (op *Op) UnmarshalText(text []byte) error {
	for candidate := range opCount {
		if candidate.String() == string(text) {
			*op = candidate
			return nil
		}
	}
	return fmt.Errorf("unknown op %q", text)
}

func gelu(x float64) float64 { return 0.5 * x * math.Erfc(-x/math.Sqrt2) }

type wide interface{ float64 | int64 | uint64 }

func add[T wide](a, b T) T       { return a + b }
func sub[T wide](a, b T) T       { return a - b }
func mul[T wide](a, b T) T       { return a * b }
func larger[T wide](a, b T) T    { return max(a, b) }
func smaller[T wide](a, b T) T   { return min(a, b) }
func equal[T wide](a, b T) T     { return T(number.Truth(a == b)) }
func less[T wide](a, b T) T      { return T(number.Truth(a < b)) }
func lessEqual[T wide](a, b T) T { return T(number.Truth(a <= b)) }

func quotient[T int64 | uint64](a, b T) T {
	if b == 0 {
		return 0
	}
	return a / b
}

func remainder[T int64 | uint64](a, b T) T {
	if b == 0 {
		return 0
	}
	return a % b
}

func power[T int64 | uint64](base, exponent T) T {
	if exponent < 0 {
		if base != 1 && base+1 != 0 {
			return 0
		}
		exponent &= 1
	}
	result := T(1)
	for ; exponent != 0; base, exponent = base*base, exponent>>1 {
		if exponent&1 == 1 {
			result *= base
		}
	}
	return result
}
