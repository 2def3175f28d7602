//go:build !purego

package kernel

import (
	"math"

	"golang.org/x/sys/cpu"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

func accelerated() []*Set {
	var sets []*Set
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512BW && cpu.X86.HasBMI2 {
		if cpu.X86.HasAVX512VNNI {
			vnni := *avx512
			vnni.Name, vnni.Integers = "avx512vnni", Quads
			vnni.Grouped = byRows(groupedVNNI1AVX512, groupedVNNI2AVX512, groupedVNNI3AVX512, groupedVNNI4AVX512)
			sets = append(sets, &vnni)
		}
		sets = append(sets, avx512)
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		sets = append(sets, avx2)
	}
	return sets
}

func byRows(kernels ...func(*Blocks)) func(*Blocks) {
	return func(b *Blocks) { kernels[b.Rows-1](b) }
}

var avx2 = &Set{
	Name: "avx2", Lanes: 8, Panel: 16, Integers: Pairs, HasSmallQuads: true, Wide: true,
	Multiply: func(p *Product) { productsAVX2[min(p.Rows, MaxRows)-1][(p.Cols-1)/8](p) },
	Expand:   map[int]func(*Blocks){2: expand2AVX2, 4: expand4AVX2, 8: expand8AVX2},
	Dot:      map[int]func(*Blocks){2: dot2AVX2, 4: dot4AVX2, 8: dot8AVX2},
	Grouped:  byRows(grouped1AVX2, grouped2AVX2, grouped3AVX2, grouped4AVX2), RoundGroups: roundGroupsAVX2,
	Filter: filterAVX2, Spread: spreadAVX2, Collect: collectAVX2, Widen: widenAVX2,
	Sum: sumAVX2, SumSquares: sumSquaresAVX2, Largest: largestAVX2, Exponentiate: exponentiateAVX2, Rescale: rescaleAVX2, Skip: skipAVX2,
	Twice: twiceAVX2, Prefetch: prefetchAVX2, AddPicked: addPickedAVX2, nearestBFloat: nearestBFloatAVX2,
	elementwise: map[ir.Op]Func{
		ir.Add: addAVX2, ir.Sub: subAVX2, ir.Mul: mulAVX2, ir.Div: divAVX2,
		ir.Max: maxAVX2, ir.Min: minAVX2, ir.Neg: negAVX2, ir.Abs: absAVX2, ir.Sqrt: sqrtAVX2,
		ir.Exp: expAVX2, ir.Tanh: tanhAVX2, ir.Erf: erfAVX2, ir.Sigmoid: sigmoidAVX2, ir.Gelu: geluAVX2,
		ir.Log: logAVX2, ir.Log1p: log1pAVX2, ir.Expm1: expm1AVX2, ir.Pow: powAVX2,
		ir.Sin: withFarAngles(sinAVX2, math.Sin), ir.Cos: withFarAngles(cosAVX2, math.Cos), ir.Atan: atanAVX2, ir.Atan2: atan2AVX2,
		ir.Floor: floorAVX2, ir.Ceil: ceilAVX2, ir.Round: roundAVX2,
	},
	accumulate: accumulateAVX2, move: moveAVX2, fill: fillAVX2, transpose: transposeAVX2,
	choose: chooseAVX2, chooseWide: chooseWideAVX2, everyOther: everyOtherAVX2, interleave: interleaveAVX2,
	transposeEveryOther: transposeEveryOtherAVX2, transposeWide: transposeWideAVX2, strided: stridedAVX2,
	Butterflies: butterfliesAVX2, Separate: separateAVX2,
	quantize:   map[tensor.DType]Func{tensor.Int8: quantizeInt8AVX2, tensor.Uint8: quantizeUint8AVX2},
	dequantize: map[tensor.DType]Func{tensor.Int8: dequantizeInt8AVX2, tensor.Uint8: dequantizeUint8AVX2},
	casts: map[[2]tensor.DType]Func{
		{tensor.Float16, tensor.Float32}: fromHalfAVX2, {tensor.Float32, tensor.Float16}: toHalfAVX2,
		{tensor.BFloat16, tensor.Float32}: fromBFloatAVX2, {tensor.Float32, tensor.BFloat16}: toBFloatAVX2,
		{tensor.Int8, tensor.Float32}: fromInt8AVX2, {tensor.Float32, tensor.Int8}: toInt8AVX2,
		{tensor.Uint8, tensor.Float32}: fromUint8AVX2, {tensor.Float32, tensor.Uint8}: toUint8AVX2,
		{tensor.Int32, tensor.Float32}: fromInt32AVX2, {tensor.Float32, tensor.Float64}: toDoubleAVX2,
		{tensor.Float64, tensor.Float32}: fromDoubleAVX2, {tensor.Uint8, tensor.Int64}: uint8To64AVX2, {tensor.Int32, tensor.Int64}: int32To64AVX2,
		{tensor.Int8, tensor.Int16}: int8To16AVX2, {tensor.Uint8, tensor.Int16}: uint8To16AVX2,
		{tensor.Int8, tensor.Int32}: int8To32AVX2, {tensor.Uint8, tensor.Int32}: uint8To32AVX2,
	},
	typed: map[typedOp]Func{
		{ir.Max, tensor.Int8}: maxInt8AVX2, {ir.Max, tensor.Uint8}: maxUint8AVX2, {ir.Min, tensor.Uint8}: minUint8AVX2,
		{ir.And, tensor.Uint8}: andBytesAVX2, {ir.Or, tensor.Uint8}: orBytesAVX2, {ir.Xor, tensor.Uint8}: xorBytesAVX2,
		{ir.Add, tensor.Int32}: addInt32AVX2, {ir.Sub, tensor.Int32}: subInt32AVX2, {ir.Mul, tensor.Int32}: mulInt32AVX2,
		{ir.Max, tensor.Int32}: maxInt32AVX2, {ir.Min, tensor.Int32}: minInt32AVX2,
		{ir.Add, tensor.Int64}: addInt64AVX2, {ir.Sub, tensor.Int64}: subInt64AVX2, {ir.Add, tensor.Float64}: addDoubleAVX2,
		{ir.Sub, tensor.Float64}: subDoubleAVX2, {ir.Mul, tensor.Float64}: mulDoubleAVX2, {ir.Div, tensor.Float64}: divDoubleAVX2,
		{ir.Max, tensor.Int64}: maxInt64AVX2, {ir.Min, tensor.Int64}: minInt64AVX2, {ir.Mul, tensor.Int64}: mulInt64AVX2,
		{ir.Add, tensor.Int16}: addInt16AVX2, {ir.Sub, tensor.Int16}: subInt16AVX2, {ir.Shr, tensor.Int32}: shrInt32AVX2,
		{ir.Equal, tensor.Int32}: equalInt32AVX2, {ir.Less, tensor.Int32}: lessInt32AVX2, {ir.LessEqual, tensor.Int32}: lessEqualInt32AVX2,
		{ir.And, tensor.Int32}: andInt32AVX2, {ir.Or, tensor.Int32}: orInt32AVX2, {ir.Xor, tensor.Int32}: xorInt32AVX2,
		{ir.Equal, tensor.Int64}: equalInt64AVX2, {ir.Less, tensor.Int64}: lessInt64AVX2, {ir.LessEqual, tensor.Int64}: lessEqualInt64AVX2,
		{ir.And, tensor.Int64}: andInt64AVX2, {ir.Or, tensor.Int64}: orInt64AVX2, {ir.Xor, tensor.Int64}: xorInt64AVX2,
		{ir.Equal, tensor.Float32}: equalAVX2, {ir.Less, tensor.Float32}: lessAVX2, {ir.LessEqual, tensor.Float32}: lessEqualAVX2,
		{ir.Equal, tensor.Float64}: equalDoubleAVX2, {ir.Less, tensor.Float64}: lessDoubleAVX2, {ir.LessEqual, tensor.Float64}: lessEqualDoubleAVX2,
	},
}

var butterfliesAVX2 = map[int]func(*Pass){2: butterflies2AVX2, 3: butterflies3AVX2, 4: butterflies4AVX2, 5: butterflies5AVX2, 7: butterflies7AVX2}

var productsAVX2 = [MaxRows][RowWidth / 8]func(*Product){
	{product1x1AVX2, product1x2AVX2, 7: product1x8AVX2},
	{product2x1AVX2, product2x2AVX2},
	{product3x1AVX2, product3x2AVX2},
	{product4x1AVX2, product4x2AVX2},
	{product5x1AVX2, product5x2AVX2},
	{product6x1AVX2, product6x2AVX2},
}

var avx512 = &Set{
	Name: "avx512", Lanes: 16, Panel: 64, Integers: Pairs,
	Multiply: func(p *Product) { productsAVX512[min(p.Rows, MaxRows)-1][(p.Cols-1)/16](p) },
	Expand:   map[int]func(*Blocks){2: expand2AVX512, 4: expand4AVX512, 8: expand8AVX512},
	Dot:      map[int]func(*Blocks){2: dot2AVX512, 4: dot4AVX512, 8: dot8AVX512},
	Grouped:  byRows(grouped1AVX512, grouped2AVX512, grouped3AVX512, grouped4AVX512), RoundGroups: roundGroupsAVX2,
	Filter: filterAVX512, Spread: spreadAVX512, Collect: collectAVX512, Widen: widenAVX512,
	Sum: sumAVX512, SumSquares: sumSquaresAVX512, Largest: largestAVX512, Exponentiate: exponentiateAVX512, Rescale: rescaleAVX512, Skip: skipAVX512,
	Twice: twiceAVX512, Prefetch: prefetchAVX512, AddPicked: addPickedAVX2, nearestBFloat: nearestBFloatAVX512,
	elementwise: map[ir.Op]Func{
		ir.Add: addAVX512, ir.Sub: subAVX512, ir.Mul: mulAVX512, ir.Div: divAVX512,
		ir.Max: maxAVX512, ir.Min: minAVX512, ir.Neg: negAVX512, ir.Abs: absAVX512, ir.Sqrt: sqrtAVX512,
		ir.Exp: expAVX512, ir.Tanh: tanhAVX512, ir.Erf: erfAVX512, ir.Sigmoid: sigmoidAVX512, ir.Gelu: geluAVX512,
		ir.Log: logAVX512, ir.Log1p: log1pAVX512, ir.Expm1: expm1AVX512, ir.Pow: powAVX512,
		ir.Sin: withFarAngles(sinAVX512, math.Sin), ir.Cos: withFarAngles(cosAVX512, math.Cos), ir.Atan: atanAVX512, ir.Atan2: atan2AVX512,
		ir.Floor: floorAVX512, ir.Ceil: ceilAVX512, ir.Round: roundAVX512,
	},
	accumulate: accumulateAVX512, move: moveAVX512, fill: fillAVX512, transpose: transposeAVX512,
	choose: chooseAVX512, chooseWide: chooseWideAVX512, everyOther: everyOtherAVX2, interleave: interleaveAVX2,
	transposeEveryOther: transposeEveryOtherAVX2, transposeWide: transposeWideAVX2, strided: stridedAVX2,
	Butterflies: butterfliesAVX2, Separate: separateAVX2,
	quantize:   map[tensor.DType]Func{tensor.Int8: quantizeInt8AVX512, tensor.Uint8: quantizeUint8AVX512},
	dequantize: map[tensor.DType]Func{tensor.Int8: dequantizeInt8AVX512, tensor.Uint8: dequantizeUint8AVX512},
	casts: map[[2]tensor.DType]Func{
		{tensor.Float16, tensor.Float32}: fromHalfAVX512, {tensor.Float32, tensor.Float16}: toHalfAVX512,
		{tensor.BFloat16, tensor.Float32}: fromBFloatAVX512, {tensor.Float32, tensor.BFloat16}: toBFloatAVX512,
		{tensor.Int8, tensor.Float32}: fromInt8AVX512, {tensor.Float32, tensor.Int8}: toInt8AVX512,
		{tensor.Uint8, tensor.Float32}: fromUint8AVX512, {tensor.Float32, tensor.Uint8}: toUint8AVX512,
		{tensor.Int32, tensor.Float32}: fromInt32AVX512, {tensor.Float32, tensor.Float64}: toDoubleAVX512,
		{tensor.Float64, tensor.Float32}: fromDoubleAVX512, {tensor.Uint8, tensor.Int64}: uint8To64AVX512, {tensor.Int32, tensor.Int64}: int32To64AVX512,
		{tensor.Int8, tensor.Int16}: int8To16AVX512, {tensor.Uint8, tensor.Int16}: uint8To16AVX512,
		{tensor.Int8, tensor.Int32}: int8To32AVX512, {tensor.Uint8, tensor.Int32}: uint8To32AVX512,
	},
	typed: map[typedOp]Func{
		{ir.Max, tensor.Int8}: maxInt8AVX512, {ir.Max, tensor.Uint8}: maxUint8AVX512, {ir.Min, tensor.Uint8}: minUint8AVX512,
		{ir.And, tensor.Uint8}: andBytesAVX512, {ir.Or, tensor.Uint8}: orBytesAVX512, {ir.Xor, tensor.Uint8}: xorBytesAVX512,
		{ir.Add, tensor.Int32}: addInt32AVX512, {ir.Sub, tensor.Int32}: subInt32AVX512, {ir.Mul, tensor.Int32}: mulInt32AVX512,
		{ir.Max, tensor.Int32}: maxInt32AVX512, {ir.Min, tensor.Int32}: minInt32AVX512,
		{ir.Add, tensor.Int64}: addInt64AVX512, {ir.Sub, tensor.Int64}: subInt64AVX512, {ir.Add, tensor.Float64}: addDoubleAVX512,
		{ir.Sub, tensor.Float64}: subDoubleAVX512, {ir.Mul, tensor.Float64}: mulDoubleAVX512, {ir.Div, tensor.Float64}: divDoubleAVX512,
		{ir.Max, tensor.Int64}: maxInt64AVX512, {ir.Min, tensor.Int64}: minInt64AVX512, {ir.Mul, tensor.Int64}: mulInt64AVX512,
		{ir.Add, tensor.Int16}: addInt16AVX512, {ir.Sub, tensor.Int16}: subInt16AVX512, {ir.Shr, tensor.Int32}: shrInt32AVX512,
		{ir.Equal, tensor.Int32}: equalInt32AVX512, {ir.Less, tensor.Int32}: lessInt32AVX512, {ir.LessEqual, tensor.Int32}: lessEqualInt32AVX512,
		{ir.And, tensor.Int32}: andInt32AVX512, {ir.Or, tensor.Int32}: orInt32AVX512, {ir.Xor, tensor.Int32}: xorInt32AVX512,
		{ir.Equal, tensor.Int64}: equalInt64AVX512, {ir.Less, tensor.Int64}: lessInt64AVX512, {ir.LessEqual, tensor.Int64}: lessEqualInt64AVX512,
		{ir.And, tensor.Int64}: andInt64AVX512, {ir.Or, tensor.Int64}: orInt64AVX512, {ir.Xor, tensor.Int64}: xorInt64AVX512,
		{ir.Equal, tensor.Float32}: equalAVX512, {ir.Less, tensor.Float32}: lessAVX512, {ir.LessEqual, tensor.Float32}: lessEqualAVX512,
		{ir.Equal, tensor.Float64}: equalDoubleAVX512, {ir.Less, tensor.Float64}: lessDoubleAVX512, {ir.LessEqual, tensor.Float64}: lessEqualDoubleAVX512,
	},
}

var productsAVX512 = [MaxRows][4]func(*Product){
	{product1x1AVX512, product1x2AVX512, product1x3AVX512, product1x4AVX512},
	{product2x1AVX512, product2x2AVX512, product2x3AVX512, product2x4AVX512},
	{product3x1AVX512, product3x2AVX512, product3x3AVX512, product3x4AVX512},
	{product4x1AVX512, product4x2AVX512, product4x3AVX512, product4x4AVX512},
	{product5x1AVX512, product5x2AVX512, product5x3AVX512, product5x4AVX512},
	{product6x1AVX512, product6x2AVX512, product6x3AVX512, product6x4AVX512},
}
