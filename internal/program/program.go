// Package program holds a traced model with its ranges: what every entry point produces, what the
// builder consumes, and what files store. It also matches a call's tensors against those ranges.
package program

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A Program is immutable. Each axis of an input is a constant, or scale*symbol + offset.
type Program struct {
	Graph   *ir.Graph
	Outputs []string
	Aliases []string     // a second name for each output; it may be shorter, or hold ""
	Symbols []sym.Symbol // by ID
	// Profiles has at least one entry. A call must lie within one of them.
	Profiles []Profile
	// Fixed holds, by position, the inputs whose values the graph was traced for.
	Fixed map[int]*tensor.Tensor
	// State holds the first values of the graph's last inputs, which a session passes. They are sorted by name.
	State []Variable
	// Updates has an entry for each of the graph's outputs beyond those that Outputs names: the
	// position of the input whose next value it is. They ascend, and each state has one.
	Updates []int
}

// A Handle is what an export.Program converts to, so that the graph stays out of the public API.
type Handle struct{ program *Program }

// Handle wraps p.
func (p *Program) Handle() *Handle { return &Handle{p} }

// Program returns what h wraps, or nil.
func (h *Handle) Program() *Program {
	if h == nil {
		return nil
	}
	return h.program
}

// A Profile holds a shape for each input at the two ends of a range, and at its usual size.
type Profile struct {
	Min [][]int `json:"min"`
	Opt [][]int `json:"opt"`
	Max [][]int `json:"max"`
}

// InputNames returns the names of the inputs.
func (p *Program) InputNames() []string {
	names := make([]string, len(p.Inputs()))
	for i, n := range p.Inputs() {
		names[i] = n.Name
	}
	return names
}

// Quoted joins names for a message.
func Quoted(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return strings.Join(quoted, ", ")
}

// Range writes the sizes from lo to hi.
func Range[T int | int64](lo, hi T) string {
	switch {
	case lo == hi:
		return fmt.Sprint(lo)
	case hi >= sym.Unbounded:
		return fmt.Sprintf("%d or more", lo)
	}
	return fmt.Sprintf("%d..%d", lo, hi)
}

// CheckCount reports a call with the wrong number of tensors, or a nil one.
func CheckCount(names []string, inputs []*tensor.Tensor) error {
	if len(inputs) != len(names) {
		return &diag.ShapeError{Kind: diag.WrongInput, Axis: -1,
			Problem: fmt.Sprintf("the model takes %d inputs (%s), but %d were given", len(names), Quoted(names), len(inputs))}
	}
	if i := slices.Index(inputs, nil); i >= 0 {
		return &diag.ShapeError{Kind: diag.WrongInput, Input: names[i], Axis: -1, Problem: fmt.Sprintf("input %q is nil", names[i])}
	}
	return nil
}

// Solve sets the inputs' symbols in sizes from a call's tensors. It allocates only to fail.
func (p *Program) Solve(inputs []*tensor.Tensor, sizes []int64) error {
	if len(inputs) != len(p.Inputs()) || slices.Contains(inputs, nil) {
		return CheckCount(p.InputNames(), inputs)
	}
	for i := range sizes {
		sizes[i] = unset
	}
	for i, n := range p.Inputs() {
		t := inputs[i]
		if t.DType() != n.DType || t.Rank() != n.Rank() {
			return WrongType(n.Name, n.DType, sym.ShapeString(n.Shape), t.DType(), t.Shape())
		}
		for axis := range n.Shape {
			if err := p.solveAxis(i, axis, t.Size(axis), sizes); err != nil {
				return err
			}
		}
	}
	if err := p.checkValues(inputs); err != nil {
		return err
	}
	return p.checkProfiles(inputs)
}

func (p *Program) checkValues(inputs []*tensor.Tensor) error {
	for i, want := range p.Fixed {
		got, err := inputs[i].Host()
		if err != nil {
			return err
		}
		if name := p.Graph.Inputs[i].Name; !bytes.Equal(got.Bytes(), want.Bytes()) {
			return &diag.ShapeError{Kind: diag.OutOfRange, Input: name, Axis: -1,
				Problem: fmt.Sprintf("the values of input %q, which decide shapes or axes, are not those that it was compiled for", name)}
		}
	}
	return nil
}

// Objection returns the error that a call would give for the inputs' types and shapes, if any.
func (p *Program) Objection(inputs []*tensor.Tensor) error {
	_, err := p.OutputShapes(inputs)
	return err
}

// OutputShapes returns the shapes of a call's results, with -1 for a size that depends on data.
func (p *Program) OutputShapes(inputs []*tensor.Tensor) ([][]int, error) {
	sizes := make([]int64, len(p.Symbols))
	if err := p.Solve(inputs, sizes); err != nil {
		return nil, err
	}
	known := func(exprs ...sym.Expr) bool {
		return !slices.ContainsFunc(sym.Symbols(exprs...), func(s sym.Symbol) bool { return sizes[s.ID] == unset })
	}
	for _, n := range p.Graph.Nodes {
		if isAbbreviation(n) && known(n.Args[0].Sizes[0]) {
			sizes[n.Defines[0].ID] = n.Args[0].Sizes[0].Eval(sizes)
		}
	}
	for _, c := range p.Graph.Checks {
		if known(c.A, c.B) && !c.HoldsAt(sizes) {
			return nil, p.Explain(c, sizes)
		}
	}
	shapes := make([][]int, len(p.Outputs))
	for i, n := range p.Results() {
		shapes[i] = slices.Repeat([]int{-1}, n.Rank())
		for axis, size := range n.Shape {
			if known(size) {
				shapes[i][axis] = int(size.Eval(sizes))
			}
		}
	}
	return shapes, nil
}

// Admits reports whether the inputs have the types, the values and, axis by axis, the sizes that
// the program is for. Whatever else is wrong with them, tracing again would not mend.
func (p *Program) Admits(inputs []*tensor.Tensor) bool {
	if len(inputs) != len(p.Inputs()) {
		return false
	}
	for i, n := range p.Inputs() {
		t := inputs[i]
		if t == nil || t.DType() != n.DType || t.Rank() != n.Rank() {
			return false
		}
		for axis, size := range n.Shape {
			if lo, hi := size.Bounds(); int64(t.Size(axis)) < lo || int64(t.Size(axis)) > hi {
				return false
			}
		}
	}
	return len(p.Fixed) == 0 || p.checkValues(inputs) == nil
}

const unset = -1 << 62

// WrongType reports an input of the wrong element type or rank.
func WrongType(name string, want tensor.DType, wantShape string, got tensor.DType, gotShape []int) error {
	e := &diag.ShapeError{Kind: diag.WrongInput, Input: name, Axis: -1,
		Problem: fmt.Sprintf("input %q has rank %d (%v), but the model takes %s", name, len(gotShape), gotShape, wantShape)}
	if got != want {
		e.Problem = fmt.Sprintf("input %q is %v, but the model takes %v", name, got, want)
		e.Fix = fmt.Sprintf("convert the tensor to %v; in Go, with Tensor.Convert", want)
	}
	return e
}

func (p *Program) solveAxis(input, axis, size int, sizes []int64) error {
	n := p.Graph.Inputs[input]
	declared := n.Shape[axis]
	fail := func(kind diag.ShapeKind, fix, but string, args ...any) error {
		lo, hi := declared.Bounds()
		return &diag.ShapeError{Kind: kind, Input: n.Name, Axis: axis, Min: int(lo), Max: int(hi), Fix: fix,
			Problem: fmt.Sprintf("%s is %d, but ", p.AxisName(input, axis), size) + fmt.Sprintf(but, args...)}
	}
	if lo, hi := declared.Bounds(); int64(size) < lo || int64(size) > hi {
		return fail(diag.OutOfRange, fmt.Sprintf("keep to that, or compile again with the range %s", Range(min(lo, int64(size)), max(hi, int64(size)))),
			"it was compiled for %s", Range(lo, hi))
	}
	s, scale, offset, dynamic := declared.Affine()
	if !dynamic {
		return nil
	}
	value, rest := (int64(size)-offset)/scale, (int64(size)-offset)%scale
	switch {
	case rest != 0:
		return fail(diag.Unsatisfied, fmt.Sprintf("use a size such as %d or %d", int64(size)-rest, int64(size)-rest+scale), "it must have the form %v", declared)
	case sizes[s.ID] != unset && sizes[s.ID] != value:
		first, firstAxis := p.Home(s.ID)
		return fail(diag.Unsatisfied, fmt.Sprintf("give both the same %s", s.Name),
			"%s is %d", p.AxisName(first, firstAxis), p.Graph.Inputs[first].Shape[firstAxis].Eval(sizes))
	}
	sizes[s.ID] = value
	return nil
}

func (p *Program) checkProfiles(inputs []*tensor.Tensor) error {
	if len(p.Profiles) == 1 {
		return nil
	}
	outside := func(profile Profile) (input, axis int) {
		for i, t := range inputs {
			for axis := range t.Rank() {
				if size := t.Size(axis); size < profile.Min[i][axis] || size > profile.Max[i][axis] {
					return i, axis
				}
			}
		}
		return -1, -1
	}
	for _, profile := range p.Profiles {
		if i, _ := outside(profile); i < 0 {
			return nil
		}
	}
	e := &diag.ShapeError{Kind: diag.OutOfRange, Problem: "the call is in none of the engine's profiles", Fix: "add a profile that holds these shapes"}
	for number, profile := range p.Profiles {
		i, axis := outside(profile)
		e.Input, e.Axis, e.Min, e.Max = p.Graph.Inputs[i].Name, axis, profile.Min[i][axis], profile.Max[i][axis]
		e.Problem += fmt.Sprintf("\n  profile %d: %s is %d, not %s", number, p.AxisName(i, axis), inputs[i].Size(axis), Range(e.Min, e.Max))
	}
	return e
}

// SizesAt returns the values of the symbols for the inputs' shapes, which must be in range.
func (p *Program) SizesAt(shapes [][]int) []int64 {
	sizes := make([]int64, len(p.Symbols))
	for i, n := range p.Inputs() {
		for axis, e := range n.Shape {
			if s, scale, offset, ok := e.Affine(); ok {
				sizes[s.ID] = (int64(shapes[i][axis]) - offset) / scale
			}
		}
	}
	return sizes
}

// Home returns the first axis of an input that holds a symbol, or -1s if data decides the symbol.
func (p *Program) Home(id int) (input, axis int) {
	for i, n := range p.Inputs() {
		for axis, e := range n.Shape {
			if s, _, _, ok := e.Affine(); ok && s.ID == id {
				return i, axis
			}
		}
	}
	return -1, -1
}

// AxisName names an input's axis as the user knows it: input "audio" axis 2 (frames).
func (p *Program) AxisName(input, axis int) string {
	n := p.Graph.Inputs[input]
	name := fmt.Sprintf("input %q axis %d", n.Name, axis)
	if size := n.Shape[axis]; !size.IsConst() && size.String() != DefaultName(n.Name, axis) {
		name += fmt.Sprintf(" (%v)", size)
	}
	return name
}

// DefaultName is the name of the symbol of an axis that nobody has named.
func DefaultName(input string, axis int) string { return fmt.Sprintf("%s[%d]", input, axis) }

// WithIO returns p with another type in place of float32 for its inputs and outputs, or p for 0.
func (p *Program) WithIO(dtype tensor.DType) *Program {
	if dtype == 0 {
		return p
	}
	inputs := slices.Clone(p.Graph.Inputs)
	g := p.Graph.Rewrite(func(n, original *ir.Node) *ir.Node {
		i := slices.Index(p.Graph.Inputs, original)
		if n.Op != ir.Input || n.DType != tensor.Float32 || p.Fixed[i] != nil || i >= len(p.Inputs()) {
			return nil
		}
		inputs[i] = n.With()
		inputs[i].DType = dtype
		return inputs[i].Cast(tensor.Float32)
	})
	for i, n := range g.Outputs {
		if update := i - len(p.Outputs); update >= 0 {
			g.Outputs[i] = n.Cast(inputs[p.Updates[update]].DType)
		} else if n.DType == tensor.Float32 {
			g.Outputs[i] = n.Cast(dtype)
		}
	}
	converted := *p
	converted.Graph = ir.NewGraph(inputs, g.Outputs, g.Nodes, g.Checks)
	return &converted
}

// String writes the ranges and the graph.
func (p *Program) String() string {
	var b strings.Builder
	for _, s := range p.Symbols {
		fmt.Fprintf(&b, "dim %s: %s\n", s.Name, Range(s.Min, s.Max))
	}
	for i, input := range p.Updates {
		fmt.Fprintf(&b, "result %d is the next %q\n", len(p.Outputs)+i, p.Graph.Inputs[input].Name)
	}
	return b.String() + p.Graph.String()
}
