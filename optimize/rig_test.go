package optimize

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

type tensors = []*tensor.Tensor

var onCPU = target.Target{Device: target.CPU}

// A rig is a pipeline with a workspace and a log of its own.
type rig struct {
	*testing.T
	Pipeline
	config Config
	// onLog, if not nil, sees each line of the log as it is written.
	onLog func(line string)

	logging sync.Mutex
	lines   []string
}

func newRig(t *testing.T) *rig { return newRigAt(t, t.TempDir()) }

func newRigAt(t *testing.T, workspace string) *rig {
	r := &rig{T: t}
	r.config = Config{Workspace: workspace, Target: onCPU, TimingWindow: time.Microsecond, Verbose: true, Logger: slog.New(slog.NewTextHandler(r, nil))}
	r.config.Precisions = []target.Precision{target.FP16} // int8 changes results, so its tests ask for it
	t.Cleanup(func() { kit.OK(t, r.Close()) })
	return r
}

// later returns an empty pipeline on the same workspace, as a later process would have.
func (r *rig) later() *rig { return newRigAt(r.T, r.config.Workspace) }

func (r *rig) Write(line []byte) (int, error) {
	r.logging.Lock()
	defer r.logging.Unlock()
	if r.lines = append(r.lines, string(line)); r.onLog != nil {
		r.onLog(string(line))
	}
	return len(line), nil
}

func (r *rig) logged(phrase string) int {
	return len(filter(r.lines, func(line string) bool { return strings.Contains(line, phrase) }))
}

// optimize gives the inputs of each call to every module.
func (r *rig) optimize(calls []tensors, config ...Config) (Status, error) {
	samples := make([]Sample[tensors], len(calls))
	for i, inputs := range calls {
		samples[i] = Sample[tensors]{Data: inputs}
	}
	return Optimize(r.Context(), &r.Pipeline, r.callAll, samples, r.config.with(config...))
}

func (r *rig) callAll(ctx context.Context, inputs tensors) error {
	for _, m := range r.wrapped() {
		if _, err := m.Run(ctx, inputs...); err != nil {
			return err
		}
	}
	return nil
}

// variant optimises, and returns one of the first model's variants.
func (r *rig) variant(name string, calls []tensors, config ...Config) Variant {
	r.Helper()
	return variantOf(r.T, kit.Must(r.optimize(calls, config...))(r), name)
}

func variantOf(t *testing.T, s Status, name string) Variant {
	t.Helper()
	i := slices.IndexFunc(s.Models[0].Variants, func(v Variant) bool { return v.Name == name })
	if i < 0 {
		t.Fatalf("there is no %s in\n%v", name, s)
	}
	return s.Models[0].Variants[i]
}

func (r *rig) load(device target.Device) error { return r.LoadOptimized(r.Context(), device, r.config) }

// rows returns a call for each batch size, with one input of two columns.
func rows(t *testing.T, batches ...int) (calls []tensors) {
	for _, batch := range batches {
		calls = append(calls, tensors{kit.Random(t, batch, 2)})
	}
	return calls
}

// stretch multiplies the first column by 2, and the second by a factor.
func stretch(t *testing.T, factor float32) frontend.Model {
	w := frontend.Weight("w", kit.Must(tensor.Of([]float32{2, 0, 0, factor}, 2, 2))(t))
	return func(x frontend.Value) frontend.Value { return x.MatMul(w) }
}

// stretches checks a module's answer at a batch size, against arithmetic that is exact in any precision.
func stretches(t *testing.T, m *Module, factor float32, batch int) {
	t.Helper()
	x, want := slices.Repeat([]float32{1, -2}, batch), slices.Repeat([]float32{2, -2 * factor}, batch)
	kit.Same(t, kit.Must(m.Run(t.Context(), kit.Must(tensor.Of(x, batch, 2))(t)))(t), kit.Must(tensor.Of(want, batch, 2))(t))
}
