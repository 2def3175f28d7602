package gorgonia

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	gg "gorgonia.org/gorgonia"
	gt "gorgonia.org/tensor"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend/internal/dense"
	"github.com/trident-compiler/trident/tensor"
)

// A reader copies a graph into a module. All that depends on how Gorgonia stores an op is in this
// file, and in the field names of the table. It only reads.
type reader struct {
	Graph
	module  *module
	places  map[*gg.Node]int
	unknown map[string]bool
}

func read(g Graph) (*module, error) {
	if g.ExprGraph == nil || slices.Contains(g.Inputs, nil) || slices.Contains(g.Outputs, nil) {
		return nil, errors.New("the expression graph, or one of its inputs or outputs, is nil")
	}
	r := &reader{Graph: g, module: &module{}, places: map[*gg.Node]int{}, unknown: map[string]bool{}}
	r.fillDefaults()
	if len(r.Outputs) == 0 {
		return nil, &diag.ModelError{Problem: "the graph has no outputs"}
	}
	for i, n := range r.Inputs {
		s, err := describe(n)
		if err != nil {
			return nil, err
		}
		s.label = cmp.Or(givenName(n), fmt.Sprint("x", i))
		r.add(n, s)
	}
	r.module.inputs = len(r.Inputs)
	for _, n := range r.Outputs {
		place, err := r.visit(n)
		if err != nil {
			return nil, err
		}
		r.module.outputs, r.module.outputNames = append(r.module.outputs, place), append(r.module.outputNames, givenName(n))
	}
	if len(r.unknown) > 0 {
		return nil, &diag.UnsupportedError{
			Operators: slices.Sorted(maps.Keys(r.unknown)),
			Fix:       "write these with the ops in docs/go-ecosystem.md, or leave them out with Graph.Outputs",
		}
	}
	return r.module, nil
}

func (r *reader) fillDefaults() {
	all := slices.SortedFunc(slices.Values(r.ExprGraph.AllNodes()), func(a, b *gg.Node) int { return cmp.Compare(a.ID(), b.ID()) })
	used := map[*gg.Node]bool{}
	for _, n := range all {
		for _, operand := range operandsOf(n) {
			used[operand] = used[operand] || kindOf(n.Op()) != "readOp"
		}
	}
	if r.Inputs == nil {
		r.Inputs = slices.DeleteFunc(slices.Clone(all), func(n *gg.Node) bool { return !used[n] || !isLeaf(n) || n.Value() != nil })
	}
	if r.Outputs == nil {
		r.Outputs = slices.DeleteFunc(all, func(n *gg.Node) bool { return used[n] || isLeaf(n) || kindOf(n.Op()) == "readOp" })
	}
}

func (r *reader) add(n *gg.Node, s *step) int {
	r.places[n], r.module.steps = len(r.module.steps), append(r.module.steps, s)
	return r.places[n]
}

func (r *reader) visit(n *gg.Node) (place int, err error) {
	if place, seen := r.places[n]; seen {
		return place, nil
	}
	s, err := describe(n)
	if err != nil {
		return 0, err
	}
	for _, operand := range operandsOf(n) {
		if place, err = r.visit(operand); err != nil {
			return 0, err
		}
		s.operands = append(s.operands, place)
	}
	if isLeaf(n) {
		err = readWeight(n, s)
	} else {
		err = r.readOp(n.Op(), s)
	}
	return r.add(n, s), err
}

func describe(n *gg.Node) (*step, error) {
	s := &step{form: form{label: cmp.Or(givenName(n), fmt.Sprintf("%%%x", n.ID()))}, shape: fixed(n.Shape()...), numbers: map[string][]size{}}
	var err error
	if s.dtype, err = dense.DType(n.Dtype()); err != nil {
		return nil, s.errorf("", "%v", err)
	}
	return s, nil
}

func (s *step) errorf(fix, format string, args ...any) error {
	return &diag.ModelError{Node: "node " + s.label, Op: s.kind, Problem: fmt.Sprintf(format, args...), Fix: fix}
}

func fixed(ints ...int) []size {
	sizes := make([]size, len(ints))
	for i, n := range ints {
		sizes[i].offset = n
	}
	return sizes
}

// givenName is the name that the author gave. Node.Name makes one up, and a constant's is its elements.
func givenName(n *gg.Node) string {
	if n.Op() != nil && isLeaf(n) {
		return ""
	}
	return reflect.ValueOf(n).Elem().FieldByName("name").String()
}

func isLeaf(n *gg.Node) bool {
	kind := kindOf(n.Op())
	return n.Op() == nil || kind == "constantScalar" || kind == "constantTensor"
}

func operandsOf(n *gg.Node) (operands gg.Nodes) {
	if isLeaf(n) {
		return nil
	}
	for from := n.Graph().From(n.ID()); from.Next(); {
		operands = append(operands, from.Node().(*gg.Node))
	}
	return operands
}

// kindOf names an op by its type, or by its symbol where one type serves many. A user's own op keeps
// its package's name, so it cannot pass for one of Gorgonia's.
func kindOf(op gg.Op) string {
	if op == nil {
		return ""
	}
	t := reflect.Indirect(reflect.ValueOf(op)).Type()
	if t.PkgPath() != reflect.TypeFor[gg.Node]().PkgPath() {
		return t.String()
	}
	switch t.Name() {
	case "elemUnaryOp", "elemBinOp":
		return strings.Fields(op.String())[0]
	case "linAlgBinOp":
		return strings.Fields(op.String())[1]
	}
	return t.Name()
}

func readWeight(n *gg.Node, s *step) error {
	if n.Value() == nil {
		return s.errorf("bind it with Let, or list it in Graph.Inputs", "it has no value, and is not an input")
	}
	if err := s.keep(n.Value()); err != nil {
		return err
	}
	var err error
	s.data[0], err = s.data[0].Reshape(n.Shape()...)
	return err
}

// keep copies a value, since Gorgonia's machines and solvers write to theirs.
func (s *step) keep(v gg.Value) error {
	source, ok := v.(gt.Tensor)
	if !ok {
		source = gt.New(gt.FromScalar(v.Data()))
	}
	t, err := dense.From(source)
	if err == nil {
		t, err = tensor.FromBytes(t.DType(), bytes.Clone(t.Bytes()), t.Shape()...)
	}
	if err != nil {
		return s.errorf("", "%v", err)
	}
	s.data = append(s.data, t)
	return nil
}

func (r *reader) readOp(op gg.Op, s *step) error {
	s.kind = kindOf(op)
	row, known := operators[s.kind]
	if !known {
		r.unknown[s.kind] = true
		return nil
	}
	fields := reflect.Indirect(reflect.ValueOf(op))
	for name := range strings.FieldsSeq(row.fields) {
		switch field := fields.FieldByName(name); field.Kind() {
		case reflect.Int:
			s.numbers[name] = fixed(int(field.Int()))
		case reflect.Slice:
			for _, element := range field.Seq2() {
				s.numbers[name] = append(s.numbers[name], size{offset: int(element.Int())})
			}
		case reflect.Bool:
			if s.numbers[name] = fixed(0); field.Bool() {
				s.numbers[name] = fixed(1)
			}
		case reflect.Float64:
			s.epsilon = field.Float()
		default:
			return s.errorf("use gorgonia.org/gorgonia v0.9.18", "this version of Gorgonia does not store the op's %s as expected", name)
		}
	}
	if training := s.numbers[row.training]; training != nil && training[0].offset != 0 && !r.EvalMode {
		return s.errorf("set Graph.EvalMode, or call SetTraining(false) on the op", "it is in training mode, and Trident only runs inference")
	}
	switch op := op.(type) {
	case *gg.BatchNormOp:
		mean, variance := op.Stats()
		return errors.Join(s.keep(mean), s.keep(variance))
	case gt.Slice:
		if !fields.FieldByName("Slice").IsNil() {
			s.numbers["start"], s.numbers["end"], s.numbers["step"] = fixed(op.Start()), fixed(op.End()), fixed(op.Step())
		}
	}
	return nil
}
