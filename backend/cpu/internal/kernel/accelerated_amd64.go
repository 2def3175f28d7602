//go:build !purego

package kernel

import (
	"golang.org/x/sys/cpu"

	"github.com/trident-compiler/trident/internal/ir"
)

func accelerated() []*Set {
	var sets []*Set
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL && cpu.X86.HasBMI2 {
		sets = append(sets, avx512)
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		sets = append(sets, avx2)
	}
	return sets
}

var avx2 = &Set{
	Name: "avx2", Lanes: 8, Panel: 16,
	Multiply: func(p *Product) { productsAVX2[min(p.Rows, MaxRows)-1][(p.Cols-1)/8](p) },
	Filter:   filterAVX2, Spread: spreadAVX2, Collect: collectAVX2, Widen: widenAVX2,
	Sum: sumAVX2, SumSquares: sumSquaresAVX2, Largest: largestAVX2, Exponentiate: exponentiateAVX2, Rescale: rescaleAVX2,
	elementwise: map[ir.Op]Func{
		ir.Add: addAVX2, ir.Sub: subAVX2, ir.Mul: mulAVX2, ir.Div: divAVX2,
		ir.Max: maxAVX2, ir.Min: minAVX2, ir.Neg: negAVX2, ir.Abs: absAVX2, ir.Sqrt: sqrtAVX2,
		ir.Exp: expAVX2, ir.Tanh: tanhAVX2, ir.Erf: erfAVX2, ir.Sigmoid: sigmoidAVX2, ir.Gelu: geluAVX2,
		ir.Floor: floorAVX2, ir.Ceil: ceilAVX2, ir.Round: roundAVX2,
		ir.Equal: equalAVX2, ir.Less: lessAVX2, ir.LessEqual: lessEqualAVX2,
	},
	accumulate: accumulateAVX2, move: moveAVX2, fill: fillAVX2, transpose: transposeAVX2,
	choose: chooseAVX2, fromHalf: fromHalfAVX2, toHalf: toHalfAVX2,
}

var productsAVX2 = [MaxRows][2]func(*Product){
	{product1x1AVX2, product1x2AVX2},
	{product2x1AVX2, product2x2AVX2},
	{product3x1AVX2, product3x2AVX2},
	{product4x1AVX2, product4x2AVX2},
	{product5x1AVX2, product5x2AVX2},
	{product6x1AVX2, product6x2AVX2},
}

var avx512 = &Set{
	Name: "avx512", Lanes: 16, Panel: 64,
	Multiply: func(p *Product) { productsAVX512[min(p.Rows, MaxRows)-1][(p.Cols-1)/16](p) },
	Filter:   filterAVX512, Spread: spreadAVX512, Collect: collectAVX512, Widen: widenAVX512,
	Sum: sumAVX512, SumSquares: sumSquaresAVX512, Largest: largestAVX512, Exponentiate: exponentiateAVX512, Rescale: rescaleAVX512,
	elementwise: map[ir.Op]Func{
		ir.Add: addAVX512, ir.Sub: subAVX512, ir.Mul: mulAVX512, ir.Div: divAVX512,
		ir.Max: maxAVX512, ir.Min: minAVX512, ir.Neg: negAVX512, ir.Abs: absAVX512, ir.Sqrt: sqrtAVX512,
		ir.Exp: expAVX512, ir.Tanh: tanhAVX512, ir.Erf: erfAVX512, ir.Sigmoid: sigmoidAVX512, ir.Gelu: geluAVX512,
		ir.Floor: floorAVX512, ir.Ceil: ceilAVX512, ir.Round: roundAVX512,
		ir.Equal: equalAVX512, ir.Less: lessAVX512, ir.LessEqual: lessEqualAVX512,
	},
	accumulate: accumulateAVX512, move: moveAVX512, fill: fillAVX512, transpose: transposeAVX512,
	choose: chooseAVX512, fromHalf: fromHalfAVX512, toHalf: toHalfAVX512,
}

var productsAVX512 = [MaxRows][4]func(*Product){
	{product1x1AVX512, product1x2AVX512, product1x3AVX512, product1x4AVX512},
	{product2x1AVX512, product2x2AVX512, product2x3AVX512, product2x4AVX512},
	{product3x1AVX512, product3x2AVX512, product3x3AVX512, product3x4AVX512},
	{product4x1AVX512, product4x2AVX512, product4x3AVX512, product4x4AVX512},
	{product5x1AVX512, product5x2AVX512, product5x3AVX512, product5x4AVX512},
	{product6x1AVX512, product6x2AVX512, product6x3AVX512, product6x4AVX512},
}
