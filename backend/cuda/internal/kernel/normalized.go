package kernel

import (
	"errors"
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A normalizing is what a NormMatMul adds to a product. The gain goes into the packed weights, and
// centering their columns centers the rows too. That leaves a scale for each row, and an offset for each column.
type normalizing struct {
	// unit is a power of two by which the gain is divided, so that it cannot make a weight overflow.
	unit                float32
	columnSums, offsets *plan.Buffer // nil where there are none
	// measured holds the rows' moments, if a kernel before the product finds them.
	measured *plan.Buffer
}

func acceptsNormalized(n *ir.Node) error {
	const widestSpread = 64
	gains := magnitudes(n.Args[2].Data)
	if largest := gains[len(gains)-1]; !(largest > 1e-20 && largest < 1e20 && largest <= widestSpread*gains[len(gains)/2]) || gains[0] != gains[0] {
		return errors.New("its gains differ so much that weights would underflow")
	}
	if !ir.IsNarrow(n.Args[0].DType) {
		return errors.New("its operands do not have 16 bits")
	}
	return onTensorCores(n)
}

func magnitudes(t *tensor.Tensor) (sorted []float64) {
	values, _ := tensor.Data[float32](t)
	for _, v := range values {
		sorted = append(sorted, math.Abs(float64(v)))
	}
	slices.Sort(sorted)
	return sorted
}

func (c *cook) normMatMul() {
	x, w := c.step.Inputs[0], c.step.Inputs[1]
	unit := math.Exp2(math.Ceil(math.Log2(slices.Max(magnitudes(c.step.Inputs[2].Buffer.Data)))))
	p := &product{cook: c, norm: &normalizing{unit: float32(unit)}, batch: sym.One, rows: x.Shape[0], depth: x.Shape[1], columns: w.Shape[1]}
	p.a, _ = asBatch(c.alignedRows(x, true))
	if c.step.Centered {
		p.norm.columnSums = p.sumColumns(c.step.Inputs[2], nil)
	}
	if vectors := c.step.Inputs[3:]; len(vectors) > 0 {
		p.norm.offsets = p.sumColumns(vectors[0], &vectors[1])
	}
	p.pack(w, [2]int{1, 1}, [5]sym.Expr{sym.Zero, w.Strides[1], sym.Zero, sym.Zero, w.Strides[0]})
	p.multiply()
	c.Tactic += ", with a norm"
}

// sumColumns returns a vector times the weights, plus a bias if there is one.
func (p *product) sumColumns(vector plan.Operand, bias *plan.Operand) *plan.Buffer {
	w, padded := p.step.Inputs[1], roundUp(p.columns, 32)
	return p.derive(w, tensor.Float32, padded, func(to *plan.Buffer) *Kernel {
		s := newSource("column sums", plainThreads)
		s.general, s.wide = true, true
		s.defineAll("INPUT", w, "VECTOR", vector, "OUTPUT", plan.Operand{Buffer: to}, "COLUMNS", p.columns, "DEPTH", p.depth,
			"COLUMN_STRIDE", s.argument(w.Strides[1]), "CHANNEL_STRIDE", s.argument(w.Strides[0]))
		if bias != nil {
			s.define("BIAS", *bias)
		}
		return s.finish(blocksFor(p.columns, plainThreads/32), "column_sums.cu")
	})
}

// describePacking writes what pack.cu needs.
func (p *product) describePacking(s *source) {
	s.defineAll("GAIN", p.step.Inputs[2], "PER_UNIT", s.literal(1/p.norm.unit))
	if p.norm.columnSums != nil {
		s.define("COLUMN_SUMS", plan.Operand{Buffer: p.norm.columnSums})
	}
}

// measured writes a tactic. Where the rows' totals have not been passed on, a kernel for their moments
// comes first; and so it does in a large product, each of whose tiles would wait to add them up. Both give the same bits.
func (p *product) measured(write func(*product)) {
	if p.norm == nil {
		write(p)
		return
	}
	adds := sym.Zero
	if p.step.Totals != nil {
		adds = suitsTotals(p.rows, p.depth)
	}
	p.onlyIf(adds, func() { write(p) })
	p.onlyIf(sym.One.Sub(adds), func() { write(p.measuredFirst()) })
}

// suitsTotals is 1 for a matrix that is not large.
func suitsTotals(rows, columns sym.Expr) sym.Expr {
	return rows.Mul(columns).Less(sym.Int(manyElements))
}

const manyElements = 1 << 21

// measuredFirst adds a kernel that finds the rows' moments, and returns the product that reads them.
func (p *product) measuredFirst() *product {
	second, norm := *p, *p.norm
	if second.norm = &norm; len(p.step.MoreOutputs) > 0 {
		norm.measured = p.step.MoreOutputs[0].Buffer
	} else {
		norm.measured = p.scratch(tensor.Float32, p.rows.Mul(sym.Int(2)))
	}
	s := newSource("moments", 128)
	s.defineAll("MODE", int(p.mode()), "T", p.step.Compute, "A", p.a, "ROW_STRIDE", p.a.Strides[1], "ROWS", p.rows, "DEPTH", p.depth)
	s.even = true
	s.include("tensorcore.cu")
	second.describeNorm(s)
	p.add(s.finish(blocksFor(p.rows, s.Threads/16), "moments.cu"))
	return &second
}

// describeNorm writes what a kernel does for a norm: its own, or that of the product that reads its results.
func (p *product) describeNorm(s *source) {
	more := p.step.MoreOutputs
	if p.norm == nil {
		if len(more) > 0 {
			s.defineAll("TOTALS_OUT", more[0], "TOTALS_WANTED", s.argument(suitsTotals(p.rows, p.columns)))
			s.storedRow(p.step.Output)
			s.include("totals.cu")
		}
		return
	}
	s.defineAll("CENTERED", p.step.Centered, "EPSILON", float32(p.step.Scalar), "UNIT", s.literal(p.norm.unit))
	switch {
	case p.norm.measured != nil:
		s.define("MOMENTS", plan.Operand{Buffer: p.norm.measured})
	case len(more) > 0:
		s.define("MOMENTS", more[0])
	}
	if p.norm.measured == nil && p.step.Totals != nil {
		s.define("TOTALS", plan.Operand{Buffer: p.step.Totals})
	}
	if p.norm.offsets != nil {
		s.define("OFFSETS", plan.Operand{Buffer: p.norm.offsets})
	}
	s.include("totals.cu", "normalized.cu")
}

// storedRow writes the function that says which row of the output's buffer a row of results goes to.
func (s *source) storedRow(output plan.Operand) {
	last := len(output.Shape) - 1
	f, rows := function{source: s, shape: output.Shape, columns: last}, plan.View{Strides: make([]sym.Expr, last)}
	for axis := range rows.Strides {
		rows.Strides[axis] = output.Strides[axis].Div(output.Shape[last])
	}
	s.printf("DEV idx stored_row(const Args& a, idx row) {\n")
	f.indices("row", 0, last)
	s.printf("  return %s;\n}\n", f.offset(rows))
}
