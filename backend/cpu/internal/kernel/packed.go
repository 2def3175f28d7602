package kernel

import (
	"math"
	"unsafe"
)

// byBits lists a portable kernel for panels of a width, by the bits of a weight.
func byBits(width int, f func(b *Blocks, width, bits int)) map[int]func(*Blocks) {
	kernels := map[int]func(*Blocks){}
	for _, bits := range []int{2, 4, 8} {
		kernels[bits] = func(b *Blocks) { f(b, width, bits) }
	}
	return kernels
}

// eachWeight visits a column's weights in order of depth.
func (b *Blocks) eachWeight(col, bits int, visit func(depth int, weight float32)) {
	for block := range b.Count {
		scale, zero := *Element[float32](b.Scales, block, col), *Element[float32](b.Zeros, block, col)
		for row := block * b.Length; row < (block+1)*b.Length; row++ {
			word := *Element[uint32](b.Words, row, col)
			for i := range 32 / bits {
				visit(row*32/bits+i, (float32(word>>(i*bits)&(1<<bits-1))-zero)*scale)
			}
		}
	}
}

func expand(b *Blocks, width, bits int) {
	for col := range width {
		b.eachWeight(col, bits, func(depth int, weight float32) { *Element[float32](b.Dst, depth, col) = weight })
	}
}

func dot(b *Blocks, width, bits int) {
	for col := range width {
		var sum float32
		b.eachWeight(col, bits, func(depth int, weight float32) { sum += *Element[float32](b.A, 0, depth) * weight })
		*Element[float32](b.Dst, 0, col) += sum
	}
}

func grouped(b *Blocks, width int) {
	for row := range b.Rows {
		for g, group := range unsafe.Slice((*Group)(b.A.At(row, 0).P), b.Count*b.Length/4) {
			for col := range width {
				var sum int32
				for word := range 4 {
					for i, pair := range Element[[4]uint8](b.Words, 4*g+word, col) {
						sum += int32(pair&15)*int32(group.Values[4*word+i]) + int32(pair>>4)*int32(group.Values[16+4*word+i])
					}
				}
				scale, zero := *Element[float32](b.Scales, 4*g/b.Length, col), *Element[float32](b.Zeros, 4*g/b.Length, col)
				*Element[float32](b.Dst, row, col) += (float32(sum) - zero*group.Sum) * (scale * group.Scale)
			}
		}
	}
}

func roundGroups(o *Operands) {
	for row := range o.Rows {
		groups := unsafe.Slice((*Group)(o.Dst.At(row, 0).P), o.Cols/32)
		for g := range groups {
			values, largest, sum := Element[[32]float32](o.A, row, 32*g), float32(1e-30), 0
			for _, x := range values {
				largest = max(largest, x, -x)
			}
			for i, x := range values {
				q := int8(math.RoundToEven(float64(x * (127 / largest))))
				groups[g].Values[i%2*16+i/2], sum = q, sum+int(q)
			}
			groups[g].Scale, groups[g].Sum = largest/127, float32(sum)
		}
	}
}
