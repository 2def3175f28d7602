package main

import "fmt"

func neonProducts() {
	for format, name := range []string{inFloat32: "Float32", inFloat16: "Float16", inBFloat16: "BFloat16", inSignedQuads: "Quads"} {
		if name != "" {
			neonSums("sumBand"+name, maxRows, format)
			neonSums("sumRow"+name, 1, format)
		}
	}
	neonFinish()
	neonFilter()
}

// neonSums emits the sums of some rows of A by a panel of 16 columns. Each row's are four registers from V0 on.
func neonSums(name string, rows, format int) {
	const weights, x = 24, 28
	neonFunction(name, "", "sums *[MaxRows][16]float32", "rows *[MaxRows]unsafe.Pointer", "b unsafe.Pointer", "stride int", "depth int")
	for i := range rows {
		lines("MOVD %d(R1), R%d", 8*i, 5+i)
	}
	clearVectors(0, 4*rows)
	lines("CBZ R4, store; loop:")
	if widen, narrow := map[int]opcode{inFloat16: opFCVTL, inBFloat16: opSHLL}[format]; narrow {
		lines("VLD1 (R2), [V30.H8, V31.H8]")
		for j := range 2 {
			widen.emit(weights+2*j, 30+j)
			widen.upper().emit(weights+2*j+1, 30+j)
		}
	} else {
		lines("VLD1 (R2), %s", four(weights))
	}
	multiplyAdd := opFMLA
	if format == inSignedQuads {
		multiplyAdd = opSDOT
	}
	for i := range rows {
		lines("VLD1R.P 4(R%d), [V%d.S4]", 5+i, x+i%2)
		for j := range 4 {
			multiplyAdd.emit(4*i+j, x+i%2, weights+j)
		}
	}
	lines("ADD R3, R2; SUB $1, R4; CBNZ R4, loop; store:")
	for i := range rows {
		lines("VST1.P %s, 64(R0)", four(4*i))
	}
	lines("RET")
}

// neonFinish emits a Finish for whole vectors of one row.
func neonFinish() {
	neonFunction("finish", "", "f *Finish", "dst unsafe.Pointer", "sums unsafe.Pointer", "residual unsafe.Pointer", "vectors int")
	lines("MOVD Finish_Offset(R0), R5; MOVD Finish_Convert(R0), R6; MOVD Finish_Scale(R0), R7; MOVD Finish_Bias(R0), R8")
	lines("MOVD Finish_Activation+Activation_Kind(R0), R9")
	for i, name := range []string{"Slope", "Offset", "Low", "High"} {
		lines("ADD $(Finish_Activation+Activation_%s), R0, R10; VLD1R (R10), [V%d.S4]", name, 4+i)
	}
	clearVectors(3, 1)
	stage := func(register int, op opcode) {
		lines("CBZ R%d, without%[1]d; FMOVQ.P 16(R%[1]d), F1", register)
		op.emit(0, 0, 1)
		lines("without%d:", register)
	}
	lines("loop:; FMOVQ.P 16(R2), F0")
	stage(5, opSUB)
	lines("CBZ R6, converted")
	opSCVTF.emit(0, 0)
	lines("converted:")
	stage(7, opFMUL)
	stage(8, opFADD)
	stage(3, opFADD)
	lines("CBZ R9, store; CMP $const_Rectify, R9; BNE ramp")
	opFMAX.emit(0, 0, 3)
	lines("B store; ramp:")
	opORR.emit(1, 0, 0)
	for i, op := range []opcode{opFMUL, opFADD, opFMAX, opFMIN} {
		op.emit(0, 0, 4+i)
	}
	lines("CMP $const_Gated, R9; BNE store")
	opFMUL.emit(0, 0, 1)
	lines("store:; FMOVQ.P F0, 16(R1); SUB $1, R4; CBNZ R4, loop; RET")
}

// neonFilter emits the sums of one pixel of a Window, for whole vectors of channels.
func neonFilter() {
	neonFunction("sumTaps", "", "w *Window", "dst unsafe.Pointer", "src unsafe.Pointer", "vectors int")
	lines("MOVD Window_Weights(R0), R4; MOVD Window_Integers(R0), R10")
	for _, vectors := range []int{4, 1} {
		list := func(first int) string {
			return map[int]string{4: four(first), 1: fmt.Sprintf("[V%d.S4]", first)}[vectors]
		}
		lines("channels%d:; CMP $%[1]d, R3; BLT after%[1]d; MOVD Window_Taps(R0), R5; MOVD Window_Taps+8(R0), R6", vectors)
		clearVectors(0, vectors)
		lines("CBZ R6, store%d; tap%[1]d:; LDP.P 16(R5), (R7, R8); ADD R2, R7; ADD R4, R8; VLD1 (R7), %s; VLD1 (R8), %s", vectors, list(4), list(8))
		for j := range vectors {
			opFMLA.emit(j, 4+j, 8+j)
		}
		lines("SUB $1, R6; CBNZ R6, tap%d; CBZ R10, store%[1]d", vectors)
		for j := range vectors {
			opFCVTNS.emit(j, j)
		}
		lines("store%d:; VST1.P %s, %d(R1); ADD $%[3]d, R2; ADD $%[3]d, R4; SUB $%[1]d, R3; B channels%[1]d; after%[1]d:", vectors, list(0), 16*vectors)
	}
	lines("RET")
}

// The registers of the kernels for Blocks. Each but the last starts four.
const atWords, atWeights, atScales, atZeros, atMask = 16, 20, 24, 28, 15

func neonPacked() {
	for _, width := range []int{2, 4, 8} {
		neonBlocks(fmt.Sprint("expand", width), 1<<width-1, 1, func() {
			eachNEONWeight(width, func() { lines("VST1.P %s, 64(R1)", four(atWeights)) })
		})
		lines("RET")
		neonBlocks(fmt.Sprint("dot", width), 1<<width-1, 1, func() {
			eachNEONWeight(width, func() {
				lines("VLD1R.P 4(R2), [V4.S4]")
				for j := range 4 {
					opFMLA.emit(j, 4, atWeights+j)
				}
			})
		})
		lines("VLD1 (R1), %s", four(4))
		for j := range 4 {
			opFADD.emit(j, j, 4+j)
		}
		lines("VST1 %s, (R1); RET", four(0))
	}
	for rows := 1; rows <= 2; rows++ {
		neonBlocks(fmt.Sprint("grouped", rows), 0x0f0f0f0f, 4, func() { neonGroup(rows) })
		lines("RET")
	}
}

// neonBlocks emits a kernel up to the end of its loops. body takes some rows of words from R3. R1 and R2
// are Dst and A, R11 and R12 their second rows, and V0 to V3 start as zeros.
func neonBlocks(name string, mask uint32, words int, body func()) {
	neonFunction(name, "", "p *Blocks")
	for i, tile := range []string{"Dst", "A", "Words", "Scales", "Zeros"} {
		lines("MOVD Blocks_%s+Tile_P(R0), R%d", tile, 1+i)
	}
	lines("MOVD Blocks_Dst+Tile_Row(R0), R11; ADD R1, R11; MOVD Blocks_A+Tile_Row(R0), R12; ADD R2, R12")
	lines("MOVD Blocks_Scales+Tile_Row(R0), R6; MOVD Blocks_Zeros+Tile_Row(R0), R7; MOVD Blocks_Count(R0), R8")
	setVector(atMask, mask)
	clearVectors(0, 4)
	lines("block:; VLD1 (R4), %s; VLD1 (R5), %s; MOVD Blocks_Length(R0), R9; words:", four(atScales), four(atZeros))
	body()
	lines("SUB $%d, R9; CBNZ R9, words; ADD R6, R4; ADD R7, R5; SUB $1, R8; CBNZ R8, block", words)
}

// eachNEONField emits use for each field of a row of words, with the fields at atWeights.
func eachNEONField(width, fields int, use func(field int)) {
	lines("VLD1.P 64(R3), %s", four(atWords))
	for field := range fields {
		for j := range 4 {
			if field > 0 {
				opUSHR(width).emit(atWords+j, atWords+j)
			}
			opAND.emit(atWeights+j, atWords+j, atMask)
		}
		use(field)
	}
}

func eachNEONWeight(width int, use func()) {
	eachNEONField(width, 32/width, func(int) {
		for j := range 4 {
			opSCVTF.emit(atWeights+j, atWeights+j)
			opFSUB.emit(atWeights+j, atWeights+j, atZeros+j)
			opFMUL.emit(atWeights+j, atWeights+j, atScales+j)
		}
		use()
	})
}

func neonGroup(rows int) {
	const x, scale, total = 8, 9, 10
	a, dst := []int{2, 12}, []int{1, 11}
	clearVectors(0, 4*rows)
	for word := range 4 {
		eachNEONField(4, 2, func(half int) {
			for i := range rows {
				lines("ADD $%d, R%d, R10; VLD1R (R10), [V%d.S4]", 16*half+4*word, a[i], x)
				for j := range 4 {
					opSDOT.emit(4*i+j, x, atWeights+j)
				}
			}
		})
	}
	for i := range rows {
		lines("ADD $Group_Scale, R%d; VLD1R.P 4(R%[1]d), [V%d.S4]; VLD1R.P 4(R%[1]d), [V%[3]d.S4]", a[i], scale, total)
		lines("VLD1 (R%d), %s", dst[i], four(atWords))
		for j := range 4 {
			opSCVTF.emit(4*i+j, 4*i+j)
			opFMLS.emit(4*i+j, atZeros+j, total)
			opFMUL.emit(x, atScales+j, scale)
			opFMLA.emit(atWords+j, 4*i+j, x)
		}
		lines("VST1 %s, (R%d)", four(atWords), dst[i])
	}
}
