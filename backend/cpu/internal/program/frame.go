package program

import (
	"bytes"
	"fmt"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
)

// registerBytes holds a tile of the widest type. The extra keeps registers in different cache sets.
const registerBytes = 8*TileSize + 320

// A Frame is what one goroutine needs to run loops.
type Frame struct {
	// Memory holds the buffers, by ID.
	Memory [][]byte
	// Index is the position of the tile's first element.
	Index []int
	// Fault is the bad index that comes first in its loop, at FaultAt, among those met.
	Fault   *diag.IndexError
	FaultAt int

	loop       *Loop
	rows, cols int
	values     []kernel.Tile
	registers  []byte
	operands   kernel.Operands
}

// Enter prepares the frame for a loop. It ends the life of all tiles from another loop.
func (f *Frame) Enter(l *Loop) {
	if f.loop == l {
		return
	}
	if len(f.values) < len(l.steps) {
		f.values = make([]kernel.Tile, len(l.steps))
	}
	if size := l.code.registers * registerBytes; len(f.registers) < size {
		f.registers = kernel.Aligned(size, 64)
	}
	if cap(f.Index) < len(l.Shape) {
		f.Index = make([]int, len(l.Shape), 16+len(l.Shape)) // a cache line of its own
	}
	f.loop, f.Index = l, f.Index[:len(l.Shape)]
}

// Seek sets the index along the axes from start up to end to a position in their row-major order.
func (f *Frame) Seek(start, end, position int) {
	for axis := end - 1; axis > start; axis-- {
		size := f.loop.Shape[axis]
		f.Index[axis], position = position%size, position/size
	}
	f.Index[start] = position
}

// Evaluate returns the program's values in the tile at Index. They last until the next call.
func (f *Frame) Evaluate(rows, cols int) kernel.Tile {
	f.rows, f.cols = rows, cols
	return f.run(kernel.Tile{}, kernel.Tile{})
}

// A Block is a part of a loop that has been made a matrix.
type Block struct{ Row, Col, Rows, Cols int }

// Store computes a block of any size into the loop's output, given the step's own results for it.
func (f *Frame) Store(l *Loop, b Block, produced kernel.Tile) { f.sweep(l, b, produced, kernel.Tile{}) }

// Prefetch starts to fetch what Store will read and write for a block, whose short rows the processor would not foresee.
func (f *Frame) Prefetch(l *Loop, b Block) {
	if l.code.prefetch == nil || len(l.Shape) != 2 || l.output.strides[l.ColAxis] != 1 {
		return
	}
	fetch := func(buffer int, v *view, size int) {
		o := &f.operands
		o.A, o.Rows, o.Cols = l.block(f.Memory[buffer], v, size, b), b.Rows, b.Cols*size+63
		l.code.prefetch(o)
	}
	for i := range l.steps {
		if s := &l.steps[i]; !s.skip && l.isPlainLoad(s) && s.view.strides[l.RowAxis] != 0 {
			fetch(s.Buffer.ID, s.view, s.size)
		}
	}
	fetch(l.target, l.output, l.steps[len(l.steps)-1].size)
}

// Fetch returns the values in a block of any size, dense along the rows. They are in spare, unless
// the loop only loads them.
func (f *Frame) Fetch(l *Loop, b Block, spare kernel.Tile) kernel.Tile {
	if s := &l.steps[0]; len(l.steps) == 1 && l.isPlainLoad(s) && len(l.Shape) == 2 {
		return l.block(f.Memory[s.Buffer.ID], s.view, s.size, b)
	}
	f.sweep(l, b, kernel.Tile{}, spare)
	return spare
}

// StoreRun is Store for count results that are consecutive in row-major order, and in memory.
func (f *Frame) StoreRun(l *Loop, start, count int, produced kernel.Tile) {
	width := l.Shape[l.ColAxis]
	produced.Row = width * produced.Col
	for done := 0; done < count; {
		b := Block{Row: (start + done) / width, Col: (start + done) % width, Rows: 1}
		if b.Cols = min(width-b.Col, count-done); b.Cols == width {
			b.Rows = (count - done) / width
		}
		f.Store(l, b, produced.At(0, done))
		done += b.Rows * b.Cols
	}
}

func (f *Frame) sweep(l *Loop, b Block, produced, into kernel.Tile) {
	f.Enter(l)
	last := &l.steps[len(l.steps)-1]
	width := min(b.Cols, TileSize)
	if rows := min(b.Rows, l.Shape[l.RowAxis], 16); rows >= 8 && rows*width > TileSize && l.Scattered(l.ColAxis) > l.Scattered(l.RowAxis) {
		width = TileSize / 16 // a transposed load moves in blocks
	}
	onlyMoves := len(l.steps) == 1 && last.kind == plan.Load && len(last.guards) == 0
	for row := 0; row < b.Rows; row += f.rows {
		f.Seek(0, l.ColAxis, b.Row+row*l.spacing)
		f.rows = min(b.Rows-row, TileSize/width, l.Shape[l.RowAxis]-f.Index[l.RowAxis])
		for col := 0; col < b.Cols; col += f.cols {
			f.Index[l.ColAxis], f.cols = b.Col+col, l.untilSeam(b.Col+col, min(width, b.Cols-col))
			dst := into.At(row, col)
			if into.P == nil {
				dst = f.locate(l.output).tile(f.Memory[l.target], last.size, f.rows, f.cols)
			}
			if onlyMoves {
				f.copy(last, dst, f.locate(last.view).tile(f.Memory[last.Buffer.ID], last.size, f.rows, f.cols), f.rows, f.cols)
			} else if value := f.run(produced.At(row, col), dst); value != dst {
				f.copy(last, dst, value, f.rows, f.cols)
			}
		}
	}
}

// run computes the tile. The last instruction writes straight to dst where it can.
func (f *Frame) run(produced, dst kernel.Tile) kernel.Tile {
	steps := f.loop.steps
	for i := range steps {
		s := &steps[i]
		if s.skip {
			continue
		}
		var into kernel.Tile
		if i == len(steps)-1 && dst.Col == s.size {
			into = dst
		}
		switch s.kind {
		case plan.Produced:
			f.values[i] = produced
		case plan.Literal:
			f.values[i] = kernel.Tile{P: unsafe.Pointer(&s.Bits)}
		case plan.Load:
			f.values[i] = f.load(s, into)
		case plan.Position:
			f.values[i] = f.position(s)
		case plan.Inside:
			f.values[i] = f.inside(s)
		case plan.Apply:
			f.values[i] = f.apply(s, into)
		}
	}
	return f.values[len(steps)-1]
}

// result returns where a step puts its value, and how many rows and columns it has to compute.
// spread has a stride other than 0 along each direction in which the value varies.
func (f *Frame) result(s *step, spread, into kernel.Tile) (t kernel.Tile, rows, cols int) {
	t, rows, cols = kernel.Tile{P: unsafe.Pointer(&f.registers[s.register*registerBytes])}, 1, 1
	if spread.Col != 0 {
		t.Col, cols = s.size, f.cols
	}
	if spread.Row != 0 {
		t.Row, rows = cols*s.size, f.rows
	}
	if into.P != nil && rows == f.rows && cols == f.cols {
		t = into
	}
	return t, rows, cols
}

func (f *Frame) apply(s *step, into kernel.Tile) kernel.Tile {
	if s.Op == ir.CheckIndex {
		return f.checkIndex(s)
	}
	o, last := &f.operands, len(s.Args)-1
	o.A, o.B, o.C = f.values[s.Args[0]], f.values[s.Args[min(1, last)]], f.values[s.Args[last]]
	if s.Op == ir.Select && f.isUniform(o.A) {
		if *(*uint8)(o.A.P) != 0 {
			return o.B
		}
		return o.C
	}
	spread := kernel.Tile{Row: o.A.Row | o.B.Row | o.C.Row, Col: o.A.Col | o.B.Col | o.C.Col}
	o.Dst, o.Rows, o.Cols = f.result(s, spread, into)
	s.apply(o)
	return o.Dst
}

// isUniform reports whether a condition is the same all over the tile, where one row of it tells.
func (f *Frame) isUniform(condition kernel.Tile) bool {
	if condition.Row != 0 || condition.Col != 1 {
		return condition.Row == 0 && condition.Col == 0
	}
	flags := unsafe.Slice((*byte)(condition.P), f.cols)
	return bytes.Equal(flags[1:], flags[:len(flags)-1])
}

func (f *Frame) copy(s *step, dst, src kernel.Tile, rows, cols int) {
	o := &f.operands
	o.Dst, o.A, o.Rows, o.Cols = dst, src, rows, cols
	s.move(o)
}

// A plane is a view over the rows and columns of a tile, in elements.
type plane struct{ start, row, col int }

func (f *Frame) locate(v *view) plane {
	p := plane{v.offset, v.strides[f.loop.RowAxis], v.strides[f.loop.ColAxis]}
	for axis, stride := range v.strides {
		p.start += stride * f.Index[axis]
	}
	return p
}

func (p plane) at(row, col int) plane { return plane{p.start + row*p.row + col*p.col, p.row, p.col} }

// extent returns the least and the greatest value in a tile.
func (p plane) extent(rows, cols int) (lo, hi int) {
	down, across := (rows-1)*p.row, (cols-1)*p.col
	return p.start + min(down, 0) + min(across, 0), p.start + max(down, 0) + max(across, 0)
}

// tile returns the elements of data under the plane, having checked that they exist.
func (p plane) tile(data []byte, size, rows, cols int) kernel.Tile {
	if lo, hi := p.extent(rows, cols); lo < 0 || (hi+1)*size > len(data) {
		panic(fmt.Sprintf("elements %d to %d are outside a buffer of %d", lo, hi, len(data)/size))
	}
	return kernel.Tile{P: unsafe.Pointer(&data[p.start*size]), Row: p.row * size, Col: p.col * size}
}
