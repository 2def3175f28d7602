package step

import (
	"math"
	"slices"
)

const termsPerCarry = 64

// carriedSums keeps the error of a scatter's float32 sums from growing with their length. Each time
// that a target has taken termsPerCarry terms, its sum moves to a float64 total and starts again.
// Most targets never do, and cost one byte.
type carriedSums struct {
	sums   []float32 // [target, width]
	width  int
	terms  []uint8     // by target, since its last carry
	places map[int]int // by target that has carried, where its totals start
	totals []float64
}

func (c *carriedSums) start(sums []float32, targets, width int) {
	if c.places == nil {
		c.places = map[int]int{}
	}
	c.sums, c.width, c.terms, c.totals = sums, width, slices.Grow(c.terms[:0], targets)[:targets], c.totals[:0]
	clear(c.terms)
	clear(c.places)
}

// room returns how many terms a target may take before it carries.
func (c *carriedSums) room(target int) int { return termsPerCarry - int(c.terms[target]) }

func (c *carriedSums) added(target, terms int) {
	if c.terms[target] += uint8(terms); c.terms[target] == termsPerCarry {
		c.carry(target)
	}
}

func (c *carriedSums) carry(target int) {
	nothing := math.Copysign(0, -1) // adding it changes no sign
	place, known := c.places[target]
	if !known {
		place, c.places[target] = len(c.totals), len(c.totals)
		for range c.width {
			c.totals = append(c.totals, nothing)
		}
	}
	sums, totals := c.sums[target*c.width:][:c.width], c.totals[place:][:c.width]
	for i, sum := range sums {
		totals[i], sums[i] = totals[i]+float64(sum), float32(nothing)
	}
	c.terms[target] = 0
}

// finish adds the totals back.
func (c *carriedSums) finish() {
	for target, place := range c.places {
		sums := c.sums[target*c.width:][:c.width]
		for i, total := range c.totals[place:][:c.width] {
			sums[i] = float32(total + float64(sums[i]))
		}
	}
	c.sums = nil
}
