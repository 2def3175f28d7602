package pt2

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
)

// decomposable lists the operators that run_decompositions() rewrites in ones that Trident has.
// testdata/decomposable.py finds them.
//
//go:embed decomposable.txt
var decomposable string

func unsupported(targets []string) error {
	helped := strings.Fields(decomposable)
	rest := slices.DeleteFunc(slices.Clone(targets), func(target string) bool { return slices.Contains(helped, operatorName("torch.ops."+target)) })
	const otherwise = "write the model without %s, or register them with package frontend/custom; docs/pytorch.md lists those that are supported"
	e := &diag.UnsupportedError{Operators: targets, Fix: "save program.run_decompositions(), which rewrites these in simpler ones"}
	if len(rest) == len(targets) {
		e.Fix = fmt.Sprintf(otherwise, "these")
	} else if len(rest) > 0 {
		e.Fix = fmt.Sprintf(otherwise+". Saving program.run_decompositions() rewrites the others", strings.Join(rest, ", "))
	}
	return e
}
