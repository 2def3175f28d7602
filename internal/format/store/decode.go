package store

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A decoder keeps the first error that it meets, and goes on with harmless values.
type decoder struct {
	blobReader
	symbols []sym.Symbol
	sizes   map[string]sym.Expr
	tensors map[string]*tensor.Tensor // so that a weight which several nodes share is saved again only once
	err     error
}

func (d *decoder) note(err error) { d.err = cmp.Or(d.err, err) }

// Decode reads the bytes of a file, and verifies the program in it.
func Decode(data []byte, kind Kind) (*Contents, error) {
	var m manifest
	blobs, err := unpack(data, kind, &m)
	if err != nil {
		return nil, err
	}
	d := &decoder{blobReader: blobs, sizes: map[string]sym.Expr{}, tensors: map[string]*tensor.Tensor{}}
	for id, s := range m.Symbols {
		if s.Min > s.Max || s.Min < -sym.Unbounded || s.Max > sym.Unbounded {
			return nil, fmt.Errorf("dim %q has the range %d..%d", s.Name, s.Min, s.Max)
		}
		d.symbols = append(d.symbols, sym.Symbol{ID: id, Name: s.Name, Min: s.Min, Max: s.Max})
	}
	p := &program.Program{Graph: d.graph(m.Graph), Outputs: m.Outputs, Aliases: m.Aliases, Symbols: d.symbols, Profiles: m.Profiles, Fixed: map[int]*tensor.Tensor{}}
	p.State, p.Updates = mapped(m.State, d.variable), m.Updates
	c := &Contents{Program: p, Target: m.Target, Device: m.Device, Compiler: m.Compiler, Calibration: m.Calibration}
	for i, stored := range m.Fixed {
		at(d, p.Graph.Inputs[:max(len(p.Graph.Inputs)-len(p.State), 0)], i)
		p.Fixed[i] = d.tensor(stored)
	}
	c.Cache, err = d.all(m.Cache)
	if d.note(err); d.err != nil {
		return nil, d.err
	}
	if err := p.Graph.Verify(); err != nil {
		return nil, err
	}
	return c, verifyInterface(p)
}

func verifyInterface(p *program.Program) error {
	if !updatesFit(p) {
		return errors.New("its state does not suit its graph")
	}
	irregular := func(size sym.Expr) bool {
		_, scale, _, _ := size.Affine()
		return !size.IsConst() && scale < 1 || !size.AtLeast(sym.Zero)
	}
	misfit := func(shapes [][]int) bool {
		return !slices.EqualFunc(shapes, p.Inputs(), func(shape []int, n *ir.Node) bool {
			return n.Op == ir.Input && !slices.ContainsFunc(n.Shape, irregular) && slices.EqualFunc(shape, n.Shape, func(size int, declared sym.Expr) bool {
				lo, hi := declared.Bounds()
				return lo <= int64(size) && int64(size) <= hi
			})
		})
	}
	if len(p.Outputs)+len(p.Updates) != len(p.Graph.Outputs) || len(p.Profiles) == 0 ||
		slices.ContainsFunc(p.Profiles, func(f program.Profile) bool { return misfit(f.Min) || misfit(f.Opt) || misfit(f.Max) }) {
		return errors.New("its profiles or output names do not suit its graph")
	}
	return nil
}

func at[T any](d *decoder, items []T, i int) (item T) {
	if i < 0 || i >= len(items) {
		d.note(fmt.Errorf("the reference %d points at nothing", i))
		return item
	}
	return items[i]
}

func (d *decoder) tensor(stored storedTensor) *tensor.Tensor {
	key := fmt.Sprint(stored)
	if d.tensors[key] == nil {
		data, err := d.at(stored.At)
		d.note(err)
		d.tensors[key], err = tensor.FromBytes(stored.DType, data, stored.Shape...)
		d.note(err)
	}
	return d.tensors[key]
}

func (d *decoder) size(text string) sym.Expr {
	size, known := d.sizes[text]
	if !known {
		var err error
		size, err = sym.Parse(text, func(name string) (sym.Expr, bool) {
			id, err := strconv.Atoi(strings.TrimPrefix(name, "s"))
			return sym.Var(at(d, d.symbols, id)), err == nil
		})
		d.note(err)
		d.sizes[text] = size
	}
	return size
}

func (d *decoder) irType(stored storedType) ir.Type {
	return ir.Type{DType: stored.DType, Shape: mapped(stored.Shape, d.size)}
}

func (d *decoder) graph(stored storedGraph) *ir.Graph {
	g := &ir.Graph{}
	node := func(position int) *ir.Node { return at(d, g.Nodes, position) }
	for _, s := range stored.Nodes {
		s = s.migrated()
		n := ir.New(s.Op, d.irType(s.storedType), ir.Attr{
			Axes: s.Axes, Sizes: mapped(s.Sizes, d.size), Combine: s.Combine, Scalar: math.Float64frombits(s.Scalar),
			Centered: s.Centered, Descending: s.Descending, Masking: s.Masking, Packing: s.Packing,
			Name: s.Name, Geometry: s.Geometry, Bodies: mapped(s.Bodies, d.graph), Results: mapped(s.Results, d.irType),
			Defines: mapped(s.Defines, func(id int) sym.Symbol { return at(d, d.symbols, id) }),
		}, mapped(s.Args, node)...)
		if n.Origin = s.Origin; s.Data != nil {
			n.Data = d.tensor(*s.Data)
		}
		g.Nodes = append(g.Nodes, n)
	}
	g.Inputs, g.Outputs = mapped(stored.Inputs, node), mapped(stored.Outputs, node)
	g.Checks = mapped(stored.Checks, func(c storedCheck) ir.Check {
		return ir.Check{Relation: c.Relation, A: d.size(at(d, c.Sides, 0)), B: d.size(at(d, c.Sides, 1)), Origin: c.Origin, Reason: c.Reason}
	})
	return g
}
