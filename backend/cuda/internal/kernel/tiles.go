package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/sym"
)

// A tile is the part of a product that a block computes at a time. In attention, its rows are
// queries and its columns keys.
type tile struct {
	rows, columns int
	alone         bool // no other block shares its processor
}

// addCheapest adds a stage that picks the tile with the least estimated cost. Tiles do not affect bits,
// so only those that win somewhere in the symbols' ranges are written, unless all are to be timed.
func (c *cook) addCheapest(tiles []tile, timed bool, symbols []sym.Symbol, cost func(t tile, sizes []int64) float64, write func(tile) *Kernel) *Stage {
	cheapest := func(among []tile, sizes []int64) (best int) {
		for i, t := range among {
			if cost(t, sizes) < cost(among[best], sizes) {
				best = i
			}
		}
		return best
	}
	var useful []tile
	for _, sizes := range sym.Ladder(symbols) {
		useful = append(useful, tiles[cheapest(tiles, sizes)])
	}
	tiles = slices.DeleteFunc(slices.Clone(tiles), func(t tile) bool { return !timed && !slices.Contains(useful, t) })
	stage := &Stage{Choose: func(sizes []int64) int { return cheapest(tiles, sizes) }}
	if timed {
		stage.Cost = func(variant int, sizes []int64) float64 { return cost(tiles[variant], sizes) }
	}
	for _, t := range tiles {
		stage.Variants = append(stage.Variants, write(t))
	}
	return c.addStage(stage)
}
