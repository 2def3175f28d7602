package store

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/tensor"
)

// Contents is what a file holds. An engine is its program, as traced, with the target and the
// kernels: lowering is quick and is done again on loading, so a file outlives its GPU and its Trident.
type Contents struct {
	Program  *program.Program
	Target   string
	Device   string // what the cache was made on
	Compiler string // the version of Trident that made it
	Cache    map[string][]byte
	// Calibration is nil unless the engine is a calibrated int8 or fp8 one.
	Calibration quantize.Table
}

// The types below are the stored format. Nodes refer to one another by position, and a size is
// text in which the symbol with ID 3 is s3.

type manifest struct {
	Target   string               `json:"target,omitempty"`
	Device   string               `json:"device,omitempty"`
	Compiler string               `json:"compiler,omitempty"`
	Symbols  []storedSymbol       `json:"symbols"`
	Profiles []program.Profile    `json:"profiles"`
	Outputs  []string             `json:"outputs"`
	Aliases  []string             `json:"aliases,omitempty"`
	Fixed    map[int]storedTensor `json:"fixed,omitempty"`
	State    []storedVariable     `json:"state,omitempty"`
	Updates  []int                `json:"updates,omitempty"`
	Graph    storedGraph          `json:"graph"`
	Cache    map[string]span      `json:"cache,omitempty"`

	Calibration quantize.Table `json:"calibration,omitzero"`
}

type storedSymbol struct {
	Name string `json:"name"`
	Min  int64  `json:"min"`
	Max  int64  `json:"max"`
}

type storedTensor struct {
	DType tensor.DType `json:"dtype"`
	Shape []int        `json:"shape"`
	At    span         `json:"at"`
}

type storedGraph struct {
	Nodes   []storedNode  `json:"nodes"`
	Inputs  []int         `json:"inputs"`
	Outputs []int         `json:"outputs"`
	Checks  []storedCheck `json:"checks,omitempty"`
}

type storedType struct {
	DType tensor.DType `json:"dtype,omitempty"`
	Shape []string     `json:"shape,omitempty"`
}

type storedNode struct {
	Op ir.Op `json:"op"`
	storedType
	Args       []int    `json:"args,omitempty"`
	Axes       []int    `json:"axes,omitempty"`
	Sizes      []string `json:"sizes,omitempty"`
	Combine    ir.Op    `json:"combine,omitempty"`
	Scalar     uint64   `json:"scalar,omitempty"` // the bits of a float64, which JSON cannot hold in full
	Centered   bool     `json:"centered,omitempty"`
	Descending bool     `json:"descending,omitempty"`
	ir.Masking
	ir.Packing
	Flag     bool          `json:"flag,omitempty"` // version 1 only; see migrated
	Name     string        `json:"name,omitempty"`
	Data     *storedTensor `json:"data,omitempty"`
	Geometry *ir.Geometry  `json:"geometry,omitempty"`
	Bodies   []storedGraph `json:"bodies,omitempty"`
	Results  []storedType  `json:"results,omitempty"`
	Defines  []int         `json:"defines,omitempty"`
	Origin   string        `json:"origin,omitempty"`
}

// migrated returns a node of any version as one of the latest. Version 1 had one flag, whose
// meaning came from the op.
func (n storedNode) migrated() storedNode {
	if n.Flag {
		n.Centered, n.Descending, n.ZeroIfBlind = n.Op == ir.Norm, n.Op == ir.ArgSort, n.Op == ir.Attention
	}
	return n
}

type storedCheck struct {
	Relation ir.Relation `json:"relation"`
	Sides    []string    `json:"sides"`
	Origin   string      `json:"origin"`
	Reason   string      `json:"reason"`
}

func mapped[T, U any](items []T, convert func(T) U) []U {
	if len(items) == 0 {
		return nil
	}
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}
