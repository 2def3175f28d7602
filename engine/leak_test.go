package engine_test

import (
	"flag"
	"runtime"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/backend/cuda"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

var soak = flag.Bool("soak", false, "repeat the leak tests as often on a GPU as on the CPU")

// repeats returns how often a leak test works, which on a GPU is a tenth unless -soak is given.
func repeats(on target.Target, times int) int {
	if on.Device == target.CUDA && !*soak {
		return times / 10
	}
	return times
}

type usage struct{ heap, device, goroutines int64 }

func usageOf(t *testing.T, on target.Target) usage {
	var stats runtime.MemStats
	for range 3 { // what a cleanup releases goes in a later cycle
		runtime.GC()
		runtime.Gosched()
	}
	runtime.ReadMemStats(&stats)
	u := usage{heap: int64(stats.HeapAlloc), goroutines: int64(runtime.NumGoroutine())}
	if on.Device == target.CUDA {
		free, total, err := cuda.GPU(on.GPU).Memory()
		kit.OK(t, err)
		u.device = total - free
	}
	return u
}

// checkSteady does some work a number of times, and fails if memory or goroutines stay behind.
func checkSteady(t *testing.T, on target.Target, times int, work func(i int)) {
	for i := range times / 10 {
		work(i)
	}
	before := usageOf(t, on)
	for i := range times {
		work(times/10 + i)
	}
	var after usage
	for range 200 { // cleanups run in the background
		after = usageOf(t, on)
		if after.heap-before.heap < 128<<10 && after.device-before.device < 16<<20 && after.goroutines-before.goroutines <= int64(runtime.GOMAXPROCS(0)) {
			return
		}
	}
	t.Errorf("before: %+v; after %d times: %+v", before, times, after)
}

func TestBuildingAndClosingLeaksNothing(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		t.Setenv("TRIDENT_CACHE_DIR", t.TempDir())
		x, cycles := kit.Random(t, 4, 16), repeats(on, 1000)
		checkSteady(t, on, cycles, func(i int) {
			input := rows
			if on.Device == target.CPU {
				input.Max = []int{4 + i, 16} // new symbols each time; on a GPU that would also compile
			}
			e := kit.Must(aot.Compile(mlp, input, aot.WithTarget(on)))(t)
			run(t, e, x)
			kit.OK(t, e.Close())
		})
	})
}

func TestRunningLeaksNothing(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e, runs := build(t, on, f.Value.Relu, aot.Input{Min: []int{1}, Max: []int{100}}), repeats(on, 100_000)
		data := make([]float32, 100)
		checkSteady(t, on, runs, func(i int) { run(t, e, kit.Vector(t, data[:1+i/10%100]...)) })
	})
}

func TestAnEngineThatIsDroppedIsReleased(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		t.Setenv("TRIDENT_CACHE_DIR", t.TempDir())
		table, x := f.Const(kit.Must(tensor.New(tensor.Float32, 1<<21))(t)), kit.Random(t, 1)
		checkSteady(t, on, 10, func(int) {
			run(t, kit.Must(aot.Compile(func(x f.Value) f.Value { return table.Add(x) }, aot.Input{Shape: []int{1}}, aot.WithTarget(on)))(t), x)
		})
	})
}
