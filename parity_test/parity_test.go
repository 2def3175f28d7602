package parity

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/parity_test/internal/harness"
	"github.com/trident-compiler/trident/target"
)

var everyPrecision = []string{
	"cpu", "cuda", "cuda -precision=tf32", "cuda -precision=fp16", "cuda -precision=bf16",
	"cuda -tactic=mma", "cuda -tactic=mma -precision=tf32", "cuda -tactic=mma -precision=fp16",
	"cuda -tactic=cublaslt", "cuda -tactic=cublaslt -precision=fp16",
}

// ownKernels leaves out the library, which only matmuls use.
var ownKernels = slices.DeleteFunc(slices.Clone(everyPrecision), func(text string) bool { return strings.Contains(text, "cublaslt") })

func checkAll(t *testing.T, cases []corpus.Case, targets ...string) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		t.Parallel()
		for _, c := range cases {
			t.Run(c.Name, func(t *testing.T) {
				t.Parallel()
				harness.CheckParity(t, c, on)
			})
		}
	}, targets...)
}

func TestArchitecturesGiveTheSameRightBits(t *testing.T) {
	checkAll(t, corpus.Architectures(), everyPrecision...)
}

func TestProductsGiveTheSameRightBits(t *testing.T) {
	checkAll(t, corpus.Products(), everyPrecision...)
}

func TestWindowsGiveTheSameRightBits(t *testing.T) { checkAll(t, corpus.Windows(), ownKernels...) }

func TestSequencesGiveTheSameRightBits(t *testing.T) { checkAll(t, corpus.Sequences(), ownKernels...) }

func TestExpertsGiveTheSameRightBits(t *testing.T) { checkAll(t, corpus.Experts(), ownKernels...) }

func TestPaddedBatchesGiveTheSameRightBits(t *testing.T) { checkAll(t, corpus.Padded(), ownKernels...) }

func TestSeparateSymbolsGiveTheSameRightBits(t *testing.T) {
	checkAll(t, corpus.Separate(), "cpu", "cuda", "cuda -precision=tf32", "cuda -precision=fp16")
}

func TestFoldedNormsGiveTheSameRightBits(t *testing.T) {
	checkAll(t, corpus.Folded(), "cuda -precision=tf32", "cuda -precision=fp16", "cuda -precision=bf16")
}

func TestTF32RoundsNoInputThatOnlyNormsRead(t *testing.T) {
	checkAll(t, corpus.FarFromZero(), "cuda -precision=tf32")
}

func TestTF32KeepsTheRangeOfFloat32(t *testing.T) {
	checkAll(t, corpus.BeyondFloat16(), "cuda -precision=tf32")
}

func TestKernelsGiveTheSameRightBits(t *testing.T) {
	checkAll(t, slices.Concat(corpus.Kernels(), corpus.Orders()))
}

func TestTuningKeepsTheBits(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		t.Parallel()
		tuned := on
		tuned.Tune = true
		for _, c := range slices.Concat(corpus.Architectures()[2:], corpus.Products()[1:2], corpus.Padded()[:1]) {
			inputs := kit.Must(c.Sample(1, harness.Most))(t)
			harness.SameBits(t, c.Name, kit.Must(harness.SavedAndLoaded(t, harness.ViaAOT(t, c, tuned)).Run(t.Context(), inputs...))(t),
				kit.Must(harness.ViaAOT(t, c, on).Run(t.Context(), inputs...))(t))
		}
	}, "cuda", "cuda -precision=fp16")
}

func TestEveryBatchInRangeIsServedByOneCompile(t *testing.T) {
	c := corpus.Architectures()[0]
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		eager, exported, lazy := harness.ViaAOT(t, c, on), harness.ViaExport(t, c, on), harness.Closing(t, jit.Compile(c.Model, jit.WithTarget(on)))
		before := engine.Compilations()
		for batch := 1; batch <= 32; batch++ {
			inputs := kit.Must(c.Sample(uint64(batch), func(corpus.Dim) int { return batch }))(t)
			outputs := kit.Must(eager.Run(t.Context(), inputs...))(t)
			harness.MatchesReference(t, "aot", outputs, kit.Must(harness.Evaluate(c, inputs))(t), harness.Tolerance(on))
			harness.SameBits(t, "export", kit.Must(exported.Run(t.Context(), inputs...))(t), outputs)
			if batch > 2 || harness.Marked(t, c, inputs) { // only the first tensor is marked
				harness.SameBits(t, "jit", kit.Must(lazy.Run(t.Context(), inputs...))(t), outputs)
			}
		}
		if len(lazy.Compilations()) != 1 || engine.Compilations() != before+1 {
			t.Errorf("jit compiled %d times, and the process %d times", len(lazy.Compilations()), engine.Compilations()-before)
		}
	})
}

var graphs = flag.Int("graphs", 300, "how many random graphs to test")

func TestRandomBlocksGiveTheSameRightBits(t *testing.T) {
	var cases []corpus.Case
	for seed := range uint64(*graphs / 25) {
		cases = append(cases, corpus.RandomBlocks(seed))
	}
	checkAll(t, cases, "cpu", "cuda -precision=fp16")
}

func TestRandomGraphsMatchTheReference(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		for seed := range uint64(*graphs) {
			c := corpus.Random(seed)
			t.Run(c.Name, func(t *testing.T) {
				t.Parallel()
				if on.Device == target.CPU || seed%8 == 0 {
					harness.CheckParity(t, c, on)
					return
				}
				e := harness.ViaAOT(t, c, on) // a GPU build is slow, so most graphs get only one
				for _, point := range harness.Points {
					inputs := kit.Must(c.Sample(7, point.Size))(t)
					harness.MatchesReference(t, "at "+point.Name, kit.Must(e.Run(t.Context(), inputs...))(t), kit.Must(harness.Evaluate(c, inputs))(t), harness.Tolerance(on))
				}
			})
		}
	})
}

// The reference would take minutes over a product that is large enough for its tiles to go in bands.
func TestALargeProductFollowsTheCPU(t *testing.T) {
	c := corpus.Case{Model: demo.Linear(1, 1088, 6000), Inputs: corpus.X(corpus.Dim{Name: "rows", Min: 1, Max: 3300}, 1088)}
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		inputs := kit.Must(c.Sample(1, harness.Most))(t)
		want := kit.Must(harness.ViaAOT(t, c, target.Target{Device: target.CPU}).Run(t.Context(), inputs...))(t)
		harness.MatchesReference(t, "aot", kit.Must(harness.ViaAOT(t, c, on).Run(t.Context(), inputs...))(t), want, harness.Tolerance(on))
	}, "cuda", "cuda -precision=fp16", "cuda -tactic=mma -precision=fp16")
}
