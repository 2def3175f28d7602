package optimize

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// spiky has an outlier in the input of the layer "deaf, yet loud", whose weights ignore it.
func spiky(t *testing.T) f.Model {
	const width = 64
	spike, deaf := make([]float32, width), kit.Random(t, width, width)
	spike[0] = 1000
	clear(kit.Must(tensor.Data[float32](deaf))(t)[:width])
	first, offset, second := demo.Weight(1, width, width), f.Const(kit.Vector(t, spike...)), f.Weight("deaf, yet loud", deaf)
	return func(x f.Value) f.Value { return x.MatMul(first).Add(offset).MatMul(second) }
}

func spikyCalls(t *testing.T) []tensors {
	return []tensors{{kit.Random(t, 4, 64)}, {kit.Random(t, 16, 64)}}
}

// firstAdvisedPin reads the option that a reason gives, as a user who pastes it would.
func firstAdvisedPin(t *testing.T, reason string) string {
	t.Helper()
	found := regexp.MustCompile(`lose most are "deaf, yet loud" \(.*\nfix: .* (-pin=.*)`).FindStringSubmatch(reason)
	if found == nil {
		t.Fatalf("the reason is %q", reason)
	}
	pin, _, _ := strings.Cut(kit.Must(target.Parse("cuda "+found[1]))(t).Pin, ",")
	return pin
}

func TestTheAdvisedPinBringsInt8WithinTheTolerance(t *testing.T) {
	gputest.OnEach(t, checkAdvisedPin, "cpu -precision=int8", "cuda -precision=int8")
}

func checkAdvisedPin(t *testing.T, on target.Target) {
	r, name := newRig(t), string(on.Device)+"-int8"
	r.Wrap("m", spiky(t))
	c := Config{Target: on, Tolerance: 0.05}
	v := r.variant(name, spikyCalls(t), c)
	if v.Outcome != Rejected {
		t.Fatalf("got %+v", v)
	}
	c.Target.Pin, c.Strategy = firstAdvisedPin(t, v.Reason), Named(name)
	if v = r.variant(name, spikyCalls(t), c); v.Outcome != Selected || r.logged("calibrating") != 1 {
		t.Fatalf("got %+v, and the log %v", v, r.lines)
	}
	moved := newRigAt(t, filepath.Join(t.TempDir(), "moved"))
	kit.OK(t, os.Rename(r.config.Workspace, moved.config.Workspace))
	m, call := moved.Wrap("m", spiky(t)), Call{Inputs: spikyCalls(t)[1]}
	call.Want = kit.Must(m.Run(t.Context(), call.Inputs...))(t)
	kit.OK(t, moved.load(on.Device))
	call.Got = kit.Must(m.Run(t.Context(), call.Inputs...))(t)
	if difference := kit.Must(worstError([]Call{call}))(t); difference == 0 || difference > 0.05 || len(moved.lines) > 0 {
		t.Errorf("the error is %v, and the log is %v", difference, moved.lines)
	}
}

func TestCalibrationIsKeptAndNamesTheLayersToPin(t *testing.T) {
	r := newRig(t)
	m := r.Wrap("m", spiky(t))
	runWithInt8 := func(calls []tensors, pin string) (*job, *Variant) {
		j := kit.Must(newJob(m, r.config.with(Config{Target: target.Target{Device: target.CPU, Precision: target.INT8, Pin: pin}}), new(atomic.Pointer[string])))(t)
		v := &j.status.Variants[2]
		kit.OK(t, record(t.Context(), []*job{j}, r.callAll, []Sample[tensors]{{Data: calls[0]}, {Data: calls[1]}}))
		if kit.OK(t, j.run(t.Context())); v.Name != "cpu-int8" || v.Outcome == Skipped {
			t.Fatalf("got %+v", v)
		}
		return j, v
	}
	j, v := runWithInt8(spikyCalls(t), "")
	pin := firstAdvisedPin(t, j.adviceOnPins(v))
	j, v = runWithInt8(spikyCalls(t), pin)
	if advice := j.adviceOnPins(v); strings.Contains(advice, "deaf, yet") || !strings.Contains(advice, pin+",int8_test.go") || r.logged("calibrating") != 1 {
		t.Errorf("the advice is %q, and the log is %v", advice, r.lines)
	}
	runWithInt8([]tensors{spikyCalls(t)[1], {kit.Random(t, 5, 64)}}, "")
	if caches, _ := filepath.Glob(j.folder.path("*.calibration")); r.logged("calibrating") != 2 || len(caches) != 2 {
		t.Errorf("after other samples, the caches are %v, and the log is %v", caches, r.lines)
	}
}
