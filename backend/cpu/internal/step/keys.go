package step

import (
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/tensor"
)

// This file multiplies a block of an attention's queries with tiles of keys and of values.

// A keyCache holds one head's keys and values in panels, each tile from when it is first wanted.
// Where only one block will read them it keeps none: a panel is used while it is in the first-level cache.
type keyCache struct {
	keeps       bool
	shared      int // the head
	keyRows     kernel.Tile
	valueRows   kernel.Tile
	filled      []bool // by tile, if it keeps them
	keyPanels   []float32
	valuePanels []float32
	widened     []float32 // 16-bit keys, on their way to a panel
}

func (a *attention) newKeyCache(w *worker, filled []bool, widened []float32) keyCache {
	c, held := keyCache{keeps: a.blockHeads*a.blockQueries < a.group*a.queries, shared: -1, filled: filled, widened: widened}, keyTile
	if c.keeps {
		held = roundUp(a.keys, keyTile)
	}
	c.keyPanels, c.valuePanels = space[float32](w, 0, held*a.depth), space[float32](w, 1, held*roundUp(a.width, a.kernels.Lanes))
	return c
}

func (b *queryBlock) turnTo(shared int) {
	if c := &b.cache; c.shared != shared {
		c.shared, c.keyRows, c.valueRows = shared, b.k.matrix(b.Memory, shared, b.shift, b.keys), b.v.matrix(b.Memory, shared, b.shift, b.keys)
		clear(c.filled)
	}
}

// inFloat32 returns some rows of keys or values. They last until the next call.
func (b *queryBlock) inFloat32(rows kernel.Tile, count, length int) kernel.Tile {
	if b.k.dtype == tensor.Float32 {
		return rows
	}
	widened := kernel.Dense(b.cache.widened, length)
	b.call(b.widen, widened, rows, rows, count, length)
	return widened
}

func (b *queryBlock) fillKeys(dst []float32, first, count int) {
	panels{b.kernels, b.depth, count}.fillAll(b.worker, dst, b.inFloat32(b.cache.keyRows.At(first, 0), count, b.depth).Transposed())
}

// kept returns the panels of the tile that starts at a key, and how many keys they have.
func (b *queryBlock) kept(first int) (keys, values []float32, count int) {
	c, count := &b.cache, min(keyTile, b.keys-first)
	keys, values = c.keyPanels[first*b.depth:], c.valuePanels[first*roundUp(b.width, b.kernels.Lanes):]
	if !c.filled[first/keyTile] {
		c.filled[first/keyTile] = true
		b.fillKeys(keys, first, count)
		panels{b.kernels, count, b.width}.fillAll(b.worker, values, b.inFloat32(c.valueRows.At(first, 0), count, b.width))
	}
	return keys, values, count
}

// score multiplies the queries with the first count keys of a tile.
func (b *queryBlock) score(first, count int) {
	c, p := &b.cache, &b.product
	*p = kernel.Product{Depth: b.depth}
	for key := 0; key < count; key += b.kernels.Panel {
		if c.keeps {
			keys, _, all := b.kept(first)
			p.B, p.Cols = panels{b.kernels, b.depth, all}.panel(keys, key)
			b.fetchNextPanel(b.depth)
		} else {
			cols := min(b.kernels.Panel, count-key)
			b.fillKeys(c.keyPanels, first+key, cols)
			p.B, p.Cols = panels{b.kernels, b.depth, cols}.panel(c.keyPanels, 0)
			b.fetchAhead(c.keyRows, first+key+2*b.kernels.Panel)
		}
		b.multiplyRows(b.scores.At(0, first+key), b.asked, false)
	}
}

// addValues adds to the results the first count values of a tile, weighted.
func (b *queryBlock) addValues(first, count int) {
	c, p := &b.cache, &b.product
	*p = kernel.Product{Depth: count, Ahead: uintptr(b.results.P)}
	layout, values, inPlace := panels{b.kernels, count, b.width}, c.valuePanels, !c.keeps && b.width%b.kernels.Lanes == 0
	if c.keeps {
		_, values, layout.depth = b.kept(first)
	} else {
		b.fetchAhead(c.valueRows, first+keyTile)
		if p.B = b.inFloat32(c.valueRows.At(first, 0), count, b.width); !inPlace {
			layout.fillAll(b.worker, values, p.B)
		}
	}
	for rows, col := p.B, 0; col < b.width; col += b.kernels.Panel {
		if inPlace {
			p.B, p.Cols = rows.At(0, col), min(b.kernels.Panel, b.width-col)
		} else {
			p.B, p.Cols = layout.panel(values, col)
		}
		if c.keeps {
			b.fetchNextPanel(layout.depth)
		}
		b.multiplyRows(b.results.At(0, col), b.scores.At(0, first), true)
	}
}

// fetchAhead has the next products bring keys or values into the cache, from a row that need not exist.
func (b *queryBlock) fetchAhead(rows kernel.Tile, row int) {
	b.product.Ahead, b.product.AheadStep = uintptr(rows.P)+uintptr(row*rows.Row), min(64, b.kernels.Panel*rows.Col)
}

// fetchNextPanel has the next products fetch the kept panel after theirs, since a long head's panels outgrow the cache.
func (b *queryBlock) fetchNextPanel(depth int) {
	p := &b.product
	p.Ahead, p.AheadStep = uintptr(p.B.P)+uintptr(depth*p.B.Row), aheadStep(p.B.Row, b.rows)
}

// multiplyRows runs the worker's product, whose second operand is set, for all rows of the block.
func (b *queryBlock) multiplyRows(dst, a kernel.Tile, add bool) {
	p := &b.product
	for row := 0; row < b.rows; row += p.Rows {
		if p.Rows, p.A, p.Dst = nextRows(b.rows-row), a.At(row, 0), dst.At(row, 0); add {
			p.Partial = p.Dst
		}
		b.kernels.Multiply(p)
	}
}
