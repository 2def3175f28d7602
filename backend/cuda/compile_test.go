package cuda_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/backend/cuda/internal/kernel"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
)

func programOf(t *testing.T, c corpus.Case) *program.Program {
	p, err := c.Trace()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func loadProgram(t *testing.T, path string) *program.Program {
	contents, err := store.Load(path, store.EngineFile)
	if err != nil {
		t.Fatal(err)
	}
	return contents.Program
}

func machine(capability int, precision target.Precision) *kernel.Machine {
	sharedKiB := map[int]int{80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 120: 99}
	return &kernel.Machine{Capability: capability, Processors: 132, SharedBytes: sharedKiB[capability] << 10,
		Target: target.Target{Device: target.CUDA, Precision: precision}, HasCuBLASLt: func() bool { return capability == 90 },
		MixesSigns: func() bool {
			compiler, _ := driver.NVRTC()
			return compiler.Version >= kernel.MixesSignsSince
		}}
}

func kernelsOf(t *testing.T, traced *program.Program, m *kernel.Machine) (kernels []*kernel.Kernel) {
	p, _, err := builder.Lower(t.Context(), traced, m.Target, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for plans := []*plan.Plan{p}; len(plans) > 0; plans = plans[1:] {
		for _, segment := range plans[0].Segments {
			recipes, err := m.WriteAll(segment.Steps)
			if err != nil {
				t.Fatal(err)
			}
			for _, recipe := range recipes {
				kernels = append(kernels, recipe.Kernels()...)
			}
			if segment.Then != nil && segment.Then.Node.Op != ir.Call {
				plans = append(plans, segment.Then.Bodies...)
			}
		}
	}
	return kernels
}

var compiled sync.Map

// compileAll needs NVRTC but no GPU, so it shows only that the kernels are valid CUDA.
func compileAll(t *testing.T, traced *program.Program, m *kernel.Machine) {
	if err := driver.FindNVRTC().Err; err != nil && os.Getenv("TRIDENT_REQUIRE_NVRTC") == "1" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	compiler, _ := driver.NVRTC()
	if _, err := compiler.ArchitectureFor(m.Capability); err != nil && m.Capability > 90 {
		t.Skip(err)
	}
	t.Parallel()
	for _, k := range kernelsOf(t, traced, m) {
		if _, done := compiled.LoadOrStore(m.Architecture()+k.Source, true); done {
			continue
		}
		_, log, err := driver.Compile(k.Source, append(m.CompilerOptions(), "--ptxas-options=-v")...)
		if err != nil {
			t.Fatalf("%s: %.3000v", k.Name, err)
		}
		if k.Shared > m.SharedBytes {
			t.Errorf("%s takes %d bytes of shared memory, and a block has %d", k.Name, k.Shared, m.SharedBytes)
		}
		if strings.Contains(log, "serialized") && compiler.Version >= 13000 { // 12.1 gives up on one kernel of attention
			t.Errorf("%s: the compiler could not keep its products asynchronous:\n%s", k.Name, log)
		}
		t.Log(k.Name, log[max(strings.Index(log, "bytes stack")-4, 0):])
	}
}

func TestKernelsCompile(t *testing.T) {
	run := func(name string, m *kernel.Machine, cases ...corpus.Case) {
		for _, c := range cases {
			t.Run(name+"/"+c.Name, func(t *testing.T) { compileAll(t, programOf(t, c), m) })
		}
	}
	models := corpus.Architectures()
	run("sm_90 fp32", machine(90, target.FP32), slices.Concat(models, corpus.Products(), corpus.Kernels(), corpus.Orders(), corpus.Sequences()[4:], corpus.Padded()[1:2])...)
	run("sm_90 fp16", machine(90, target.FP16), slices.Concat(models, corpus.Products(), corpus.Windows(), corpus.Sequences(), corpus.Padded(), corpus.Experts()[:2])...)
	run("sm_90 tf32", machine(90, target.TF32), models[2])
	run("sm_90 int8", machine(90, target.INT8), slices.Concat(models[2:], corpus.Quantized())...)
	run("sm_90 fp8", machine(90, target.FP8), models[2], models[4], corpus.PostNorm(), corpus.Float8()[2])
	run("sm_80 float8", machine(80, target.FP16), corpus.Float8()[1])
	for _, capability := range []int{89, 100, 120} {
		run(fmt.Sprintf("sm_%d fp8", capability), machine(capability, target.FP8), models[1])
	}
	run("sm_80 int8", machine(80, target.INT8), models[4])
	run("sm_80 fp32", machine(80, target.FP32), models[4], corpus.Products()[3])
	run("sm_80 bf16", machine(80, target.BF16), models[3], corpus.Padded()[0], corpus.Experts()[1])
	run("sm_86 fp16", machine(86, target.FP16), models[2])
	run("sm_87 int8", machine(87, target.INT8), models[4])
	run("sm_89 tf32", machine(89, target.TF32), models[3])
	run("sm_100 bf16", machine(100, target.BF16), models[2])
	run("sm_120 fp16", machine(120, target.FP16), models[2])
}

// TestKernelsOfSavedEnginesCompile takes the engines in the folder that TRIDENT_TEST_ENGINES names.
func TestKernelsOfSavedEnginesCompile(t *testing.T) {
	folder := os.Getenv("TRIDENT_TEST_ENGINES")
	if folder == "" {
		t.Skip("TRIDENT_TEST_ENGINES is not set")
	}
	paths, err := filepath.Glob(filepath.Join(folder, "*.engine"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no engines in %s (%v)", folder, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { compileAll(t, loadProgram(t, path), machine(90, target.FP16)) })
	}
}

func TestTextFromAModelStaysOutOfKernelSource(t *testing.T) {
	const name = `*/ #error "from the model"`
	p := programOf(t, corpus.Architectures()[3])
	p.Graph.Each(func(n *ir.Node) { n.Origin, n.Name = name, name })
	for _, k := range kernelsOf(t, p, machine(90, target.FP16)) {
		if strings.Contains(k.Source, "from the model") {
			t.Errorf("the %s kernel holds a name from the model", k.Name)
		}
	}
}
