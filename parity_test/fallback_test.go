package parity

import (
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/export"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/parity_test/internal/harness"
	"github.com/trident-compiler/trident/target"
)

func kernelCase(t *testing.T, name string) corpus.Case {
	cases := corpus.Kernels()
	i := slices.IndexFunc(cases, func(c corpus.Case) bool { return c.Name == name })
	if i < 0 {
		t.Fatalf("the corpus has no case %q", name)
	}
	return cases[i]
}

func TestDynamicShapesCrossTheCutsBetweenDevices(t *testing.T) {
	cases := append(corpus.Architectures()[3:], kernelCase(t, "sizes from data"), kernelCase(t, "loop and branch"))
	checkAll(t, cases, "cuda, cpu -force_fallback=Norm,Reduce,Tanh,Exp -min_block_size=3")
}

func TestFallbackIsReportedOrRefused(t *testing.T) {
	p := kit.Must(kernelCase(t, "sizes from data").Export())(t)
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		on.RequireFullCompilation = true
		harness.Closing(t, kit.Must(export.Compile(p, export.WithTarget(on)))(t))
		on.RequireFullCompilation, on.ForceFallback = false, "ArgSort"
		report := kit.Must(harness.Closing(t, kit.Must(export.Compile(p, export.WithTarget(on)))(t)).Report())(t)
		if f := report.Fallbacks; len(f) != 1 || f[0].Op != "ArgSort" || f[0].Reason == "" {
			t.Errorf("the fallbacks are %v", f)
		}
		on.RequireFullCompilation = true
		if _, err := export.Compile(p, export.WithTarget(on)); err == nil || !strings.Contains(err.Error(), "ArgSort") {
			t.Errorf("got %v", err)
		}
	}, "cuda")
}
