package program

import (
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
)

// A coverage says how much of a tile some guards admit.
type coverage uint8

const (
	none coverage = iota
	some
	all
)

// cover also returns the directions in which admission varies, as the strides of spread.
func (f *Frame) cover(guards []guard) (c coverage, spread kernel.Tile) {
	c = all
	for _, g := range guards {
		p := f.locate(g.view)
		switch lo, hi := p.extent(f.rows, f.cols); {
		case hi < 0 || lo >= g.limit:
			return none, kernel.Tile{}
		case lo < 0 || hi >= g.limit:
			c, spread.Row, spread.Col = some, spread.Row|p.row, spread.Col|p.col
		}
	}
	return c, spread
}

// A band is the rows of a tile from top up to bottom, of which guards admit the columns from start up to end.
type band struct{ top, bottom, start, end int }

// nextBand moves b down to the next band of a tile, and reports whether there is one.
func (f *Frame) nextBand(b *band, guards []guard, rows, cols int) bool {
	if *b = (band{b.bottom, rows, 0, cols}); b.top == rows {
		return false
	}
	for _, g := range guards {
		p := f.locate(g.view).at(b.top, 0)
		b.bottom = min(b.bottom, b.top+p.rowsAlike(rows, cols, g.limit))
		if p.col < 0 { // mirror the range, so that values grow along the row
			p.start, p.col = g.limit-1-p.start, -p.col
		}
		if p.start >= g.limit || p.start < 0 && p.col == 0 {
			b.end = 0
		} else if p.col > 0 {
			b.start, b.end = max(b.start, (p.col-1-p.start)/p.col), min(b.end, (g.limit-p.start+p.col-1)/p.col)
		}
	}
	b.start = min(b.start, b.end)
	return true
}

// rowsAlike returns how many rows, from the first on, lie within 0 up to limit just where it does.
func (p plane) rowsAlike(rows, cols, limit int) int {
	if p.row < 0 {
		p = plane{limit - 1 - p.start, -p.row, -p.col}
	}
	switch lo, hi := p.extent(1, cols); {
	case p.row == 0 || lo >= limit:
		return rows
	case hi < 0:
		return (p.row - 1 - hi) / p.row
	case lo >= 0 && hi < limit:
		return (limit - hi + p.row - 1) / p.row
	}
	return 1
}

var allTrue = slices.Repeat([]bool{true}, TileSize)

func (f *Frame) inside(s *step) kernel.Tile {
	covered, spread := f.cover(s.guards)
	if covered == none {
		return kernel.Zeros()
	}
	dst, rows, cols := f.result(s, spread, kernel.Tile{})
	for b := (band{}); f.nextBand(&b, s.guards, rows, cols); {
		flags := unsafe.Slice(kernel.Element[bool](dst, b.top, 0), (b.bottom-b.top)*cols)
		clear(flags[:cols])
		copy(flags[b.start:b.end], allTrue)
		for done := cols; done < len(flags); done *= 2 {
			copy(flags[done:], flags[:done])
		}
	}
	return dst
}

// findSeams notes the columns at which parts are joined, unless a part is short. A tile that lies
// within one part reads it where it is, and computes the others only once.
func (l *Loop) findSeams() {
	cols := l.Shape[l.ColAxis]
	l.seams = []int{0, cols}
	for _, s := range l.steps {
		for _, g := range s.guards {
			if g.strides[l.ColAxis] == 1 && !slices.ContainsFunc(g.strides[:l.ColAxis], func(stride int) bool { return stride != 0 }) {
				l.seams = append(l.seams, min(max(-g.offset, 0), cols), min(max(g.limit-g.offset, 0), cols))
			}
		}
	}
	slices.Sort(l.seams)
	l.seams = slices.Compact(l.seams)
	for i, seam := range l.seams[1:] {
		if seam-l.seams[i] < shortRow {
			l.seams = nil
			return
		}
	}
}

// untilSeam returns how many of some columns, from the first on, lie before the next seam.
func (l *Loop) untilSeam(first, cols int) int {
	for _, seam := range l.seams {
		if seam > first {
			return min(cols, seam-first)
		}
	}
	return cols
}
