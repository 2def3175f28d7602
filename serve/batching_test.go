package serve_test

import (
	"context"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/trident-compiler/trident/aot"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/serve"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func TestRequestsOfOneShapeAreJoinedUpToTheEnginesMax(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		r := newRig(t, serve.Config{MaxDelay: never}, lookup(t, on))
		var waits []func()
		for id := range int64(maxRows) {
			waits = append(waits, r.answered(question{[]int64{id, id + 100, id + 200}, 1, id%2 == 0}), r.answered(ask(2, id+300, id+400)))
		}
		for _, wait := range waits {
			wait()
		}
		if runs := r.engine.Stats().Runs; runs != 3 {
			t.Errorf("%d rows took %d calls", 3*maxRows, runs)
		}
	})
}

func TestABatchThatIsNotFullRunsAfterTheDelay(t *testing.T) {
	newRig(t, serve.Config{MaxDelay: time.Millisecond}, lookup(t, cpu)).answered(ask(1, 5))()
}

func TestABadRequestFailsAlone(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		r := newRig(t, serve.Config{MaxDelay: never}, lookup(t, on))
		bad := r.start(t.Context(), ask(1, 7777777))
		var waits []func()
		for id := range int64(maxRows - 1) {
			waits = append(waits, r.answered(ask(1, id)))
		}
		r.expect(bad(), http.StatusBadRequest, "7777777")
		for _, wait := range waits {
			wait()
		}
	})
}

func TestAFullQueueRefusesUntilARequestIsCancelled(t *testing.T) {
	r := newRig(t, serve.Config{MaxDelay: never, MaxQueue: 2}, lookup(t, cpu))
	ctx, cancel := context.WithCancel(t.Context())
	cancelled, first := r.start(ctx, ask(1, 1)), r.answered(ask(4, 1, 2, 3, 4))
	r.awaitQueued(2)
	r.expect(r.start(t.Context(), ask(1, 3))(), http.StatusTooManyRequests, "limit of 2")
	cancel()
	cancelled()
	r.answered(ask(4, 5, 6, 7, 8))()
	first()
}

func TestARequestThatWaitsTooLongGets503(t *testing.T) {
	r := newRig(t, serve.Config{MaxDelay: never, Timeout: time.Millisecond}, lookup(t, cpu))
	r.expect(r.start(t.Context(), ask(1, 3))(), http.StatusServiceUnavailable, "within the limit")
}

// listen serves on loopback. stop drains the server.
func (r *rig) listen() (base string, stop func()) {
	listener := kit.Must(net.Listen("tcp", "127.0.0.1:0"))(r)
	ctx, cancel := context.WithCancel(r.Context())
	served := make(chan error)
	go func() { served <- r.Serve(ctx, listener) }()
	return "http://" + listener.Addr().String(), func() {
		cancel()
		kit.OK(r, <-served)
	}
}

func TestStoppingAnswersWhatIsQueued(t *testing.T) {
	r := newRig(t, serve.Config{MaxDelay: never}, lookup(t, cpu))
	base, stop := r.listen()
	q, answered := ask(1, 9), make(chan error, 1)
	go func() {
		response, err := http.DefaultClient.Do(q.request(t.Context(), base))
		if err == nil {
			err = q.check(response)
		}
		answered <- err
	}()
	r.awaitQueued(1)
	stop()
	kit.OK(t, <-answered)
	r.expect(r.get("/v2/health/ready"), http.StatusServiceUnavailable, `"ready":false`)
	r.expect(r.start(t.Context(), q)(), http.StatusServiceUnavailable, "shutting down")
}

func batches(t *testing.T, m serve.Model) (bool, string) {
	m.Name = "m"
	server := kit.Must(serve.New(serve.Config{}, m))(t)
	rows, whyNot := server.Batching("m")
	kit.OK(t, server.Close())
	return rows > 1, whyNot
}

func TestTheUsualArchitecturesAreKnownToHaveIndependentRows(t *testing.T) {
	for _, c := range corpus.Architectures() {
		in := c.Inputs[0]
		e := compile(t, cpu, c.Model, aot.Input{DType: in.DType, Min: in.Shape(func(d corpus.Dim) int { return d.Min }), Max: in.Shape(func(d corpus.Dim) int { return d.Max })})
		if batched, whyNot := batches(t, serve.Model{Engine: e}); !batched {
			t.Errorf("%s: %s", c.Name, whyNot)
		}
	}
}

func TestRowsThatMixAreJoinedOnlyIfDeclared(t *testing.T) {
	positions := func(x f.Value) f.Value { return f.Range(0, x.Size(0), 1).Cast(tensor.Float32).Unsqueeze(1) }
	for name, model := range map[string]func(x f.Value) f.Value{
		"mean":       func(x f.Value) f.Value { return x.Sub(x.Mean(0)) },
		"softmax":    func(x f.Value) f.Value { return x.Softmax(0) },
		"running":    func(x f.Value) f.Value { return x.CumSum(0) },
		"flip":       func(x f.Value) f.Value { return x.Flip(0) },
		"shift":      func(x f.Value) f.Value { return x.Pad(0, 1, -1, 0) },
		"first row":  func(x f.Value) f.Value { return x.Add(x.Index(0, 0)) },
		"size":       func(x f.Value) f.Value { return x.Mul(x.Size(0)) },
		"position":   func(x f.Value) f.Value { return x.Add(positions(x)) },
		"weight row": func(x f.Value) f.Value { return x.Add(demo.Weight(1, maxRows, 4).Narrow(0, 0, x.Size(0))) },
		"attention":  func(x f.Value) f.Value { return f.Attention(x, x, x, f.AttentionOptions{}) },
		"gram":       func(x f.Value) f.Value { return x.MatMul(x.Transpose(0, 1).MatMul(x)) },
		"scramble":   func(x f.Value) f.Value { return x.Transpose(0, 1).Reshape(-1, 4) },
		"refold":     func(x f.Value) f.Value { return x.Reshape(4, -1).Transpose(0, 1) },
		"two orders": func(x f.Value) f.Value { return x.Reshape(-1).Add(x.Transpose(0, 1).Reshape(-1)).Reshape(-1, 4) },
		"gather":     func(x f.Value) f.Value { return x.TakeAlong(0, x.Cast(tensor.Int64)) },
		"branch": func(x f.Value) f.Value {
			return f.If(x.Sum(0, 1).Less(0), func() []f.Value { return []f.Value{x} }, func() []f.Value { return []f.Value{x.Neg()} })[0]
		},
	} {
		e := compile(t, cpu, model, aot.Input{Min: []int{1, 4}, Max: []int{maxRows, 4}})
		if batched, _ := batches(t, serve.Model{Engine: e}); batched {
			t.Errorf("%s is batched", name)
		}
		if batched, whyNot := batches(t, serve.Model{Engine: e, IndependentRows: true}); !batched {
			t.Errorf("%s is not batched when declared: %s", name, whyNot)
		}
	}
}

func TestWhereverRowsAreJoinedARowAloneGivesTheSame(t *testing.T) {
	joined := 0
	for seed := range uint64(600) {
		c := corpus.Random(seed)
		in := c.Inputs[0]
		e := compile(t, cpu, c.Model, aot.Input{Min: in.Shape(func(d corpus.Dim) int { return d.Min }), Max: in.Shape(func(d corpus.Dim) int { return d.Max })})
		if batched, _ := batches(t, serve.Model{Engine: e}); !batched {
			continue
		}
		joined++
		x := kit.Must(c.Sample(seed, func(corpus.Dim) int { return 3 }))(t)[0]
		lastRow := kit.Must(tensor.FromBytes(x.DType(), x.Bytes()[len(x.Bytes())/3*2:], append([]int{1}, x.Shape()[1:]...)...))(t)
		alone := kit.Must(e.Run(t.Context(), lastRow))(t)
		for i, y := range kit.Must(e.Run(t.Context(), x))(t) {
			got, want := kit.Must(tensor.Data[float32](y))(t)[y.Len()/3*2:], kit.Must(tensor.Data[float32](alone[i]))(t)
			if !cmp.Equal(got, want, cmpopts.EquateApprox(1e-5, 1e-5)) {
				t.Errorf("%s: output %d depends on the other rows", c.Name, i)
			}
		}
	}
	if t.Log(joined, "graphs are batched"); joined < 50 {
		t.Error("too few to show anything")
	}
}
