package step

import (
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
)

// Without VNNI, x86 multiplies bytes fastest with an instruction that adds two products in 16 bits.
// That is exact only if two neighbouring weights of one sign sum to at most 128. Few exceed that where
// a tensor has one scale, and none where weights have 7 bits. A row of a panel that has such a pair
// is halved, and its other half becomes one more term.

// SmallWeights is the largest magnitude at which no weights spill.
const SmallWeights = 64

// spill makes constant Quads into SmallQuads, and returns what it took out of each panel of each
// matrix. If that is too much to pay, it returns nil, and the weights are spoilt.
func (m *compactMatrices) spill(packed []float32) [][]kernel.Spill {
	const mostShare = 6 // one row in so many
	spills, left := make([][]kernel.Spill, m.tasks()), m.tasks()*m.layout.depth/mostShare
	for i := range spills {
		panel, cols := m.layout.panelIn(m.format, packed[i/m.layout.count()*m.each():], i%m.layout.count()*m.layout.kernels.Panel)
		for depth := range m.layout.depth {
			if !saturates(panel.At(depth, 0), cols) {
				continue
			}
			if left--; left < 0 {
				return nil
			}
			s := kernel.Spill{Depth: depth}
			for col := range cols {
				weights := kernel.Element[[4]int8](panel, depth, col)
				for j, w := range weights {
					s.Weights[col][j], weights[j] = w/2, w-w/2
				}
			}
			spills[i] = append(spills[i], s)
		}
	}
	return spills
}

func saturates(row kernel.Tile, cols int) bool {
	for col := range cols {
		w := kernel.Element[[4]int8](row, 0, col)
		if uint(int(w[0])+int(w[1])+2*SmallWeights) > 4*SmallWeights || uint(int(w[2])+int(w[3])+2*SmallWeights) > 4*SmallWeights {
			return true
		}
	}
	return false
}
