package store

import (
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

type encoder struct {
	blobWriter
	tensors map[*tensor.Tensor]storedTensor
}

// Encode writes the bytes of a file. They depend only on the contents.
func Encode(out io.Writer, kind Kind, c *Contents) error {
	_, err := encode(out, kind, c)
	return err
}

// Fingerprint returns the checksum of the engine file that would hold the contents.
func Fingerprint(c *Contents) ([checksumSize]byte, error) { return encode(io.Discard, EngineFile, c) }

func encode(out io.Writer, kind Kind, c *Contents) ([checksumSize]byte, error) {
	e, p := &encoder{tensors: map[*tensor.Tensor]storedTensor{}}, c.Program
	m := manifest{
		Target: c.Target, Device: c.Device, Compiler: c.Compiler, Profiles: p.Profiles, Outputs: p.Outputs, Aliases: p.Aliases, Graph: e.graph(p.Graph),
		Symbols: mapped(p.Symbols, func(s sym.Symbol) storedSymbol { return storedSymbol{s.Name, s.Min, s.Max} }),
		Fixed:   map[int]storedTensor{}, Calibration: c.Calibration, State: mapped(p.State, e.variable), Updates: p.Updates,
	}
	for _, i := range slices.Sorted(maps.Keys(p.Fixed)) {
		m.Fixed[i] = e.tensor(p.Fixed[i])
	}
	m.Cache = e.addAll(c.Cache)
	return e.write(out, kind, m)
}

func (e *encoder) tensor(t *tensor.Tensor) storedTensor {
	if _, done := e.tensors[t]; !done {
		e.tensors[t] = storedTensor{t.DType(), t.Shape(), e.add(t.Bytes())}
	}
	return e.tensors[t]
}

func encodeSize(size sym.Expr) string {
	return size.Format(func(s sym.Symbol) string { return "s" + strconv.Itoa(s.ID) })
}

func encodeType(t ir.Type) storedType { return storedType{t.DType, mapped(t.Shape, encodeSize)} }

func (e *encoder) graph(g *ir.Graph) storedGraph {
	positions := make(map[*ir.Node]int, len(g.Nodes))
	position := func(n *ir.Node) int { return positions[n] }
	nodes := mapped(g.Nodes, func(n *ir.Node) storedNode {
		positions[n] = len(positions)
		stored := storedNode{
			Op: n.Op, storedType: encodeType(n.Type), Args: mapped(n.Args, position), Axes: n.Axes, Sizes: mapped(n.Sizes, encodeSize),
			Combine: n.Combine, Scalar: math.Float64bits(n.Scalar), Name: n.Name, Geometry: n.Geometry,
			Centered: n.Centered, Descending: n.Descending, Masking: n.Masking, Packing: n.Packing,
			Bodies: mapped(n.Bodies, e.graph), Results: mapped(n.Results, encodeType), Origin: n.Origin,
			Defines: mapped(n.Defines, func(s sym.Symbol) int { return s.ID }),
		}
		if n.Data != nil {
			stored.Data = new(e.tensor(n.Data))
		}
		return stored
	})
	return storedGraph{nodes, mapped(g.Inputs, position), mapped(g.Outputs, position), mapped(g.Checks, func(c ir.Check) storedCheck {
		return storedCheck{c.Relation, []string{encodeSize(c.A), encodeSize(c.B)}, c.Origin, c.Reason}
	})}
}
