package cli

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/cmd/trident/internal/inspect"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

const hostileName = "</script><img src=x onerror=alert(1)>\x1b[2J\n"

// writeChain writes a model of several steps, which needs an even batch.
func (d *desk) writeChain() {
	d.write("chain.onnx", onnxtest.Model(17, onnxtest.Input("x", tensor.Float32, "batch", 4),
		onnxtest.Initializer("w", kit.Random(d, 8, 8)), onnxtest.Ints("pairs", -1, 8), onnxtest.Node("Reshape", "x,pairs", "a"),
		onnxtest.Node("MatMul", "a,w", "b", onnxtest.Name(hostileName)), onnxtest.Node("Relu", "b", "r"), onnxtest.Node("Softmax", "r", "c"),
		onnxtest.Node("MatMul", "c,w", "d"), onnxtest.Node("Add", "d,b", "e"), onnxtest.Node("MatMul", "e,w", "y"), onnxtest.Outputs("y")))
}

const chainRanges = " --minShapes=x:2x4 --maxShapes=x:64x4"

func TestInspectDescribesAModelAndItsEngineAlike(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		d := newDesk(t)
		d.writeChain()
		flags := chainRanges + " --target=" + string(on.Device)
		d.exits(0, "build chain.onnx -o chain.engine"+flags)
		for _, subject := range []string{"chain.onnx" + flags, "chain.engine"} {
			d.exits(0, "inspect "+subject, `"x" float32[batch, 4]`, "batch is 2..64", "constraint", "Softmax", "arena at max")
			d.exits(0, "inspect --json --profile --shapes=x:4x4 "+subject)
			var r inspect.Report
			kit.OK(t, json.Unmarshal(d.stdout.Bytes(), &r))
			if len(r.Steps) < 4 || r.Steps[0].Tactic == "" || len(r.Profile.Steps) != len(r.Steps) || r.Profile.Shapes != "x:4x4" ||
				len(r.Partitions) != 1 || r.Partitions[0].Device != on.Device || r.Partitions[0].Steps != len(r.Steps) {
				t.Errorf("%s: %s", subject, &d.stdout)
			}
			var top int64
			for i, a := range r.Memory.Blocks {
				top = max(top, a.Offset+a.Bytes)
				for _, b := range r.Memory.Blocks[:i] {
					if a.First <= b.Last && b.First <= a.Last && a.Offset < b.Offset+b.Bytes && b.Offset < a.Offset+a.Bytes {
						t.Errorf("%+v overlaps %+v", a, b)
					}
				}
			}
			if top == 0 || top != r.Memory.Arena {
				t.Errorf("the blocks reach %d in an arena of %d", top, r.Memory.Arena)
			}
		}
	})
}

func TestThePageHasEveryStageAndKeepsAModelsTextInert(t *testing.T) {
	d := newDesk(t)
	d.writeChain()
	d.exits(0, "inspect chain.onnx --target=cpu")
	if strings.Contains(d.stdout.String(), "\x1b") {
		t.Error("an escape code reached the terminal")
	}
	d.exits(0, "inspect chain.onnx --target=cuda --html=page.html"+chainRanges)
	page := string(kit.Must(os.ReadFile("page.html"))(t))
	if strings.Contains(page, "<img") || strings.Count(page, "</script>") != 2 || strings.Contains(page, "innerHTML") || strings.Contains(page, `src="`) {
		t.Error("the page holds a model's markup, or needs another file")
	}
	var data struct {
		Stages []struct {
			Name  string
			Boxes []struct {
				Op, Origin string
				Reads      []int
			}
		}
	}
	kit.OK(t, json.Unmarshal([]byte(regexp.MustCompile(`application/json">(.*)</script>`).FindStringSubmatch(page)[1]), &data))
	if len(data.Stages) < 10 {
		t.Fatalf("there are %d stages", len(data.Stages))
	}
	for _, stage := range data.Stages {
		named := false
		for i, box := range stage.Boxes {
			named = named || strings.Contains(box.Origin, "<img src=x")
			if box.Op != "Input" && (len(box.Reads) == 0 || box.Reads[len(box.Reads)-1] >= i) {
				t.Errorf("after %q, box %d is %+v", stage.Name, i, box)
			}
		}
		if !named {
			t.Errorf("after %q, the node's name is lost", stage.Name)
		}
	}
}

func TestInspectListsEveryUnsupportedOperator(t *testing.T) {
	d := newDesk(t)
	d.write("odd.onnx", onnxtest.Model(17, onnxtest.Input("x", tensor.Float32, 2), onnxtest.Node("acme.Fold", "x", "a"), onnxtest.Node("acme.Warp", "a", "y"), onnxtest.Outputs("y")))
	d.exits(1, "inspect odd.onnx --json --html=page.html", `"unsupported":["acme.Fold","acme.Warp"]`)
}

func TestADryRunGivesEachFallbackItsReasonAndMakesNothing(t *testing.T) {
	d := newDesk(t)
	d.writeChain()
	t.Setenv("TRIDENT_FORCE_FALLBACK", "Softmax")
	before := engine.Compilations()
	d.exits(0, "build chain.onnx --dry-run -o chain.engine --target=cuda"+chainRanges, "on host    Softmax", "the target forces it to", "cpu, 1 steps, which receive float32[")
	if _, err := os.Stat("chain.engine"); err == nil || engine.Compilations() != before || strings.Count(d.stdout.String(), "partition  cuda") != 2 {
		t.Errorf("something was compiled or written, or the partitions are wrong:\n%s", &d.stdout)
	}
	t.Setenv("TRIDENT_REQUIRE_FULL_COMPILATION", "true")
	d.exits(1, "build chain.onnx --dry-run --target=cuda"+chainRanges, "it would run on the CPU")
}
