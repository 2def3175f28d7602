package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	ot "github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
	"github.com/trident-compiler/trident/tensor"
)

// These tests need a process of their own, to cap or to kill.
var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "trident-")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()
	binary = filepath.Join(folder, "trident")
	if printed, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, printed)
	}
	m.Run()
}

// A process gets 1 GiB of memory and 20 seconds of processor time.
const caps = "ulimit -d 1048576; ulimit -t 20"

func command(limits, line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", limits+`; exec "$0" `+line, binary)
	cmd.Env = append(os.Environ(), "TRIDENT_DEVICE=cpu", "GOMAXPROCS=2")
	return cmd
}

// exits runs a command line under limits, checks its status and a phrase, and returns what it printed.
func exits(t *testing.T, status int, limits, line, phrase string) string {
	t.Helper()
	cmd := command(limits, line)
	printed, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !bytes.Contains(printed, []byte(phrase)) {
		t.Fatalf("trident %s: got %v, want the status %d and %q in\n%.1000s", line, err, status, phrase, printed)
	}
	return string(printed)
}

func write(t *testing.T, name string, data []byte) { kit.OK(t, os.WriteFile(name, data, 0o600)) }

func writeVector(t *testing.T, name string, length int) {
	write(t, name, onnxproto.EncodeTensor(kit.Random(t, length)))
}

// model returns a model from a vector x to y.
func model(parts ...ot.Part) []byte {
	return ot.Model(18, append(parts, ot.Input("x", tensor.Float32, "n"), ot.Outputs("y"))...)
}

// doubling returns a model whose every function calls the one before it twice.
func doubling(depth int) []byte {
	local := func(level int) string { return fmt.Sprint("local.f", level) }
	file := append(model(ot.Node(local(depth), "x", "y")), ot.Function("f0", "a", "b", ot.Node("Sin", "a", "b"))...)
	for level := range depth {
		file = append(file, ot.Function(fmt.Sprint("f", level+1), "a", "b", ot.Node(local(level), "a", "t"), ot.Node(local(level), "t", "b"))...)
	}
	return file
}

func claimsATerabyte(t *testing.T, member string) []byte {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	kit.Must(w.CreateRaw(&zip.FileHeader{Name: member, Method: zip.Deflate, UncompressedSize64: 1 << 40}))(t)
	kit.OK(t, w.Close())
	return file.Bytes()
}

func TestEachLimitRefusesWithinACapOnMemoryAndTime(t *testing.T) {
	t.Chdir(t.TempDir())
	writeVector(t, "x.pb", 1)
	nested := []ot.Part{ot.Outputs("y")}
	for range onnxproto.MaxNesting + 1 {
		nested = []ot.Part{ot.Node("If", "c", "y", ot.Attribute("then_branch", ot.Graph(nested)))}
	}
	for phrase, file := range map[string][]byte{
		"MiB are needed":               model(ot.Ints("s", 1<<30), ot.Node("Expand", "x,s", "y")),
		"is too large":                 model(ot.Ints("s", 1<<50), ot.Node("Tile", "x,s", "y")),
		"rank 33":                      model(ot.Ints("s", slices.Repeat([]int64{1}, 33)...), ot.Node("Reshape", "x,s", "y")),
		"must be between 0":            model(ot.Initializer("s", kit.Vector[float32](t, 1e12)), ot.Node("Resize", "x,,s", "y")),
		"functions and loops expanded": doubling(40),
		"more nodes than the limit":    model(bytes.Repeat(ot.Node("If", "", ""), onnxproto.MaxNodes+1)),
		"more attributes":              model(ot.Node("If", "", "", bytes.Repeat(ot.Attribute("a"), 3*onnxproto.MaxNodes))),
		"nested deeper":                model(nested...),
		"is beyond the limit":          claimsATerabyte(t, "m/models/model.json"),
	} {
		write(t, "model", file)
		exits(t, 1, caps, "run model x.pb --out=out", phrase)
	}
	write(t, "relu.onnx", model(ot.Node("Relu", "x", "y")))
	write(t, "bomb.npz", claimsATerabyte(t, "x.npy"))
	exits(t, 1, caps, "run relu.onnx bomb.npz --out=out", "expands to more than")

	write(t, "sparse", nil)
	kit.OK(t, os.Truncate("sparse", 4<<30))
	write(t, "external.onnx", model(ot.External("w", 1, "sparse", 0), ot.Node("Add", "x,w", "y")))
	for _, files := range []string{"sparse x.pb", "relu.onnx sparse", "external.onnx x.pb"} {
		exits(t, 1, caps, "run --out=out "+files, "4096.0 MiB are needed")
	}
	exits(t, 1, caps, "run /dev/zero x.pb --out=out", "is a device")
}

func TestTheMaxThatIsSaidToFitDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "pairs.onnx", model(ot.Ints("one", 1), ot.Node("Unsqueeze", "x,one", "column"), ot.Node("Sub", "x,column", "pairs"),
		ot.Node("Softmax", "pairs", "weights"), ot.Node("MatMul", "weights,x", "y")))
	// Threads' stacks count against the cap, and their number varies from run to run.
	const bench, small = "bench pairs.onnx --duration=0 --minShapes=x:1 --optShapes=x:2 --maxShapes=x:100000 --shapes=x:", "ulimit -d 300000; ulimit -s 256"
	advice := exits(t, 1, small, bench+"100000", `for input "x" axis 0 (n) would fit`)
	exits(t, 0, small, bench+regexp.MustCompile(`a max of (\d+)`).FindStringSubmatch(advice)[1], "median")
}

// A limit on the size of files fails a write part of the way through, as a full disk does.
func TestAFullDiskLeavesTheOldFileWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "m.onnx", model(ot.Initializer("w", kit.Random(t, 1000)), ot.Node("Add", "x,w", "y")))
	writeVector(t, "x.pb", 1000)
	for path, line := range map[string]string{
		"m.engine":     "build m.onnx --optShapes=x:1000 -o m.engine",
		"output_0.npy": "run m.onnx x.pb --out=.",
		"output_0.pb":  "run m.onnx x.pb --out=. --format=pb",
		"page.html":    "inspect m.onnx --optShapes=x:1000 --html=page.html",
		"outputs.json": "exec --onnx=m.onnx --shapes=x:1000 --duration=0 --warmUp=0 --exportOutput=outputs.json",
	} {
		write(t, path, []byte("old"))
		exits(t, 1, "ulimit -f 1", line, "cannot write "+path)
		if kept := kit.Must(os.ReadFile(path))(t); string(kept) != "old" || isBeingSaved(t) {
			t.Errorf("%s now has %d bytes, or a part of the new file is left", path, len(kept))
		}
	}
}

func isBeingSaved(t *testing.T) bool {
	return slices.ContainsFunc(kit.Must(os.ReadDir("."))(t), func(file os.DirEntry) bool { return atomicfile.IsTemporary(file.Name()) })
}

func TestAKillDuringASaveLeavesTheOldFileWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "m.onnx", model(ot.Initializer("w", kit.Random(t, 1<<22)), ot.Node("Add", "x,w", "y")))
	for range 20 { // the save may end before the kill arrives
		write(t, "m.engine", []byte("old"))
		cmd, ended := command(caps, "build m.onnx --optShapes=x:1 -o m.engine"), make(chan error, 1)
		kit.OK(t, cmd.Start())
		go func() { ended <- cmd.Wait() }()
		for len(ended) == 0 && !isBeingSaved(t) {
		}
		if err := cmd.Process.Kill(); !errors.Is(err, os.ErrProcessDone) {
			kit.OK(t, err)
		}
		if <-ended; isBeingSaved(t) {
			if kept := kit.Must(os.ReadFile("m.engine"))(t); string(kept) != "old" {
				t.Errorf("the engine file now has %d bytes", len(kept))
			}
			return
		}
	}
	t.Error("no kill came during a save")
}

func TestAModelCanComeThroughAPipe(t *testing.T) {
	t.Chdir(t.TempDir())
	cmd := command(caps, "build /dev/stdin --optShapes=x:1 -o m.engine")
	cmd.Stdin = bytes.NewReader(model(ot.Node("Relu", "x", "y")))
	if printed, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(printed), "saved") {
		t.Errorf("got %v\n%s", err, printed)
	}
}

func TestAStreamIsWrittenToAndNotReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "m.onnx", model(ot.Node("Relu", "x", "y")))
	writeVector(t, "x.pb", 1)
	const exec = "exec --onnx=m.onnx --duration=0 --warmUp=0 --exportOutput="
	for _, redirection := range []string{"/dev/stdout >>log", "/dev/fd/3 3>>log", "log 2>>log"} {
		write(t, "log", []byte("an earlier run\n"))
		exits(t, 0, caps, exec+redirection, "")
		if log := string(kit.Must(os.ReadFile("log"))(t)); !strings.HasPrefix(log, "an earlier run\n") || !strings.Contains(log, `"values":[`) {
			t.Errorf("after %s the log holds %q", redirection, log)
		}
	}
	exits(t, 0, caps, exec+"/dev/null --exportTimes=/dev/null", "PASSED")
	exits(t, 1, caps, exec+"/dev/full", "no space")
	exits(t, 0, caps, "build m.onnx --optShapes=x:1 -o /dev/stdout | cat >m.engine", "saved")
	exits(t, 0, caps, "run m.engine x.pb --out=out", "output_0")
}

func TestSamplesAndTimingsNeedNotFitInMemory(t *testing.T) {
	t.Chdir(t.TempDir())
	const length, small = 1 << 18, "ulimit -d 262144"
	write(t, "m.onnx", model(ot.Initializer("w", kit.Random(t, length, 1)), ot.Node("MatMul", "x,w", "y")))
	writeVector(t, "x.pb", length)
	kit.OK(t, os.Mkdir("s", 0o700))
	for i := range 300 { // of 1 MiB
		kit.OK(t, os.Link("x.pb", fmt.Sprintf("s/%d.pb", i)))
	}
	exits(t, 0, small, "calibrate m.onnx --samples=s -o cache", "from 300 samples")
	exits(t, 0, small, "optimize m.onnx --samples=s --sample-count=2 --timing-window=1ms --batching=false", "saved")
	write(t, "relu.onnx", model(ot.Node("Relu", "x", "y")))
	exits(t, 0, small, "exec --onnx=relu.onnx --duration=0 --iterations=300000 --exportTimes=/dev/null", "PASSED")
}

func TestAnEngineThatFitsOnlyOnceIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "m.onnx", model(ot.Initializer("w", kit.Random(t, 1<<12, 10<<10)), ot.Node("MatMul", "x,w", "y"))) // 160 MiB
	writeVector(t, "x.pb", 1<<12)
	exits(t, 0, caps, "build m.onnx --optShapes=x:4096 -o m.engine", "saved")
	exits(t, 1, "ulimit -d 360000", "run m.engine x.pb --out=out", "MiB are needed")
}
