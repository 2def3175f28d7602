package sym

import (
	"math"
	"math/rand/v2"
	"testing"
)

var (
	batch = Var(Symbol{ID: 0, Name: "batch", Min: 1, Max: 32})
	seq   = Var(Symbol{ID: 1, Name: "seq", Min: 0, Max: 24})
	width = Var(Symbol{ID: 2, Name: "width", Min: 3, Max: Unbounded})
)

func byName(name string) (Expr, bool) {
	e, ok := map[string]Expr{"batch": batch, "seq": seq, "width": width}[name]
	return e, ok
}

func TestSimplifiesToCanonicalForm(t *testing.T) {
	for text, want := range map[string]string{
		"batch*197*2304 / (batch*197*36)":               "64",
		"(seq+1)*batch*6 / ((seq+1)*4)":                 "(3*batch)/2",
		"(batch*seq + batch) / (seq+1)":                 "batch",
		"((width-1)/2 + 1 - 1)/2 + 1":                   "(width + 3)/4",
		"24*batch % 24":                                 "0",
		"min(seq, 32)":                                  "seq",
		"min(width, width/2)":                           "width/2",
		"max(width - min(width, 40), 0) + 0":            "width - min(width, 40)",
		"max(max(batch, seq), batch) - max(seq, batch)": "0",
	} {
		got, err := Parse(text, byName)
		expected, _ := Parse(want, byName)
		if err != nil || got != expected {
			t.Errorf("%s = %v (%v), want %s", text, got, err, want)
		}
	}
}

func TestClampsToTheEndsOfInt64(t *testing.T) {
	if got := width.Min(Int(int64(math.MaxInt64))).Max(Int(int64(math.MinInt64))); got != width {
		t.Errorf("got %v", got)
	}
}

// randomExpr returns an expression and its plain value; ok is false after a division by zero.
func randomExpr(r *rand.Rand, values []int64, depth int) (e Expr, value int64, ok bool) {
	if depth == 0 || r.IntN(6) == 0 {
		if i := r.IntN(5); i < 3 {
			return []Expr{batch, seq, width}[i], values[i], true
		}
		n := r.Int64N(17) - 4
		return Int(n), n, true
	}
	a, x, okA := randomExpr(r, values, depth-1)
	b, y, okB := randomExpr(r, values, depth-1)
	ok = okA && okB
	truth := map[bool]int64{true: 1}
	quotient := int64(math.Floor(float64(x) / float64(y)))
	switch r.IntN(9) {
	case 0:
		return a.Add(b), x + y, ok
	case 1:
		return a.Sub(b), x - y, ok
	case 2:
		return a.Mul(b), x * y, ok && abs(x*y) < 1<<24
	case 3:
		return a.Div(b), quotient, ok && y != 0
	case 4:
		return a.Mod(b), x - y*quotient, ok && y != 0
	case 5:
		return a.Min(b), min(x, y), ok
	case 6:
		return a.Max(b), max(x, y), ok
	case 7:
		return a.Less(b), truth[x < y], ok
	}
	return a.Equals(b), truth[x == y], ok
}

func TestAgreesWithPlainIntegers(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		values := []int64{1 + r.Int64N(32), r.Int64N(25), 3 + r.Int64N(60)}
		e, want, ok := randomExpr(r, values, 1+r.IntN(4))
		if !ok {
			continue
		}
		if got := e.Eval(values); got != want {
			t.Fatalf("%v at %v = %d, want %d", e, values, got, want)
		}
		if lo, hi := e.Bounds(); want < lo || want > hi {
			t.Fatalf("%v at %v = %d, outside its bounds %d..%d", e, values, want, lo, hi)
		}
		if back, err := Parse(e.String(), byName); err != nil || back.Eval(values) != want {
			t.Fatalf("%v reads back as %v (%v)", e, back, err)
		}
	}
}
