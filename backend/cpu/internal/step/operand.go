package step

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// An axis has its stride in elements.
type axis struct{ size, stride int }

// axes are visited in row-major order.
type axes []axis

func (a axes) count() int {
	count := 1
	for _, ax := range a {
		count *= ax.size
	}
	return count
}

func (a axes) offset(position int) int {
	offset := 0
	for _, ax := range slices.Backward(a) {
		offset, position = offset+position%ax.size*ax.stride, position/ax.size
	}
	return offset
}

// An operand is a plan.Operand at concrete sizes.
type operand struct {
	buffer int
	dtype  tensor.DType
	offset int
	axes   axes
}

func bindOperand(o plan.Operand, sizes []int64) operand {
	bound := operand{offset: int(o.Offset.Eval(sizes))}
	if o.Buffer != nil {
		bound.buffer, bound.dtype = o.Buffer.ID, o.Buffer.DType
	}
	for i, size := range sym.EvalAll(o.Shape, sizes) {
		bound.axes = append(bound.axes, axis{size, int(o.Strides[i].Eval(sizes))})
	}
	return bound
}

// last returns the operand's last axis, or with back = 1 the one before it, and so on.
func (o *operand) last(back int) axis { return o.axes[len(o.axes)-1-back] }

// tile returns a matrix that starts offset elements into the operand.
func (o *operand) tile(memory [][]byte, offset int, rows, cols axis) kernel.Tile {
	return checkedTile(memory[o.buffer], o.dtype.Size(), o.offset+offset, rows, cols)
}

// run returns count consecutive elements as one row.
func (o *operand) run(memory [][]byte, offset, count int) kernel.Tile {
	return o.tile(memory, offset, axis{1, 0}, axis{count, 1})
}

// checkedTile is where the addresses that kernels trust are checked.
func checkedTile(data []byte, size, offset int, rows, cols axis) kernel.Tile {
	if rows.size == 0 || cols.size == 0 {
		return kernel.Zeros()
	}
	down, across := (rows.size-1)*rows.stride, (cols.size-1)*cols.stride
	lo, hi := offset+min(down, 0)+min(across, 0), offset+max(down, 0)+max(across, 0)
	if lo < 0 || (hi+1)*size > len(data) {
		panic(fmt.Sprintf("elements %d to %d are outside a buffer of %d", lo, hi, len(data)/size))
	}
	return kernel.Tile{P: unsafe.Pointer(&data[offset*size]), Row: rows.stride * size, Col: cols.stride * size}
}

// elements returns all of a dense operand.
func elements[T any](o *operand, memory [][]byte) []T {
	return kernel.Slice[T](memory[o.buffer])[o.offset:][:o.axes.count()]
}
