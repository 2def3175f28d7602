package main

import (
	"bytes"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/optimize"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func briefly(t *testing.T, log *bytes.Buffer) optimize.Config {
	return optimize.Config{Workspace: t.TempDir(), TimingWindow: 5 * time.Millisecond, MaxBatch: 64, Logger: slog.New(slog.NewTextHandler(log, nil))}
}

// checkAgainst holds r's answer to a tolerance, relative to the largest value of the reference's.
func (r *recognizer) checkAgainst(t *testing.T, reference *recognizer, pictures *tensor.Tensor, tolerance float64) {
	t.Helper()
	got, want := kit.Must(r.recognize(t.Context(), pictures))(t), kit.Must(reference.recognize(t.Context(), pictures))(t)
	if got.String() != want.String() {
		t.Fatalf("got %v, want %v", got, want)
	}
	var difference, largest float64
	gotValues := kit.Must(tensor.Data[float32](got))(t)
	for i, w := range kit.Must(tensor.Data[float32](want))(t) {
		difference, largest = max(difference, math.Abs(float64(gotValues[i]-w))), max(largest, math.Abs(float64(w)))
	}
	if within := difference <= tolerance*largest; !within {
		t.Errorf("for %v the error is %v", pictures, difference/largest)
	}
}

func TestEachVariantAnswersAsTheModelsDo(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		var log bytes.Buffer
		config, reference := briefly(t, &log), kit.Open(newRecognizer(), nil)(t)
		config.Target, config.Tolerance = on, 0.04
		status := kit.Must(reference.optimize(t.Context(), config))(t)
		t.Logf("\n%v", status)
		if pictures, objects := status.Models[0].Inputs[0].Axes[0], status.Models[1].Inputs[0].Axes[0]; pictures.Max != 8 || objects.Max <= 8 || objects.Max >= 8*grid*grid {
			t.Errorf("the batches are %+v and %+v", pictures, objects)
		}
		for _, v := range status.Models[1].Variants {
			if v.Outcome == optimize.Skipped && on.Device == target.CPU {
				continue
			}
			config.Strategy = optimize.Named(v.Name)
			kit.Must(reference.optimize(t.Context(), config))(t)
			later := kit.Open(newRecognizer(), nil)(t)
			kit.OK(t, later.LoadOptimized(t.Context(), on.Device, config))
			for _, sample := range samples() {
				later.checkAgainst(t, reference, sample.Data, 0.05)
			}
			if log.Len() > 0 {
				t.Errorf("%s: within the range, the log is %s", v.Name, &log)
			}
			if later.checkAgainst(t, reference, newPictures(20, 99), 1e-5); strings.Count(log.String(), "outside the recorded range") != 2 {
				t.Errorf("%s: outside the range, the log is %s", v.Name, &log)
			}
			log.Reset()
		}
	})
}

func TestTheFirstRunOptimizesForEveryDeviceAndTheSecondOnlyLoads(t *testing.T) {
	var log bytes.Buffer
	config := briefly(t, &log)
	config.Verbose = true
	for _, first := range []bool{true, false} {
		log.Reset()
		if kit.OK(t, run(t.Context(), config)); strings.Contains(log.String(), "recording") != first {
			t.Errorf("the log is %s", &log)
		}
	}
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		kit.OK(t, kit.Open(newRecognizer(), nil)(t).LoadOptimized(t.Context(), on.Device, config))
	})
}
