package capture

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
)

// While tracing, a size that depends on data has a name that is unique in the process. Users see
// u0, u1 and so on instead, which are the same in every trace of a model.
var provisionalName = regexp.MustCompile(regexp.QuoteMeta(trace.FreshPrefix) + `\d+`)

type freshNames map[string]string

func (names freshNames) of(provisional string) string {
	if names[provisional] == "" {
		names[provisional] = fmt.Sprintf("u%d", len(names))
	}
	return names[provisional]
}

func (names freshNames) in(text string) string {
	return provisionalName.ReplaceAllStringFunc(text, names.of)
}

// nameFreshSizes, when deferred, does the renaming in the error of a trace that was not finished.
func nameFreshSizes(err *error) {
	if e, ok := errors.AsType[*diag.ModelError](*err); ok && provisionalName.MatchString(e.Problem) {
		names := freshNames{}
		e.Problem, e.Fix = names.in(e.Problem), names.in(e.Fix)
		if len(names) == 1 {
			e.Problem += " (u0 is a size that depends on data)"
		} else {
			e.Problem += fmt.Sprintf(" (u0 to u%d are sizes that depend on data)", len(names)-1)
		}
	}
}

// numberFreshSymbols gives the symbols that nodes define the IDs after the inputs', in graph order.
func numberFreshSymbols(p *program.Program) {
	renumbered, names := map[int]sym.Expr{}, freshNames{}
	p.Graph.Each(func(n *ir.Node) {
		for _, s := range n.Defines {
			fresh := sym.Symbol{ID: len(p.Symbols), Name: names.of(s.Name), Min: s.Min, Max: s.Max}
			p.Symbols, renumbered[s.ID] = append(p.Symbols, fresh), sym.Var(fresh)
		}
	})
	if len(renumbered) == 0 {
		return
	}
	p.Graph = p.Graph.Substitute(func(s sym.Symbol) sym.Expr {
		if s.ID < trace.FirstFreshID {
			return sym.Var(s)
		}
		return renumbered[s.ID]
	}).Deep(func(g *ir.Graph) *ir.Graph {
		for i, c := range g.Checks { // Substitute has copied them
			g.Checks[i].Reason = names.in(c.Reason)
		}
		return g
	})
}
