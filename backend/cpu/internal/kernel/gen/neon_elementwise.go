package main

import "math"

func neonElementwise() {
	for _, k := range unaryOps() {
		neonMap(k.name, 4, 4, 1, func(x []value) value { return k.f(x[0]) })
	}
	for _, k := range binaryOps(larger, smaller) { // which order zeros and NaN as Go does
		neonMap(k.name, 4, 4, 2, func(x []value) value { return k.f(x[0], x[1]) })
	}
	cast := func(name string, from, to int, f func(value) value) {
		neonMap(name, from, to, 1, func(x []value) value { return f(x[0]) })
	}
	toByte := func(least, most float32) func(value) value { // NaN gets as far as the conversion, which gives 0
		return func(x value) value {
			return opXTNB.each(opXTN.each(toInt(smaller(larger(x, constant(least)), constant(most)))))
		}
	}
	cast("fromHalf", 2, 4, opFCVTL.each)
	cast("toHalf", 4, 2, opFCVTN.each)
	cast("fromBFloat", 2, 4, opSHLL.each)
	cast("toBFloat", 4, 2, func(x value) value { return opXTN.each(roundedToBFloat(x)) })
	cast("fromInt32", 4, 4, toFloat)
	cast("fromInt8", 1, 4, func(x value) value { return toFloat(opSXTL.each(opSXTLB.each(x))) })
	cast("fromUint8", 1, 4, func(x value) value { return toFloat(opUXTL.each(opUXTLB.each(x))) })
	cast("toInt8", 4, 1, toByte(-128, 127))
	cast("toUint8", 4, 1, toByte(0, 255))
	neonMap("xorBytes", 1, 1, 2, func(x []value) value { return xor(x[0], x[1]) })

	// A Row's formula is given the element, the shift, the scale, and the total so far.
	neonRow("sum", opFADDP, 0, false, func(x []value) []value { return []value{add(x[3], x[0])} })
	neonRow("largest", opFMAXP, float32(math.Inf(-1)), false, func(x []value) []value { return []value{larger(x[3], x[0])} })
	neonRow("sumSquares", opFADDP, 0, false, func(x []value) []value {
		centred := sub(x[0], x[1])
		return []value{fma(centred, centred, x[3])}
	})
	neonRow("exponentiate", opFADDP, 0, true, func(x []value) []value {
		e := softmaxWeight(sub(x[0], x[1]))
		return []value{add(x[3], e), e}
	})
	neonRow("rescale", opcode{}, 0, true, func(x []value) []value { return []value{x[3], mul(sub(x[0], x[1]), x[2])} })
}

var (
	arrangements = map[int]string{1: "B16", 2: "H8", 4: "S4"}
	laneNames    = map[int]string{1: "B", 2: "H", 4: "S"}
	// movers load and store the low part of a register, by its bytes.
	movers = map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}
)

// neonMap emits a Func, for elements of the given sizes. It takes what is left after whole vectors one
// element at a time, through the same instructions. An operand that is constant along a row is loaded once.
func neonMap(name string, from, to, arity int, f func(x []value) value) {
	neonFunction(name, "", "p *Operands")
	body, results := record(arity, func(x []value) []value { return []value{f(x)} })
	tiles, width := []string{"Dst", "A", "B"}[:1+arity], 16/max(from, to)
	for i, tile := range tiles { // R1 to R3 are the rows, R4 to R6 the steps along them, and R7 to R9 the elements
		lines("MOVD Operands_%s+Tile_P(R0), R%d; MOVD Operands_%[1]s+Tile_Col(R0), R%[3]d", tile, 1+i, 4+i)
	}
	lines("MOVD Operands_Rows(R0), R10; row:; MOVD Operands_Cols(R0), R11; MOVD R1, R7")
	for i := range arity {
		lines("MOVD R%d, R%d; VLD1R (R%[2]d), [V%d.%s]", 2+i, 8+i, firstInput+i, arrangements[from])
	}
	lines("vector:; CMP $%d, R11; BLT element", width)
	for i := range arity {
		lines("CBZ R%d, held%d; %s.P %d(R%d), F%d; held%[2]d:", 5+i, i, movers[width*from], width*from, 8+i, firstInput+i)
	}
	lines("%s.P F%d, %d(R7); SUB $%d, R11; B vector; element:; CBZ R11, next", movers[width*to], body.emit(results)[0], width*to, width)
	for i := range arity {
		lines("VLD1R (R%d), [V%d.%s]; ADD R%d, R%[1]d", 8+i, firstInput+i, arrangements[from], 5+i)
	}
	lines("VST1.P V%d.%s[0], %d(R7); SUB $1, R11; B element; next:", body.emit(results)[0], laneNames[to], to)
	for i, tile := range tiles {
		lines("MOVD Operands_%s+Tile_Row(R0), R12; ADD R12, R%d", tile, 1+i)
	}
	lines("SUB $1, R10; CBNZ R10, row; RET")
}

// neonRow emits a kernel for a Row. Its formula gives the next total, and what to store if it stores.
func neonRow(name string, pairwise opcode, identity float32, stores bool, f func(x []value) []value) {
	const element, shift, scale, total = firstInput, firstInput + 1, firstInput + 2, firstInput + 3
	result := " float32"
	if pairwise.word == 0 {
		result = ""
	}
	neonFunction(name, result, "p *Row")
	body, results := record(4, f)
	setVector(total, math.Float32bits(identity))
	lines("MOVD Row_Dst(R0), R1; MOVD Row_Src(R0), R2; MOVD Row_Len(R0), R3")
	lines("ADD $Row_Shift, R0, R4; VLD1R (R4), [V%d.S4]; ADD $Row_Scale, R0, R4; VLD1R (R4), [V%d.S4]", shift, scale)
	step := func(store string) {
		r := body.emit(results)
		if opORR.emit(total, r[0], r[0]); stores {
			lines(store, r[1])
		}
	}
	lines("vector:; CMP $4, R3; BLT across; FMOVQ.P 16(R2), F%d", element)
	step("FMOVQ.P F%d, 16(R1)")
	lines("SUB $4, R3; B vector; across:")
	for i := 0; i < 2 && result != ""; i++ {
		pairwise.emit(total, total, total)
	}
	lines("element:; CBZ R3, done; VLD1R.P 4(R2), [V%d.S4]", element)
	step("FMOVS.P F%d, 4(R1)")
	if lines("SUB $1, R3; B element; done:"); result != "" {
		lines("FMOVS F%d, ret+8(FP)", total)
	}
	lines("RET")
}
