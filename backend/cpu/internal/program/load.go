package program

import (
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/plan"
)

func (f *Frame) load(s *step, into kernel.Tile) kernel.Tile {
	covered, spread := f.cover(s.guards)
	if covered == none {
		return kernel.Zeros()
	}
	data, p := f.Memory[s.Buffer.ID], f.locate(s.view)
	spread.Row, spread.Col = spread.Row|p.row, spread.Col|p.col
	if len(s.Args) > 0 {
		return f.gather(s, p, covered, spread, into)
	}
	if covered == all {
		src := p.tile(data, s.size, f.rows, f.cols)
		if p.col == 0 || p.col == 1 {
			return src
		}
		dst, rows, cols := f.result(s, spread, into)
		f.copy(s, dst, src, rows, cols)
		return dst
	}
	dst, rows, cols := f.result(s, spread, into)
	for b := (band{}); f.nextBand(&b, s.guards, rows, cols); {
		if f.clearOutside(s, dst, b, cols); b.start < b.end {
			height, width := b.bottom-b.top, b.end-b.start
			f.copy(s, dst.At(b.top, b.start), p.at(b.top, b.start).tile(data, s.size, height, width), height, width)
		}
	}
	return dst
}

func (f *Frame) clearOutside(s *step, dst kernel.Tile, b band, cols int) {
	if b.start > 0 {
		f.copy(s, dst.At(b.top, 0), kernel.Zeros(), b.bottom-b.top, b.start)
	}
	if b.end < cols {
		f.copy(s, dst.At(b.top, b.end), kernel.Zeros(), b.bottom-b.top, cols-b.end)
	}
}

func (f *Frame) gather(s *step, p plane, covered coverage, spread, into kernel.Tile) kernel.Tile {
	data, index := f.Memory[s.Buffer.ID], f.values[s.Args[0]]
	if len(data) == 0 { // no index is good, and a CheckIndex has said so
		return kernel.Zeros()
	}
	dst, rows, cols := f.result(s, kernel.Tile{Row: spread.Row | index.Row, Col: spread.Col | index.Col}, into)
	if bytes := cols * s.size; covered == all && index.Col == 0 && p.col == 1 { // whole runs, as of an embedding
		if step, even := evenStep(index, rows); even {
			p.start, p.row = p.start+int(*(*int64)(index.P))*s.stride, p.row+step*s.stride
			return p.tile(data, s.size, rows, cols)
		}
		for row := 0; row < rows && f.loop.code.prefetch != nil; row++ { // so that the rows' misses overlap
			o := &f.operands
			o.A, o.Rows, o.Cols = plane{p.start + row*p.row + int(*kernel.Element[int64](index, row, 0))*s.stride, 0, 1}.tile(data, s.size, 1, cols), 1, bytes+63
			f.loop.code.prefetch(o)
		}
		for row := range rows {
			start := (p.start + row*p.row + int(*kernel.Element[int64](index, row, 0))*s.stride) * s.size
			copy(unsafe.Slice((*byte)(dst.At(row, 0).P), bytes), data[start:start+bytes:len(data)])
		}
		return dst
	}
	for b := (band{}); f.nextBand(&b, s.guards, rows, cols); {
		f.clearOutside(s, dst, b, cols)
		from, to, indices, height, width := p.at(b.top, b.start), dst.At(b.top, b.start), index.At(b.top, b.start), b.bottom-b.top, b.end-b.start
		if width == 0 {
			continue
		} else if width < shortRow && height > width { // its columns are the longer runs
			from.row, from.col, to, indices, height, width = from.col, from.row, to.Transposed(), indices.Transposed(), width, height
		}
		for row := range height {
			f.gatherRun(s, to.At(row, 0), from.at(row, 0), indices.At(row, 0), width)
		}
	}
	return dst
}

// evenStep returns by how much a column of indices grows from row to row, if that is always the same.
func evenStep(indices kernel.Tile, rows int) (step int, even bool) {
	for row := 1; row < rows && indices.Row != 0; row++ {
		next := int(*kernel.Element[int64](indices, row, 0) - *kernel.Element[int64](indices, row-1, 0))
		if row > 1 && next != step {
			return 0, false
		}
		step = next
	}
	return step, true
}

func (f *Frame) gatherRun(s *step, to kernel.Tile, from plane, indices kernel.Tile, count int) {
	switch data := f.Memory[s.Buffer.ID]; {
	case indices.Col == 0:
		from.start += int(*(*int64)(indices.P)) * s.stride
		f.copy(s, to, from.tile(data, s.size, 1, count), 1, count)
	case s.size == 1:
		gatherRow(to, data, from, indices, s.stride, count)
	case s.size == 2:
		gatherRow(to, kernel.Slice[uint16](data), from, indices, s.stride, count)
	case s.size == 4:
		gatherRow(to, kernel.Slice[uint32](data), from, indices, s.stride, count)
	default:
		gatherRow(to, kernel.Slice[uint64](data), from, indices, s.stride, count)
	}
}

// PicksRows reports whether a matrix is only whole rows of a table, picked by a list in memory.
func (l *Loop) PicksRows() bool {
	if len(l.Shape) != 2 || len(l.steps) != 2 {
		return false
	}
	loads := func(s *step, args int, strides ...int) bool {
		return s.kind == plan.Load && len(s.Args) == args && len(s.guards) == 0 && slices.Equal(s.view.strides, strides)
	}
	return loads(&l.steps[0], 0, 1, 0) && loads(&l.steps[1], 1, 0, 1)
}

// Picks returns the table and the list of a loop that PicksRows, for count rows from the first on.
// It fails if the table lacks one of them, as an empty one does.
func (f *Frame) Picks(l *Loop, first, count int) (table kernel.Tile, list []int64, ok bool) {
	index, rows := &l.steps[0], &l.steps[1]
	list = kernel.Slice[int64](f.Memory[index.Buffer.ID])[index.view.offset+first:][:count]
	data, p := f.Memory[rows.Buffer.ID], plane{rows.view.offset, rows.stride, 1}
	if len(data) == 0 || slices.Min(list) < 0 {
		return table, nil, false
	}
	return p.tile(data, rows.size, int(slices.Max(list))+1, l.Shape[1]), list, true
}

func gatherRow[T any](dst kernel.Tile, data []T, from plane, indices kernel.Tile, stride, count int) {
	if dst.Col == int(unsafe.Sizeof(data[0])) && indices.Col == 8 && from.col == 0 {
		gatherDense(unsafe.Slice((*T)(dst.P), count), data, unsafe.Slice((*int64)(indices.P), count), from.start, stride)
		return
	}
	for c := range count {
		*kernel.Element[T](dst, 0, c) = data[from.start+c*from.col+int(*kernel.Element[int64](indices, 0, c))*stride]
	}
}

// gatherDense is apart so that its few values stay in registers.
//
//go:noinline
func gatherDense[T any](dst, data []T, indices []int64, start, stride int) {
	for len(indices) >= 4 && len(dst) >= 4 {
		dst[0], dst[1] = data[start+int(indices[0])*stride], data[start+int(indices[1])*stride]
		dst[2], dst[3] = data[start+int(indices[2])*stride], data[start+int(indices[3])*stride]
		dst, indices = dst[4:], indices[4:]
	}
	for i, index := range indices {
		dst[i] = data[start+int(index)*stride]
	}
}

func (f *Frame) position(s *step) kernel.Tile {
	p := f.locate(s.view)
	dst, rows, cols := f.result(s, kernel.Tile{Row: p.row, Col: p.col}, kernel.Tile{})
	for row := range rows {
		values, next := unsafe.Slice(kernel.Element[int64](dst, row, 0), cols), int64(p.at(row, 0).start)
		for col := range values {
			values[col], next = next, next+int64(p.col)
		}
	}
	return dst
}

func (f *Frame) checkIndex(s *step) kernel.Tile {
	covered, spread := f.cover(s.guards)
	if covered == none {
		return kernel.Zeros()
	}
	src, limit := f.values[s.Args[0]], int64(s.limit)
	dst, rows, cols := f.result(s, kernel.Tile{Row: spread.Row | src.Row, Col: spread.Col | src.Col}, kernel.Tile{})
	var b band
	for row := range rows {
		if row == b.bottom {
			f.nextBand(&b, s.guards, rows, cols)
		}
		start, end := b.start, b.end
		if end-start == cols && src.Col == 8 && copyWithin(kernel.Element[int64](dst, row, 0), kernel.Element[int64](src, row, 0), cols, limit) {
			continue
		}
		for col := range cols {
			index := *kernel.Element[int64](src, row, col)
			switch {
			case col < start || col >= end:
				index = 0
			case index < -limit || index >= limit:
				f.report(s, index, row, col)
				index = 0
			case index < 0:
				index += limit
			}
			*kernel.Element[int64](dst, row, col) = index
		}
	}
	return dst
}

// copyWithin copies indices, and reports whether none is negative or reaches the limit.
func copyWithin(dst, src *int64, count int, limit int64) bool {
	var signs int64
	indices := unsafe.Slice(src, count)
	for _, index := range indices {
		signs |= index | (limit - 1 - index)
	}
	copy(unsafe.Slice(dst, count), indices)
	return signs >= 0
}

func (f *Frame) report(s *step, index int64, row, col int) {
	position := 0
	for axis, size := range f.loop.Shape {
		position = position*size + f.Index[axis]
		switch axis {
		case f.loop.RowAxis:
			position += row
		case f.loop.ColAxis:
			position += col
		}
	}
	if f.Fault == nil || position < f.FaultAt {
		f.Fault, f.FaultAt = &diag.IndexError{Node: s.Origin, Index: index, Size: int64(s.limit)}, position
	}
}
