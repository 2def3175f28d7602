package engine_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// writes holds ways to put part of y, which has x's shape, into x. All have three axes of 4, or more along axis 1.
var writes = []func(x, y, at f.Value) f.Value{
	func(x, y, at f.Value) f.Value { return x.PutAt(f.MergeAdd, y.Narrow(0, 1, 2), at) },
	func(x, y, at f.Value) f.Value {
		return x.MoveAxis(1, 0).PutAt(f.MergeReplace, y.Narrow(1, 0, 2).MoveAxis(1, 0), at).MoveAxis(0, 1)
	},
	func(x, y, at f.Value) f.Value {
		return x.Permute(1, 0, 2).PutAt(f.MergeReplace, y.Index(1, 0).Narrow(0, 0, 2), at, at.Neg()).Permute(1, 0, 2)
	},
	func(x, y, at f.Value) f.Value {
		return x.Permute(2, 0, 1).Flatten(0, -1).PutAt(f.MergeMax, y.Index(0, 0).Index(0, 0).Narrow(0, 0, 2), at.Mul(7)).Reshape(4, 4, -1).Permute(1, 2, 0)
	},
	func(x, y, _ f.Value) f.Value { return splice(x, y.Narrow(1, 0, 1), 1, 2) },
	func(x, y, _ f.Value) f.Value { // x[1:3, 3:4] = y
		return splice(x, splice(x.Narrow(0, 1, 2), y.Narrow(0, 0, 2).Narrow(1, 0, 1), 1, 3), 0, 1)
	},
	func(x, y, _ f.Value) f.Value { // x[:2, :1] = y
		return splice(x, splice(x.Narrow(0, 0, 2), y.Narrow(0, 0, 2).Narrow(1, 0, 1), 1, 0), 0, 0)
	},
	func(x, y, at f.Value) f.Value { // x[2][at] = y
		return splice(x, x.Index(0, 2).PutAt(f.MergeReplace, y.Index(0, 0).Narrow(0, 0, 2), at).Unsqueeze(0), 0, 2)
	},
	func(x, y, at f.Value) f.Value { // x[:, :, 0:1] = a changed x[:, :, 1:2], which has not been written where it belongs
		return splice(x, x.Narrow(2, 1, 1).PutAt(f.MergeAdd, y.Narrow(0, 0, 2).Narrow(2, 0, 1), at), 2, 0)
	},
}

// splice is x with part in place of a run along an axis, as PyTorch's assignment to a slice gives it.
func splice(x, part f.Value, axis, start int) f.Value {
	end := part.Size(axis).Add(start)
	return f.Cat(axis, x.Narrow(axis, 0, start), part, x.Narrow(axis, end, x.Size(axis).Sub(end)))
}

// tangle returns a result and the next values of a and b, made by random reads and writes of old and new values.
func tangle(seed uint64, a, b, x, at f.Value) []f.Value {
	random, values := rand.New(rand.NewPCG(seed, 0)), []f.Value{a, b, x}
	pick := func() f.Value { return values[random.IntN(len(values))] }
	for range 2 + random.IntN(5) {
		p, q := pick(), pick()
		loop := func() f.Value {
			final, _ := f.Loop(at.Index(0, 0).Measure(0, 1), f.Value{}, []f.Value{p}, func(_ f.Value, carried []f.Value) f.Step { return f.Step{State: []f.Value{carried[0].Add(q)}} })
			return final[0]
		}
		write := func() f.Value { return writes[random.IntN(len(writes))](p, q, at) }
		ops := []func() f.Value{write, write, write, write, loop,
			func() f.Value { return p.Sub(q) }, func() f.Value { return p.Transpose(0, 2) }, func() f.Value { return p.MatMul(q).Tanh() }}
		values = append(values, ops[random.IntN(len(ops))]())
	}
	return []f.Value{pick().Add(pick()), pick(), values[len(values)-1]}
}

func TestUpdatesInPlaceGiveWhatCopiesGive(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		cube, pair := aot.Input{Shape: []int{4, 4, 4}}, aot.Input{Shape: []int{2}, DType: tensor.Int64}
		for seed := range uint64(repeats(on, 300)) {
			random := func(i uint64) *tensor.Tensor { return kit.Must(tensor.Random(i, tensor.Float32, 4, 4, 4))(t) }
			a, b, changed, x := random(1), random(2), random(2), random(3)
			state := f.State("a", a)
			session := kit.Open(build(t, on, func(b, x, at f.Value) f.Value {
				all := tangle(seed, state, b, x, at)
				return all[0].After(state.Becomes(all[1]), b.Becomes(all[2]))
			}, cube, cube, pair).NewSession())(t)
			copying := build(t, on, func(a, b, x, at f.Value) (_, _, _ f.Value) {
				all := tangle(seed, a, b, x, at)
				return all[0], all[1], all[2]
			}, cube, cube, cube, pair)
			for _, at := range []*tensor.Tensor{kit.Vector[int64](t, 0, 3), kit.Vector[int64](t, 2, 2)} {
				want := run(t, copying, a, b, x, at)
				kit.Same(t, append(run(t, session, changed, x, at), kit.Must(session.Get("a"))(t), changed), want...)
				if a, b = want[1], want[2]; t.Failed() {
					t.Fatal("with the seed", seed)
				}
			}
		}
	})
}

func isLargeCopy(s engine.Step) bool {
	return s.Kind == "Map" && regexp.MustCompile(`\d{4}`).MatchString(s.Result)
}

func TestAWriteToACacheDoesNotCopyIt(t *testing.T) {
	const capacity = 1 << 12
	for i, write := range writes[1 : len(writes)-1] { // the first and the last cover much of the cache
		cache := f.State("cache", kit.Must(tensor.New(tensor.Float32, 4, capacity, 4))(t))
		e := build(t, cpu, func(y, at f.Value) f.Value {
			return cache.Becomes(write(cache, y.Expand(cache.Shape()), at)).Sum(1)
		}, aot.Input{Shape: []int{4, 1, 4}}, aot.Input{Shape: []int{2}, DType: tensor.Int64})
		report := kit.Must(e.Report())(t)
		if report.ArenaBytes > capacity || slices.ContainsFunc(report.Steps, isLargeCopy) {
			t.Errorf("write %d needs an arena of %d bytes, for %v", i, report.ArenaBytes, report.Steps)
		}
	}
}
