package capture

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A root is one unknown of the inputs' shapes. It becomes a symbol unless its range is one size.
type root struct {
	name          string
	mode          Mode
	min, opt, max int64
	statedBy      *axisShape
	symbol        sym.Symbol
}

// A form is scale*root + offset, or just the offset where there is no root.
type form struct {
	root          *root
	scale, offset int64
}

func (f form) at(value int64) int { return int(min(f.scale*value+f.offset, sym.Unbounded)) }

func (f form) expr() sym.Expr {
	switch {
	case f.root == nil:
		return sym.Int(f.offset)
	case f.root.min == f.root.max:
		return sym.Int(f.at(f.root.min))
	}
	return sym.Var(f.root.symbol).Mul(sym.Int(f.scale)).Add(sym.Int(f.offset))
}

// rootRange returns the values of the root for which f lies in lo..hi.
func (f form) rootRange(lo, hi int) (least, most int64) {
	round := func(size int, divide func(a, b sym.Expr) sym.Expr) int64 {
		return divide(sym.Int(int64(size)-f.offset), sym.Int(f.scale)).Typical()
	}
	if hi >= sym.Unbounded {
		return max(round(lo, sym.Expr.CeilDiv), 0), sym.Unbounded
	}
	return max(round(lo, sym.Expr.CeilDiv), 0), round(hi, sym.Expr.Div)
}

type axisShape struct {
	form
	input    string
	index    int
	declared frontend.Axis
	asked    Axis
	// twin is what the model's name for the axis comes to, where the user named it otherwise.
	twin *form
}

func (a *axisShape) String() string { return fmt.Sprintf("input %q axis %d", a.input, a.index) }

func (a *axisShape) fail(kind diag.ShapeKind, fix, problem string, args ...any) *diag.ShapeError {
	return &diag.ShapeError{Kind: kind, Input: a.input, Axis: a.index, Fix: fix, Problem: a.String() + " " + fmt.Sprintf(problem, args...)}
}

type inputShape struct {
	name    string
	dtype   tensor.DType
	axes    []*axisShape
	example *tensor.Tensor
}

func (in inputShape) irType() ir.Type {
	t := ir.Type{DType: in.dtype, Shape: make([]sym.Expr, len(in.axes))}
	for i, a := range in.axes {
		t.Shape[i] = a.expr()
	}
	return t
}

type inputShapes struct {
	inputs []inputShape
	axes   []*axisShape
	roots  []*root
}

// number gives a symbol to each root that has more than one size.
func (s *inputShapes) number() []sym.Symbol {
	var symbols []sym.Symbol
	for _, r := range s.roots {
		if r.min != r.max {
			r.symbol = sym.Symbol{ID: len(symbols), Name: r.name, Min: r.min, Max: r.max}
			symbols = append(symbols, r.symbol)
		}
	}
	return symbols
}

func (s *inputShapes) checks() []ir.Check {
	var checks []ir.Check
	for _, a := range s.axes {
		if a.twin != nil {
			checks = append(checks, ir.Check{Relation: ir.Equals, A: a.expr(), B: a.twin.expr(), Origin: "the model",
				Reason: fmt.Sprintf("the axes that it names %q to agree", a.declared.Name)})
		}
	}
	return checks
}

func (s *inputShapes) profile() program.Profile {
	shapes := func(pick func(*root) int64) [][]int {
		all := make([][]int, len(s.inputs))
		for i, in := range s.inputs {
			all[i] = make([]int, len(in.axes))
			for axis, a := range in.axes {
				all[i][axis] = a.at(pick(cmp.Or(a.root, &root{})))
			}
		}
		return all
	}
	return program.Profile{
		Min: shapes(func(r *root) int64 { return r.min }),
		Opt: shapes(func(r *root) int64 { return r.opt }),
		Max: shapes(func(r *root) int64 { return r.max }),
	}
}

// resolveProfiles returns the shapes to trace with. Several profiles are traced once, over their
// hull, since no kernel depends on a range; they are returned so that calls can be held to them.
func resolveProfiles(signature frontend.Signature, request Request) (*inputShapes, []program.Profile, error) {
	first, err := resolve(signature, request.Profiles[0], request)
	if err != nil || len(request.Profiles) == 1 {
		return first, nil, err
	}
	profiles := []program.Profile{first.profile()}
	for number, inputs := range request.Profiles[1:] {
		next, err := resolve(signature, inputs, request)
		if err != nil {
			return nil, nil, fmt.Errorf("profile %d: %w", number+1, err)
		}
		alike := func(a, b inputShape) bool { return a.dtype == b.dtype && len(a.axes) == len(b.axes) }
		if !slices.EqualFunc(first.inputs, next.inputs, alike) || len(first.roots) != len(next.roots) {
			return nil, nil, &diag.ShapeError{Kind: diag.BadRequest, Axis: -1,
				Problem: fmt.Sprintf("profile %d gives an input another type or rank than profile 0 does", number+1)}
		}
		for i, r := range first.roots {
			r.mode, r.min, r.max = Ranged, min(r.min, next.roots[i].min), max(r.max, next.roots[i].max)
		}
		profiles = append(profiles, next.profile())
	}
	return first, profiles, nil
}

func resolve(signature frontend.Signature, asked []Input, request Request) (*inputShapes, error) {
	s := &inputShapes{}
	for i, declared := range signature.Inputs {
		in, err := pair(declared, asked[i], request.IO)
		if err != nil {
			return nil, err
		}
		s.inputs, s.axes = append(s.inputs, in), append(s.axes, in.axes...)
	}
	s.findRoots()
	for _, step := range []func(*axisShape) error{stateRange, func(a *axisShape) error { return settleRange(a, request) }} {
		for _, a := range s.axes {
			if err := step(a); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// pair lines up what the model declares for an input with what was asked for it.
func pair(declared frontend.Input, asked Input, io tensor.DType) (inputShape, error) {
	if asked.DType == io && io != 0 && declared.DType != io {
		asked.DType, asked.Example = tensor.Float32, nil
	}
	in := inputShape{name: declared.Name, dtype: cmp.Or(declared.DType, asked.DType, tensor.Float32), example: asked.Example}
	switch {
	case declared.AnyRank && asked.Axes == nil:
		return in, &diag.ShapeError{Kind: diag.BadRequest, Input: in.name, Axis: -1,
			Problem: fmt.Sprintf("the shape of input %q is not known", in.name), Fix: "give its shape, or its min, opt and max shapes"}
	case declared.AnyRank:
		declared.Shape = slices.Repeat([]frontend.Axis{{Dynamic: true}}, len(asked.Axes))
	case asked.Axes == nil:
		asked.Axes = make([]Axis, len(declared.Shape))
	}
	if got := cmp.Or(asked.DType, in.dtype); got != in.dtype || len(asked.Axes) != len(declared.Shape) {
		var want []string
		var given []int
		for _, a := range declared.Shape {
			want = append(want, map[bool]string{true: cmp.Or(a.Name, "any"), false: fmt.Sprint(a.Size)}[a.Dynamic])
		}
		for _, a := range asked.Axes {
			given = append(given, a.Opt)
		}
		return in, program.WrongType(in.name, in.dtype, fmt.Sprintf("rank %d (%v)", len(want), want), got, given)
	}
	for i := range asked.Axes {
		in.axes = append(in.axes, &axisShape{input: in.name, index: i, declared: declared.Shape[i], asked: asked.Axes[i]})
	}
	return in, nil
}

// findRoots gives each axis its form. The user's names come first, and the model's follow from them.
func (s *inputShapes) findRoots() {
	fresh := func(name string) *root {
		s.roots = append(s.roots, &root{name: name})
		return s.roots[len(s.roots)-1]
	}
	users, models := map[string]*root{}, map[string]form{}
	declaredForm := func(a *axisShape) *form {
		scale, named := int64(max(a.declared.Scale, 1)), models[a.declared.Name]
		return &form{named.root, scale * named.scale, scale*named.offset + int64(a.declared.Offset)}
	}
	for _, a := range s.axes {
		scale, offset := int64(max(a.asked.Scale, 1)), int64(a.asked.Offset)
		per, shifted := int64(max(a.declared.Scale, 1)), offset-int64(a.declared.Offset)
		if a.asked.Name == "" || !a.declared.Dynamic || scale%per != 0 || shifted%per != 0 {
			continue // a name that is coarser in the model than the user's only gives a range
		}
		if users[a.asked.Name] == nil {
			users[a.asked.Name] = fresh(a.asked.Name)
		}
		a.form = form{users[a.asked.Name], scale, offset}
		if _, bound := models[a.declared.Name]; !bound && a.declared.Name != "" {
			models[a.declared.Name] = form{a.root, scale / per, shifted / per}
		} else if bound && *declaredForm(a) != a.form {
			a.twin = declaredForm(a)
		}
	}
	for _, a := range s.axes {
		switch _, bound := models[a.declared.Name]; {
		case a.root != nil:
		case !a.declared.Dynamic:
			a.offset = int64(a.declared.Size)
		case a.declared.Name == "":
			a.form = form{fresh(program.DefaultName(a.input, a.index)), 1, 0}
		default:
			if !bound {
				models[a.declared.Name] = form{fresh(a.declared.Name), 1, 0}
			}
			a.form = *declaredForm(a)
		}
	}
}

// stateRange passes what was asked for an axis on to its root.
func stateRange(a *axisShape) error {
	asked, r := a.asked, a.root
	if asked.Mode == Seen {
		asked.Min, asked.Max = asked.Opt, asked.Opt
	}
	if err := checkOrder(a.input, a.index, asked); err != nil || asked.Mode == Unstated {
		return err
	}
	switch {
	case r == nil && (asked.Min == asked.Max || asked.Mode == Auto) && asked.Opt != a.declared.Size:
		return a.fail(diag.StaticAxis, staticFix, "is static (%d) in the model, but it was given %d", a.declared.Size, asked.Opt)
	case r == nil && asked.Min != asked.Max && asked.Mode != Auto:
		return a.fail(diag.StaticAxis, staticFix, "is static (%d) in the model, but the range asks for %s", a.declared.Size, program.Range(asked.Min, asked.Max))
	case r == nil:
		return nil
	}
	lo, hi := a.rootRange(asked.Min, asked.Max)
	if lo > hi {
		return a.fail(diag.Unsatisfied, fmt.Sprintf("use a size such as %d", a.at(lo)), "is %s, but it must have the form %v",
			program.Range(asked.Min, asked.Max), sym.Var(sym.Symbol{Name: r.name}).Mul(sym.Int(a.scale)).Add(sym.Int(a.offset)))
	}
	if other := r.statedBy; asked.Mode == r.mode && (asked.Mode == Seen || asked.Mode == Ranged) && (lo != r.min || hi != r.max) {
		return a.fail(diag.Unsatisfied, fmt.Sprintf("give both the same %s", r.name), "is %s, but %v is %s, and both are %q",
			program.Range(asked.Min, asked.Max), other, program.Range(other.at(r.min), other.at(r.max)), r.name)
	}
	if asked.Mode > r.mode {
		opt, _ := a.rootRange(asked.Opt, asked.Opt)
		r.mode, r.min, r.opt, r.max, r.statedBy = asked.Mode, lo, min(opt, hi), hi, a
	}
	return nil
}

const staticFix = "declare that axis dynamic in the model's signature"

// settleRange holds a root to the range that the model brings for an axis, which is also the default.
func settleRange(a *axisShape, request Request) error {
	r, brings := a.root, a.declared.Min != 0 || a.declared.Max != 0
	if r == nil || !brings && r.mode != Unstated {
		return nil
	}
	proved := cmp.Or(a.declared.Max, sym.Unbounded)
	lo, hi := a.rootRange(a.declared.Min, proved)
	if a.declared.MayBeEmpty && r.mode != Unstated && (r.mode == Ranged || r.opt < lo) {
		lo, _ = a.rootRange(0, proved)
	}
	switch {
	case r.mode <= Seen && hi == sym.Unbounded && !request.AllowUnbounded:
		return a.fail(diag.BadRequest, "give a range for it, with its min, opt and max", "(%s) is dynamic, and has no maximum", r.name)
	case r.mode == Unstated:
		r.mode, r.min, r.opt, r.max = Auto, lo, lo, hi
	case r.opt < lo || r.opt > hi || r.mode == Ranged && (r.min < lo || r.max > hi):
		e := a.fail(diag.OutOfRange, "keep within that, or export the model again with a wider Dim",
			"is given %s, but the model was exported for %s", program.Range(a.at(r.min), a.at(r.max)), program.Range(a.declared.Min, proved))
		e.Min, e.Max = a.declared.Min, proved
		return e
	case r.mode == Seen:
		r.mode, r.min, r.max = Auto, lo, hi
	default:
		r.min, r.max = max(r.min, lo), min(r.max, hi)
	}
	return nil
}
