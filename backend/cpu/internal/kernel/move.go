package kernel

import "unsafe"

// Move returns the kernel of Dst = A, for elements of a size and tiles with any strides.
func (s *Set) Move(size int) Func {
	switch size {
	case 1:
		return move[uint8]
	case 2:
		return s.move16
	case 4:
		return s.Move32
	}
	return s.move64
}

func (s *Set) move64(o *Operands) {
	if s.transposeWide != nil && o.Dst.Col == 8 && o.A.Row == 8 && o.A.Col != 8 && o.Rows >= 8 && o.Cols >= 8 {
		moveTransposed(o, s.transposeWide)
		return
	}
	move[uint64](o)
}

// move16 moves dense rows, and zeros, in pairs.
func (s *Set) move16(o *Operands) {
	if s.move == nil || o.Cols%2 != 0 || o.Dst.Col != 2 || o.A.Col != 2 && o.A != Zeros() {
		move[uint16](o)
		return
	}
	o.Cols, o.Dst.Col, o.A.Col = o.Cols/2, 4, 2*o.A.Col
	s.Move32(o)
	o.Cols, o.Dst.Col, o.A.Col = 2*o.Cols, 2, o.A.Col/2
}

// Move32 is the kernel that Move returns for elements of four bytes.
func (s *Set) Move32(o *Operands) {
	switch pairs := o.Rows == 2 && o.Dst.Row == 4; {
	case pairs && o.A.Row == 4:
		o.Rows = 1
		move[uint64](o)
		o.Rows = 2
	case pairs && s.interleave != nil && o.Dst.Col == 8 && o.A.Col == 4 && o.Cols >= 8:
		o.B, o.Rows = o.A.At(1, 0), 1
		inEights(o, s.interleave)
		o.Rows = 2
	case s.move == nil || o.Dst.Col != 4:
		move[uint32](o)
	case o.A.Col == 4:
		s.move(o)
	case o.A.Col == 0:
		s.fill(o)
	case s.transpose != nil && o.A.Row == 4 && o.Rows >= 8 && o.Cols >= 8:
		moveTransposed(o, s.transpose)
	case s.everyOther != nil && o.A.Col == 8 && o.Cols >= 8:
		o.B = o.A
		inEights(o, s.everyOther)
	case s.transposeEveryOther != nil && o.A.Row == 8 && o.Rows >= 8 && o.Cols >= 8:
		moveTransposed(o, s.transposeEveryOther)
	case s.strided != nil && o.Cols >= 8:
		o.B = o.A
		inEights(o, s.strided)
	default:
		move[uint32](o)
	}
}

// inEights covers a ragged end with columns that overlap the others.
func inEights(o *Operands, f Func) {
	if f(o); o.Cols%8 != 0 {
		all, last := *o, o.Cols-8
		o.Dst, o.A, o.B, o.Cols = all.Dst.At(0, last), all.A.At(0, last), all.B.At(0, last), 8
		f(o)
		*o = all
	}
}

// moveTransposed moves the whole blocks, and then covers a ragged edge with blocks that overlap them.
func moveTransposed(o *Operands, transpose Func) {
	dst, src, rows, cols := o.Dst, o.A, o.Rows, o.Cols
	for row, height := 0, rows&^7; row+8 <= rows; row, height = max(rows-8, row+height-7), 8 {
		for col, width := 0, cols&^7; col+8 <= cols; col, width = max(cols-8, col+width-7), 8 {
			o.Dst.P, o.A.P, o.Rows, o.Cols = dst.At(row, col).P, src.At(row, col).P, height, width
			transpose(o)
		}
	}
	o.Dst.P, o.A.P, o.Rows, o.Cols = dst.P, src.P, rows, cols
}

func move[T any](o *Operands) {
	size := int(unsafe.Sizeof(*new(T)))
	if bytes := size * o.Cols; o.Dst.Col == size && o.A.Col == size && bytes >= 8 && bytes <= 32 {
		if bytes >= 16 {
			moveShort[[16]byte](o, bytes-16)
		} else {
			moveShort[[8]byte](o, bytes-8)
		}
		return
	}
	for r := range o.Rows {
		dst, a := o.Dst.At(r, 0), o.A.At(r, 0)
		if dst.Col == size && a.Col == size && o.Cols > 4 {
			copy(unsafe.Slice((*T)(dst.P), o.Cols), unsafe.Slice((*T)(a.P), o.Cols))
			continue
		}
		if dst.Col == size && a.Col == 0 && o.Cols > 16 {
			row := unsafe.Slice((*T)(dst.P), o.Cols)
			row[0] = *(*T)(a.P)
			for done := 1; done < len(row); done *= 2 {
				copy(row[done:], row[:done])
			}
			continue
		}
		moveStrided[T](dst.P, a.P, dst.Col, a.Col, o.Cols)
	}
}

// moveStrided is apart so that its few values stay in registers.
//
//go:noinline
func moveStrided[T any](dst, src unsafe.Pointer, dstStep, srcStep, count int) {
	to, from := 0, 0
	for ; count >= 2; count, to, from = count-2, to+2*dstStep, from+2*srcStep {
		*(*T)(unsafe.Add(dst, to)), *(*T)(unsafe.Add(dst, to+dstStep)) = *(*T)(unsafe.Add(src, from)), *(*T)(unsafe.Add(src, from+srcStep))
	}
	if count > 0 {
		*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
	}
}

// moveShort copies each row as two pieces, which may overlap.
func moveShort[Piece any](o *Operands, second int) {
	for r := range o.Rows {
		dst, a := o.Dst.At(r, 0).P, o.A.At(r, 0).P
		*(*Piece)(dst), *(*Piece)(unsafe.Add(dst, second)) = *(*Piece)(a), *(*Piece)(unsafe.Add(a, second))
	}
}

// Select returns the kernel of Dst = B where the bool A holds and C elsewhere, for elements of a size.
func (s *Set) Select(size int) Func {
	general := map[int]Func{1: choose[uint8], 2: choose[uint16], 4: choose[uint32], 8: choose[uint64]}[size]
	move, mixed := s.Move(size), wholeVectors(s.vectorBytes()/size, map[int]Func{4: s.choose, 8: s.chooseWide}[size], general, func(o *Operands) bool {
		return o.Dst.Col == size && o.A.Col == 1 && o.B.Col|o.C.Col|size == size
	})
	return func(o *Operands) {
		if o.A.Col == 1 && o.A.Row == 0 && o.Rows >= 4 && chooseColumns(o, move) {
			return
		}
		if o.A.Col != 0 || o.Cols < 8 && (o.A.Row != 1 || !hasLongRuns(o.A.P, o.Rows)) {
			mixed(o)
			return
		}
		// Runs of whole rows come from one side, as in padding and concatenation.
		all := *o
		for start, end := 0, 0; start < all.Rows; start = end {
			side, condition := all.C, *Element[uint8](all.A, start, 0)
			if condition != 0 {
				side = all.B
			}
			for end < all.Rows && *Element[uint8](all.A, end, 0) == condition {
				end++
			}
			o.Dst, o.A, o.Rows = all.Dst.At(start, 0), side.At(start, 0), end-start
			move(o)
		}
		*o = all
	}
}

func hasLongRuns(bools unsafe.Pointer, count int) bool {
	const longRun = 16
	conditions, runs := unsafe.Slice((*uint8)(bools), count), 1
	for c := 1; c < len(conditions); c++ {
		runs += int(conditions[c] ^ conditions[c-1])
	}
	return runs*longRun <= count
}

// chooseColumns is for a condition that is the same in every row. If it has long runs, as where parts
// are joined along the columns, it moves each from its side.
func chooseColumns(o *Operands, move Func) (done bool) {
	if !hasLongRuns(o.A.P, o.Cols) {
		return false
	}
	all, conditions := *o, unsafe.Slice((*uint8)(o.A.P), o.Cols)
	for start, end := 0, 0; start < all.Cols; start = end {
		for end < all.Cols && conditions[end] == conditions[start] {
			end++
		}
		o.Dst, o.A, o.Cols = all.Dst.At(0, start), [2]Tile{all.C, all.B}[min(1, conditions[start])].At(0, start), end-start
		move(o)
	}
	*o = all
	return true
}

func choose[T integer](o *Operands) {
	cols := o.Cols
	for r := range o.Rows {
		dst, condition, yes, no := o.Dst.At(r, 0), o.A.At(r, 0), o.B.At(r, 0), o.C.At(r, 0)
		for c := range cols {
			x, y := *at[T](no, c), *at[T](yes, c)
			if *at[uint8](condition, c) != 0 {
				x = y
			}
			*at[T](dst, c) = x
		}
	}
}
