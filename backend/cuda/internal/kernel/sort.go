package kernel

import (
	"math/bits"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

const (
	sortTile    = 2048 // items that a block sorts in shared memory
	sortThreads = 1024
)

// A sorting orders dense rows. Every way to sort gives the same answer, so any size may choose the way.
type sorting struct {
	*cook
	in, out    plan.Operand
	descending bool
	digits     int // the low bytes in which keys can differ
}

func keyBytes(dtype tensor.DType) int { return max(dtype.Size(), 4) }

func (o sorting) keyBytes() int { return ceilDiv(o.digits, 4) * 4 }

func (c *cook) sort() {
	in := c.step.Inputs[0]
	digits := keyBytes(in.Buffer.DType)
	if dtype := in.Buffer.DType; dtype == tensor.Uint8 || dtype == tensor.Uint16 {
		digits = dtype.Size()
	}
	sorting{c, in, c.step.Output, c.step.Descending, digits}.add()
}

func (o sorting) add() {
	const fewWanted, manyRows, smallShare = 16, 1024, 8
	rows, length, wanted := o.in.Shape[0], o.in.Shape[1], o.out.Shape[1]
	long := sym.Int(sortTile).Less(length)
	pick, selects := sym.Zero, sym.Zero
	if wanted != length {
		// Picking is less work than sorting, but its turns wait for one another unless other rows fill the time.
		ofShort := wanted.Less(sym.Int(fewWanted + 1)).Max(sym.Int(manyRows).Less(rows).Min(wanted.Mul(sym.Int(smallShare)).Less(length)))
		ofLong := wanted.Less(sym.Int(4*fewWanted + 1)).Min(length.Div(sym.Int(32)).Max(sym.Int(manyRows / 4)).Less(rows))
		pick = ofShort.Min(sym.One.Sub(long)).Max(ofLong.Min(long))
		selects = wanted.Less(sym.Int(sortThreads + 1)).Min(long).Min(sym.One.Sub(ofLong))
	}
	o.onlyIf(pick, func() { o.phase("PICK", plainThreads, 0, rows.Mul(sym.Int(32))) })
	o.onlyIf(selects.Min(wanted), o.selectBest)
	o.onlyIf(sym.One.Sub(pick.Max(long)), o.sortTiles)
	o.onlyIf(long.Min(sym.One.Sub(selects.Max(pick))), o.radixSort)
}

func (o sorting) items(count sym.Expr) plan.Operand {
	return plan.Operand{Buffer: o.scratch(tensor.Uint64, count.Mul(sym.Int(o.keyBytes()/4)))}
}

func (o sorting) phase(name string, threads, heldItems int, total sym.Expr, pairs ...any) *Stage {
	s, file := newSource("sort", threads), "sort.cu"
	if name == "RADIX" {
		file = "radix.cu"
	}
	s.Shared = heldItems * 2 * o.keyBytes()
	s.defineAll(name, true, "KEY_BYTES", o.keyBytes(), "DESCENDING", o.descending, "INPUT", o.in, "OUTPUT", o.out,
		"ROWS", o.in.Shape[0], "LENGTH", o.in.Shape[1], "WANTED", o.out.Shape[1], "TILE", sortTile)
	s.defineAll(pairs...)
	return o.cook.add(s.finish(blocksFor(total, threads), "order.cu", file))
}

func (o sorting) sortTiles() {
	rows, length := o.in.Shape[0], o.in.Shape[1]
	o.phase("SORT_TILES", sortThreads, sortTile, rows).Variants[0].Blocks = func(sizes []int64) int64 {
		n := length.Eval(sizes)
		return min(n, 1) * ceilDiv(rows.Eval(sizes), int64(sortTile)>>bits.Len64(uint64(max(n, 1)-1)))
	}
}

// radixSort keeps the spans few, since each block adds up the counts of all those in its row.
func (o sorting) radixSort() {
	rows, length := o.in.Shape[0], o.in.Shape[1]
	stretch := sortThreads * 16 / o.keyBytes() // so that all its shared memory fits any GPU
	add := func(spans, inTransit sym.Expr, pairs ...any) *Stage {
		counts := plan.Operand{Buffer: o.scratch(tensor.Uint32, rows.Mul(spans).Mul(sym.Int(256)))}
		return o.phase("RADIX", sortThreads, stretch, rows.Mul(spans).Mul(sym.Int(sortThreads)),
			append(pairs, "EACH", stretch/sortThreads, "SPANS", spans, "PASSES", o.digits, "COUNTS", counts, "ITEMS", o.items(inTransit))...)
	}
	long := sym.Int(stretch).Less(length)
	if stretch > sortTile {
		o.onlyIf(sym.One.Sub(long), func() { add(sym.One, sym.One, "WHOLE_ROWS", true) })
	}
	o.onlyIf(long, func() {
		spans := length.CeilDiv(sym.Int(sortTile)).Min(sym.Int(o.Processors).Div(rows.Max(sym.One))).Max(sym.One)
		add(spans, rows.Mul(length).Mul(sym.Int(2))).Launches = sym.Int(2 * o.digits)
	})
}

// selectBest reads a long row once, and then only the groups that can hold its best.
func (o sorting) selectBest() {
	const usualMembers, mostGroups = 64, 1 << 14
	rows, length := o.in.Shape[0], o.in.Shape[1]
	members := length.Div(sym.Int(sortThreads)).Min(sym.Int(usualMembers)).Max(length.Div(sym.Int(mostGroups))).Max(sym.One)
	groups := length.CeilDiv(members)
	shared := []any{"GROUPS", groups, "MEMBERS", members, "LEADERS", o.items(rows.Mul(groups))}
	o.phase("LEAD", plainThreads, plainThreads, rows.Mul(groups).Mul(sym.Int(plainThreads/32)), shared...)
	o.phase("SELECT", sortThreads, 4*sortThreads, rows.Mul(sym.Int(sortThreads)), shared...)
}

// search has the same answers either way. Scattered reads of global memory are slow, so many values share a table.
func (c *cook) search() {
	const manyValues, tableBytes = 1 << 20, 1 << 15
	step, key := c.step, keyBytes(c.step.Compute)
	rows, columns, length := step.Shape[0], step.Shape[1], step.Inputs[0].Shape[len(step.Inputs[0].Shape)-1]
	add := func(threads int, total sym.Expr, pairs ...any) {
		s := newSource("search", threads)
		s.defineAll("KEY_BYTES", key, "COMBINE", "op_"+step.Combine.String(), "SORTED", step.Inputs[0], "VALUES", step.Inputs[1], "OUTPUT", step.Output,
			"ROWS", rows, "COLUMNS", columns, "LENGTH", length)
		s.defineAll(pairs...)
		c.add(s.finish(blocksFor(total, threads), "order.cu", "search.cu"))
	}
	tabled := sym.Int(manyValues).Less(columns).Min(sym.Int(tableBytes / key).Less(length))
	c.onlyIf(sym.One.Sub(tabled), func() { add(plainThreads, rows.Mul(columns)) })
	c.onlyIf(tabled, func() {
		spans := sym.Int(2 * c.Processors).Div(rows.Max(sym.One)).Max(sym.One)
		add(sortThreads, rows.Mul(spans).Mul(sym.Int(sortThreads)), "SPANS", spans, "LEVELS", bits.Len(uint(tableBytes/key))-1)
	})
}

func (c *cook) suppress() {
	step, s := c.step, newSource("suppress", sortThreads)
	kept := plan.Operand{Buffer: c.scratch(step.Compute, sym.Product(step.Inputs[0].Shape))}
	s.defineAll("T", step.Compute, "BOXES", step.Inputs[0], "ELIGIBLE", step.Inputs[1], "LIMIT", step.Inputs[2], "KEPT", kept, "OUTPUT", step.Output, "COUNT", step.Shape[1])
	if len(step.Inputs) > 3 {
		s.define("MOST", step.Inputs[3])
	}
	c.add(s.finish(blocksFor(step.Shape[0], 1), "suppress.cu"))
}
