package step

import (
	"bytes"
	"iter"
	"math"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
)

// A sight covers the keys that any query of a block sees.
type sight struct {
	tiles      []bool // whether each holds such a key; set from start to end
	start, end int    // of the keys; start begins a tile
}

// visible yields the first key and the number of keys for each tile in sight.
func (s *sight) visible() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for first := s.start; first < s.end; first += keyTile {
			if s.tiles[first/keyTile] && !yield(first, min(keyTile, s.end-first)) {
				return
			}
		}
	}
}

// aligned returns the keys in sight as whole strides of the kernels that sum a row, in which each
// key then has the lane that it has in the whole row of the longest sequence.
func (b *queryBlock) aligned() (start, end int) {
	return b.start, min(roundUp(b.end, 4*kernel.MaxLanes), b.attention.keys)
}

// band returns the keys that Causal and Window let a query see.
func (b *queryBlock) band(query int) (start, end int) {
	if !b.Causal {
		return 0, b.keys
	}
	if end = min(max(query+b.offset+1, 0), b.keys); b.Window > 0 {
		start = min(max(query+b.offset+1-b.Window, 0), end)
	}
	return start, end
}

// look sets the block's sight from its band, and from a mask if that is not nil.
func (b *queryBlock) look(mask *operand) {
	start, _ := b.band(b.query)
	_, end := b.band(b.query + b.count - 1)
	b.start, b.end = 0, 0
	for first := start - start%keyTile; first < end; first += keyTile {
		count := min(keyTile, end-first)
		if mask != nil {
			count = b.reach(first, count)
		}
		if b.tiles[first/keyTile] = count > 0; count > 0 {
			if b.end == 0 {
				b.start = first
			}
			b.end = first + count
		}
	}
	if b.end == 0 && b.keys > 0 { // one hidden key gives what all of them would
		b.tiles[0], b.end = true, 1
	}
}

var noKeys, allKeys = make([]byte, keyTile), bytes.Repeat([]byte{1}, keyTile)

// maskOf returns the mask of a row, for all keys.
func (b *queryBlock) maskOf(row int) kernel.Tile {
	return b.mask.matrix(b.Memory, b.head+row/b.count, b.query+row%b.count, 1)
}

// startsWith reports whether a row of a mask is dense, and starts with some bytes.
func startsWith(mask kernel.Tile, prefix []byte) bool {
	return mask.Col == 1 && bytes.Equal(unsafe.Slice((*byte)(mask.P), len(prefix)), prefix)
}

// reach returns how many of some keys there are up to the last that the mask shows to any row.
func (b *queryBlock) reach(first, count int) (seen int) {
	for h := 0; h < b.blockHeads && (h == 0 || b.mask.axes[1].stride != 0); h++ {
		rows := b.mask.matrix(b.Memory, b.head+h, b.query, b.count).At(0, first)
		for row := b.count - 1; row >= 0 && seen < count; row-- { // the last query usually sees the most
			if startsWith(rows.At(row, 0), noKeys[:count]) {
				continue
			}
			for key := count; key > seen; key-- {
				if *kernel.Element[uint8](rows, row, key-1) != 0 {
					seen = key
				}
			}
		}
	}
	return seen
}

func floatRow(t kernel.Tile, row, length int) []float32 {
	return unsafe.Slice((*float32)(t.At(row, 0).P), length)
}

// hide sets the scores of the keys that a row's query does not see, as far as they will be read.
func (b *queryBlock) hide(row int) {
	start, end := b.aligned()
	scores, never := floatRow(b.scores, row, end), float32(math.Inf(-1))
	blank := func(scores []float32) {
		for key := range scores {
			scores[key] = never
		}
	}
	if b.mask != nil {
		mask, filler := b.maskOf(row), float32(b.MaskedScore())
		for first := start; first < b.end; first += keyTile {
			tile, shown := scores[first:min(first+keyTile, b.end)], mask.At(0, first)
			if !b.tiles[first/keyTile] {
				blank(tile)
			} else if !startsWith(shown, allKeys[:len(tile)]) {
				for key := range tile {
					if *kernel.Element[uint8](shown, 0, key) == 0 {
						tile[key] = filler
					}
				}
			}
		}
	}
	from, to := b.band(b.query + row%b.count)
	blank(scores[start:min(max(from, start), end)])
	blank(scores[max(min(to, b.end), start):])
}

// attendCarefully computes one row again, term by term. The products multiply hidden values by
// 0, so a NaN in their result may have come from a key that must not reach it.
func (b *queryBlock) attendCarefully(row int) {
	q, scores, result := floatRow(b.asked, row, b.depth), floatRow(b.scores, row, b.end), floatRow(b.results, row, b.width)
	for key := b.start; key < b.end; key++ {
		dot, bias := 0.0, 0.0
		for d, k := range floatRow(b.inFloat32(b.cache.keyRows.At(key, 0), 1, b.depth), 0, b.depth) {
			dot += float64(q[d]) * float64(k)
		}
		if b.bias != nil {
			bias = float64(*kernel.Element[float32](b.bias.matrix(b.Memory, b.head+row/b.count, b.query+row%b.count, 1), 0, key))
		}
		if scores[key] = float32(bias); !math.IsInf(bias, -1) {
			scores[key] = float32(float64(dot*float64(b.scale)) + bias)
		}
	}
	b.hide(row)
	b.exponentiate(row)
	clear(result)
	for key := b.start; key < b.end; key++ {
		if weight := scores[key] * b.reciprocals[row]; scores[key] != 0 {
			for j, value := range floatRow(b.inFloat32(b.cache.valueRows.At(key, 0), 1, b.width), 0, b.width) {
				result[j] += float32(weight * value)
			}
		}
	}
}
