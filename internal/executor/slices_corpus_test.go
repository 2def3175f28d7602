package executor_test

import (
	"testing"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/corpus"
	"github.com/trident-compiler/trident/internal/executor"
	kit "github.com/trident-compiler/trident/internal/testkit"
	"github.com/trident-compiler/trident/target"
)

func TestSlicingABatchChangesNoBit(t *testing.T) {
	cases, sliced := corpus.Architectures(), 0
	for seed := range uint64(300) {
		cases = append(cases, corpus.Random(seed))
	}
	for _, c := range cases {
		core := kit.Open(executor.Build(t.Context(), kit.Must(c.Trace())(t), target.Target{Device: target.CPU}, executor.Options{}))(t)
		e, inputs := (*engine.Engine)(core), kit.Must(c.Sample(1, func(d corpus.Dim) int { return max(d.Min, min(d.Max, 7)) }))(t)
		whole := kit.Must(e.Run(t.Context(), inputs...))(t)
		for rows := int64(1); rows <= 3 && core.SliceBy(rows); rows += 2 {
			before := e.Stats().Bindings
			if kit.Same(t, kit.Must(e.Run(t.Context(), inputs...))(t), whole...); t.Failed() {
				t.Fatalf("%s differs in slices of %d rows", c.Name, rows)
			}
			sliced += min(e.Stats().Bindings-before, 1)
		}
	}
	if t.Log(sliced, "calls were sliced"); sliced < 30 {
		t.Error("too few to show anything")
	}
}
