package optimize

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/diag"
	f "github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
)

func (r *rig) files(model string) (names []string) {
	for _, entry := range kit.Must(os.ReadDir(filepath.Join(r.config.Workspace, model)))(r) {
		names = append(names, entry.Name())
	}
	return names
}

func TestAKilledRunResumes(t *testing.T) {
	const variable = "OPTIMIZE_TEST_WORKSPACE"
	if workspace := os.Getenv(variable); workspace != "" {
		r := newRigAt(t, workspace)
		r.onLog = func(line string) {
			if strings.Contains(line, "b, second: timing") {
				kit.OK(t, kit.Must(os.FindProcess(os.Getpid()))(t).Kill())
				select {}
			}
		}
		r.Wrap("a", stretch(t, 3))
		r.Wrap("b", stretch(t, 5))
		kit.Must(r.optimize(rows(t, 2, 4), withSecondVariant))(t)
		return
	}
	r := newRig(t)
	victim := exec.CommandContext(t.Context(), kit.Must(os.Executable())(t), "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), variable+"="+r.config.Workspace, "TMPDIR="+t.TempDir())
	if printed, err := victim.CombinedOutput(); err == nil || len(printed) > 0 {
		t.Fatalf("the first run was not killed: %v\n%s", err, printed)
	}
	a := r.Wrap("a", stretch(t, 3))
	kit.OK(t, r.load(target.CPU))
	stretches(t, a, 3, 4)
	b := r.Wrap("b", stretch(t, 5))
	if err := r.load(target.CPU); !errors.Is(err, ErrNotOptimized) {
		t.Errorf("half a result gave %v", err)
	}
	kit.OK(t, os.WriteFile(filepath.Join(r.config.Workspace, "b", ".trident-half.tmp"), nil, 0o600))
	kit.Must(r.optimize(rows(t, 2, 4), withSecondVariant))(t)
	if r.logged("earlier run") != 3 || r.logged("building") != 1 || r.logged("b, second: building") != 1 || len(r.files("b")) != 4 {
		t.Errorf("the files are %v, and the log is %v", r.files("b"), r.lines)
	}
	kit.OK(t, r.load(target.CPU))
	stretches(t, b, 5, 4)
}

func TestACancelledRunLeavesTheLastResult(t *testing.T) {
	r := newRig(t)
	m := r.Wrap("m", stretch(t, 3))
	kit.Must(r.optimize(rows(t, 2)))(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.onLog = func(line string) {
		if strings.Contains(line, "timing") {
			cancel()
		}
	}
	if _, err := Optimize(ctx, &r.Pipeline, r.callAll, []Sample[tensors]{{8, rows(t, 8)[0]}}, r.config); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	kit.OK(t, r.load(target.CPU))
	if stretches(t, m, 3, 8); r.logged("compiled for 1..2") != 1 {
		t.Errorf("the log is %v", r.lines)
	}
}

func TestAChangedModelIsNoticed(t *testing.T) {
	first := newRig(t)
	first.Wrap("same", stretch(t, 3))
	first.Wrap("m", stretch(t, 3))
	kit.Must(first.optimize(rows(t, 2)))(t)
	for phrase, model := range map[string]f.Model{
		`the weight "w" differs`: stretch(t, 3.000001),
		"gives other answers":    f.Value.Neg,
		"it has 2 inputs":        func(x, y f.Value) f.Value { return x },
	} {
		r := first.later()
		same := r.Wrap("same", stretch(t, 3))
		r.Wrap("m", model)
		err := r.load(target.CPU)
		kit.Refused[error](t, err, `model "m"`, "has changed", phrase, "Optimize again")
		if stretches(t, same, 3, 50); !errors.Is(err, ErrNotOptimized) || len(r.lines) > 0 {
			t.Errorf("after %v, a module was switched: %v", err, r.lines)
		}
	}
	r := first.later()
	r.Wrap("same", stretch(t, 3))
	m := r.Wrap("m", stretch(t, 7))
	kit.Must(r.optimize(rows(t, 2)))(t)
	kit.OK(t, r.load(target.CPU))
	if stretches(t, m, 7, 2); r.logged("building") != 1 || r.logged("m, cpu-fp32: building") != 1 || len(r.files("m")) != 5 { // with the lock, and the engine of before
		t.Errorf("the files are %v, and the log is %v", r.files("m"), r.lines)
	}
}

func TestOtherSamplesAreMeasuredAgain(t *testing.T) {
	r := newRig(t)
	r.Wrap("m", f.Value.Neg)
	for _, value := range []float32{1, 2, 2} {
		kit.Must(r.optimize([]tensors{{kit.Vector(t, value)}}))(t)
	}
	if r.logged("building") != 2 {
		t.Errorf("the log is %v", r.lines)
	}
}

func TestAChangeThatTheProbeMissesStillGetsTheNewAnswers(t *testing.T) {
	r := newRig(t)
	r.Wrap("m", func(x f.Value) f.Value { return x.Min(100) })
	kit.Must(r.optimize([]tensors{{kit.Vector[float32](t, 1)}}))(t)

	moved := r.later()
	moved.Wrap("m", func(x f.Value) f.Value { return x.Min(100) })
	if kit.OK(t, moved.load(target.CPU)); len(moved.lines) > 0 {
		t.Errorf("the same code on another line logged %v", moved.lines)
	}
	r = r.later()
	m := r.Wrap("m", func(x f.Value) f.Value { return x.Min(200) })
	kit.OK(t, r.load(target.CPU))
	if kit.Same(t, kit.Must(m.Run(t.Context(), kit.Vector[float32](t, 999)))(t), kit.Vector[float32](t, 200)); r.logged("not the one that was optimised") != 1 {
		t.Errorf("the log is %v", r.lines)
	}
}

// goldenRig has a copy of a workspace in format 1, which every later Trident must load.
func goldenRig(t *testing.T) (*rig, *Module) {
	r := newRig(t)
	kit.OK(t, os.CopyFS(r.config.Workspace, os.DirFS("testdata/v1")))
	return r, r.Wrap("stretch", stretch(t, 3))
}

func TestTheGoldenWorkspaceLoads(t *testing.T) {
	r, m := goldenRig(t)
	kit.OK(t, r.load(target.Auto))
	stretches(t, m, 3, 1)
	stretches(t, m, 3, 4)
	if stretches(t, m, 3, 5); r.logged("outside the recorded range") != 1 || r.logged("variant=second") == 0 {
		t.Errorf("the log is %v", r.lines)
	}
	stored := folderOf(r.config.Workspace, "stretch")
	saved, trials := kit.Must(stored.readStatus())(t), kit.Must(stored.readTrials())(t)
	if v := saved.Variants[len(saved.Variants)-1]; fmt.Sprint(saved.Inputs) != `["x" float32[batch 1..4 (opt 4), 2]]` || v.Outcome != Selected || v.Latency == 0 || v.Timings[0].Throughput == 0 || len(trials) != 2 {
		t.Errorf("the status is %+v, and the trials are %v", saved, trials)
	}
	kit.Must(r.optimize(rows(t, 2)))(t)
}

func TestAWorkspaceThatCannotBeReadIsRefusedAndKept(t *testing.T) {
	for phrase, edit := range map[string]*strings.Replacer{
		"upgrade Trident":  strings.NewReplacer(`"version": 1`, `"version": 2`),
		"it is damaged":    strings.NewReplacer("}", ""),
		"is not Trident's": strings.NewReplacer(`"engine": "`, `"engine": "../`),
	} {
		r, _ := goldenRig(t)
		path := filepath.Join(r.config.Workspace, "stretch", statusFile)
		edited := edit.Replace(string(kit.Must(os.ReadFile(path))(t)))
		kit.OK(t, os.WriteFile(path, []byte(edited), 0o600))
		kit.Refused[*diag.FileError](t, r.load(target.CPU), `model "stretch"`, phrase)
		if kit.Refused[*diag.FileError](t, kit.Err(r.optimize(rows(t, 2))), phrase); string(kit.Must(os.ReadFile(path))(t)) != edited {
			t.Errorf("%s: the status was overwritten", phrase)
		}
	}
}

func TestNamesStayTextInPathsAndTables(t *testing.T) {
	r := newRigAt(t, filepath.Join(t.TempDir(), "workspace"))
	names := []string{"../up", "..", "A", "a", "a/b", "a_b", "\x1b[2J\n", strings.Repeat("long", 100)}
	for _, name := range names {
		r.Wrap(name, f.Value.Neg, Config{InputNames: []string{name}})
	}
	status := kit.Must(r.optimize(rows(t, 1), Config{Debug: true, Custom: map[string]target.Target{"../../\x1b": onCPU}}))(t)
	kit.OK(t, r.load(target.CPU))
	if len(r.files(".")) != len(names) || len(r.files("..")) != 1 || strings.Contains(status.String(), "\x1b") {
		t.Errorf("the workspace holds %q, its parent holds %q, and the status is %q", r.files("."), r.files(".."), status)
	}
}
