package executor_test

import (
	"slices"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/corpus"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/tensor"
)

// padded returns a case's inputs, with sequences that are all of one length and padded to the longest.
func padded(t *testing.T, c corpus.Case, batch int, length int64) []*tensor.Tensor {
	inputs := kit.Must(c.Sample(1, func(d corpus.Dim) int { return map[string]int{"batch": batch, "length": d.Max}[d.Name] }))(t)
	inputs[1] = kit.Must(tensor.Of(slices.Repeat([]int64{length}, batch), batch))(t)
	return inputs
}

func work(t *testing.T, e *executor.Runtime, inputs []*tensor.Tensor) (operations int64, steps int) {
	var profile executor.Profile
	kit.OK(t, e.Run(t.Context(), executor.Call{Profile: &profile}, make([]*tensor.Tensor, 1), inputs))
	for _, step := range profile.Steps {
		operations += step.Operations
	}
	return operations, len(profile.Steps)
}

func TestOnlyLargeCallsAreSurveyedAndThenDoLess(t *testing.T) {
	c := corpus.Padded()[0]
	e := executor.OnOneThread(t, kit.Must(c.Trace())(t))
	full, surveyed := work(t, e, padded(t, c, 64, 135))
	if half, _ := work(t, e, padded(t, c, 64, 67)); half > full*11/20 {
		t.Errorf("half of the tokens take %d operations, and all %d", half, full)
	}
	before := e.Bindings()
	if work(t, e, padded(t, c, 64, 66)); e.Bindings() != before {
		t.Error("a few tokens less needed a binding of their own")
	}
	if _, steps := work(t, e, padded(t, c, 2, 67)); steps >= surveyed {
		t.Errorf("a small call has %d steps, and a large one %d", steps, surveyed)
	}
	if summary := e.Summary(); summary.Partial || summary.Arena < 64*135*32*4 {
		t.Errorf("the summary's arena, of %d bytes, is not that of a full batch", summary.Arena)
	}
}

func TestLeavingOutPaddingChangesNoBitOnTheCPU(t *testing.T) {
	for _, c := range corpus.Padded()[:3] {
		e := executor.OnOneThread(t, kit.Must(c.Trace())(t))
		inputs := kit.Must(c.Sample(1, func(d corpus.Dim) int { return d.Max }))(t)
		packed := executor.OutputsOf(t, e, inputs...)
		if !e.SliceBy(3) { // too few to be surveyed
			t.Fatalf("%s cannot be sliced", c.Name)
		}
		kit.Same(t, executor.OutputsOf(t, e, inputs...), packed...)
	}
}
