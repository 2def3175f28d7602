package api

import (
	"fmt"
	"go/types"
	"regexp"
	"strings"
)

// A lister writes each thing that a package promises as one line, in the manner of Go's own api files.
// The names of parameters are left out, since no caller depends on them.
type lister struct {
	*types.Package
	features []string
}

func featuresOf(p *types.Package) []string {
	l := &lister{Package: p}
	for _, name := range p.Scope().Names() {
		if object := p.Scope().Lookup(name); object.Exported() {
			l.object(object)
		}
	}
	return l.features
}

func (l *lister) add(format string, args ...any) {
	l.features = append(l.features, fmt.Sprintf("pkg %s, ", strings.TrimPrefix(l.Path(), module))+fmt.Sprintf(format, args...))
}

func (l *lister) qualifier(p *types.Package) string {
	if p == l.Package {
		return ""
	}
	return strings.TrimPrefix(p.Path(), module)
}

func (l *lister) text(t types.Type) string {
	if s, isFunction := t.(*types.Signature); isFunction {
		return "func" + l.signature(s)
	}
	return types.TypeString(t, l.qualifier)
}

func (l *lister) signature(s *types.Signature) string {
	list := func(tuple *types.Tuple) (texts []string) {
		for v := range tuple.Variables() {
			texts = append(texts, l.text(v.Type()))
		}
		return texts
	}
	parameters, results := list(s.Params()), strings.Join(list(s.Results()), ", ")
	if last := len(parameters) - 1; s.Variadic() {
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	if s.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace(fmt.Sprintf("%s(%s) %s", l.typeParameters(s.TypeParams()), strings.Join(parameters, ", "), results))
}

func (l *lister) typeParameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var texts []string
	for p := range list.TypeParams() {
		texts = append(texts, p.Obj().Name()+" "+l.text(p.Constraint()))
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

func (l *lister) object(object types.Object) {
	switch o := object.(type) {
	case *types.Const:
		l.add("const %s %s = %s", o.Name(), l.text(o.Type()), o.Val().ExactString())
	case *types.Var:
		l.add("var %s %s", o.Name(), l.text(o.Type()))
	case *types.Func:
		l.add("func %s%s", o.Name(), l.signature(o.Signature()))
	case *types.TypeName:
		l.definition(o)
		l.methods(o)
	}
}

// unexportedPointer matches the parameter of a functional option, whose name is free to change.
var unexportedPointer = regexp.MustCompile(`\(\*[a-z]\w*\)`)

func (l *lister) definition(o *types.TypeName) {
	name := o.Name()
	if named, ok := o.Type().(*types.Named); ok {
		name += l.typeParameters(named.TypeParams())
	}
	if types.Comparable(o.Type()) && !types.IsInterface(o.Type()) {
		l.add("type %s is comparable", name)
	}
	switch t := o.Type().Underlying().(type) {
	case *types.Struct:
		l.add("type %s struct", name)
		for field := range t.Fields() {
			if field.Exported() {
				l.add("type %s struct, %s %s", name, field.Name(), l.text(field.Type()))
			}
		}
	case *types.Interface:
		l.add("type %s interface {%s}", name, l.demands(t))
	default:
		l.add("type %s %s", name, unexportedPointer.ReplaceAllString(l.text(t), "(unexported)"))
	}
}

// demands lists all of an interface, so that a new method, which breaks its implementers, changes a line.
func (l *lister) demands(t *types.Interface) string {
	var demands []string
	for embedded := range t.EmbeddedTypes() {
		if _, isUnion := embedded.(*types.Union); isUnion {
			demands = append(demands, l.text(embedded))
		}
	}
	for method := range t.Methods() {
		if !method.Exported() {
			return "unexported methods"
		}
		demands = append(demands, method.Name())
	}
	return strings.Join(demands, ", ")
}

func (l *lister) methods(o *types.TypeName) {
	listed := map[string]bool{}
	for _, receiver := range []types.Type{o.Type(), types.NewPointer(o.Type())} {
		for selection := range types.NewMethodSet(receiver).Methods() {
			if method := selection.Obj().(*types.Func); method.Exported() && !listed[method.Name()] {
				listed[method.Name()] = true
				l.add("method (%s) %s%s", l.text(receiver), method.Name(), l.signature(method.Signature()))
			}
		}
	}
}
