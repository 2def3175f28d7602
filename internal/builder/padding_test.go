package builder_test

import (
	"slices"
	"testing"

	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/target"
)

// The results are right either way, so only this shows a pass that hides the tokens from a later one.
func TestNoTargetMultipliesPadding(t *testing.T) {
	for _, c := range corpus.Padded() {
		p := kit.Must(c.Trace())(t)
		length := p.Graph.Inputs[0].Shape[1]
		for _, on := range []string{"cpu", "cpu -weights=int4", "cuda", "cuda -precision=tf32", "cuda -precision=fp16", "cuda -precision=bf16 -weights=int8"} {
			lowered, _, err := builder.Lower(t.Context(), p, kit.Must(target.Parse(on))(t), nil, nil)
			kit.OK(t, err)
			for _, step := range lowered.Segments[len(lowered.Segments)-1].Steps {
				if step.Op.Class() == ir.Coarse && slices.Contains(sym.Symbols(step.Shape...), sym.Symbols(length)[0]) {
					t.Errorf("%s, for %s: a %v gives %v", c.Name, on, step.Op, step.Result())
				}
			}
		}
	}
}
