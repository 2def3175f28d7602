package executor_test

import (
	"testing"

	"github.com/trident-compiler/trident/internal/checks/corpus"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/executor"
)

func TestSlicingABatchChangesNoBit(t *testing.T) {
	cases, sliced := corpus.Architectures(), 0
	for seed := range uint64(300) {
		cases = append(cases, corpus.Random(seed))
	}
	for _, c := range cases {
		e := executor.OnOneThread(t, kit.Must(c.Trace())(t))
		inputs := kit.Must(c.Sample(1, func(d corpus.Dim) int { return max(d.Min, min(d.Max, 7)) }))(t)
		whole := executor.OutputsOf(t, e, inputs...)
		for rows := int64(1); rows <= 3 && e.SliceBy(rows); rows += 2 {
			before := e.Bindings()
			if kit.Same(t, executor.OutputsOf(t, e, inputs...), whole...); t.Failed() {
				t.Fatalf("%s differs in slices of %d rows", c.Name, rows)
			}
			sliced += min(e.Bindings()-before, 1)
		}
	}
	if t.Log(sliced, "calls were sliced"); sliced < 30 {
		t.Error("too few to show anything")
	}
}
