package step

import (
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
)

// A grid cuts a matrix into blocks, which it numbers in row-major order.
type grid struct{ rows, cols, height, width int }

func (g grid) across() int { return ceilDiv(g.cols, g.width) }
func (g grid) count() int  { return ceilDiv(g.rows, g.height) * g.across() }

func (g grid) block(i int) program.Block {
	across := g.across()
	row, col := i/across*g.height, i%across*g.width
	return program.Block{Row: row, Col: col, Rows: min(g.height, g.rows-row), Cols: min(g.width, g.cols-col)}
}

// A mapping is a step that is only its epilogue.
type mapping struct {
	loop *program.Loop
	grid grid
	cost int
}

func bindMap(c *Compiled, sizes []int64) Bound {
	const taskSize = 4 * program.TileSize
	loop := c.epilogue.Bind(sizes, &c.source.Output)
	widest := taskSize
	if loop.Arrange() {
		widest = max(64, program.TileSize/loop.Shape[loop.RowAxis])
	}
	cols := loop.Shape[loop.ColAxis]
	width := min(cols, evenly(cols, widest, kernel.MaxLanes))
	return &mapping{loop, grid{loop.Count() / cols, cols, max(1, taskSize/width), width}, loop.Count() * loop.Cost()}
}

func (p *mapping) run(m *Machine) { m.spread(p, p.grid.count(), m.threadsFor(p.cost)) }

func (p *mapping) work(w *worker) {
	for task := range w.tasks() {
		w.Store(p.loop, p.grid.block(task), kernel.Tile{})
	}
}
