package sym_test

import (
	"math"
	"testing"

	"github.com/trident-compiler/trident/internal/sym"
)

func TestRealsRoundAsFloatsDoWithinTheirBoundsAndThroughText(t *testing.T) {
	n := sym.Var(sym.Symbol{Name: "n", Min: 1, Max: 500})
	x := n.Real()
	for e, want := range map[sym.Expr]func(float64) float64{
		x.Mul(sym.RealOf(0.7)).Floor():                                    func(n float64) float64 { return n * 0.7 },
		x.Mul(sym.RealOf(float64(float32(0.7)))).Single().Floor():         func(n float64) float64 { return float64(float32(n) * float32(0.7)) },
		sym.RealOf(800).Div(x).Single().Mul(x).Single().Floor():           func(n float64) float64 { return float64(800 / float32(n) * float32(n)) },
		x.Sqrt().Neg().Add(sym.RealOf(3)).Max(sym.Real{}).Round().Floor(): func(n float64) float64 { return math.RoundToEven(max(3-math.Sqrt(n), 0)) },
	} {
		if parsed, err := sym.Parse(e.String(), func(string) (sym.Expr, bool) { return n, true }); err != nil || parsed != e {
			t.Errorf("%v is read back as %v (error: %v)", e, parsed, err)
		}
		lo, hi := e.Bounds()
		for size := int64(1); size <= 500; size++ {
			if got := e.Eval([]int64{size}); got != int64(want(float64(size))) || got < lo || got > hi {
				t.Fatalf("%v in %d..%d is %d at %d, want the floor of %v", e, lo, hi, got, size, want(float64(size)))
			}
		}
	}
}
