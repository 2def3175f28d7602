package pt2

import (
	"bytes"
	"io/fs"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/modeltest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

var projection = draft{
	source:  "input x[s77 3]; y = linear.default(input=x, weight=w); return y",
	weights: map[string]string{"w": "float32[2 3]"},
	ranges:  map[string][2]any{"s77": {2, 8}},
}

func (d draft) with(edit func(map[string][]byte)) draft {
	d.edit = edit
	return d
}

func TestSymbolsBecomeNamedRangedAxes(t *testing.T) {
	m := draft{
		source: "input x[s77 4*s1 3], ids:int64[2*s2+1 s2 s77 s3]; return x",
		ranges: map[string][2]any{"s77": {2, 8}, "s1": {3, 5}, "s2": {4, nil}, "s3": {0, math.MaxInt64}},
	}.load(t)
	batch := frontend.Axis{Dynamic: true, Name: "x[0]", Scale: 1, Min: 1, Max: 8, MayBeEmpty: true}
	want := []frontend.Input{
		{Name: "x", DType: tensor.Float32, Shape: []frontend.Axis{batch, {Dynamic: true, Name: "(x[1]/4)", Scale: 4, Min: 12, Max: 20}, {Size: 3}}},
		{Name: "ids", DType: tensor.Int64, Shape: []frontend.Axis{
			{Dynamic: true, Name: "ids[1]", Scale: 2, Offset: 1, Min: 9}, {Dynamic: true, Name: "ids[1]", Scale: 1, Min: 4},
			batch, {Dynamic: true, Name: "ids[3]", Scale: 1},
		}},
	}
	if diff := cmp.Diff(want, m.Signature().Inputs); diff != "" {
		t.Error(diff)
	}
}

func TestAProgramRunsWithinItsRange(t *testing.T) {
	m := projection.load(t)
	modeltest.Expect(t, "float32[1 2] 5 14", m, "float32[1 3]")
	_, err := modeltest.Run(t, m, "float32[9 3]")
	modeltest.ErrorAs[*diag.ShapeError](t, err, "9", "8")
}

func TestAStaticAxisIsFixedInPyTorchsTerms(t *testing.T) {
	_, err := modeltest.Run(t, projection.load(t), "float32[2 4]")
	modeltest.ErrorAs[*diag.ShapeError](t, err, "static (3)", `dynamic_shapes={"x": {1: torch.export.Dim.DYNAMIC}}`)
}

func TestGuardsAreCheckedOnEachCall(t *testing.T) {
	for _, c := range []struct{ guard, accepted, refused string }{
		{"L['x'].size()[0] % 4 == 0", "8 1", "6 1"},
		{"(L['x'].size()[0] % 2) != 0", "3 1", "4 1"},
		{"L['x'].size()[0] != L['x'].size()[1]", "3 4", "4 4"},
		{"min(L['x'].size()[0], 4) <= L['x'].size()[1] or not L['x'].size()[0] > 2", "2 1", "5 3"},
		{"3 <= L['x'].size()[0] + -L['x'].size()[1]**2 // 2", "8 3", "7 3"},
		{"math.ceil(L['x'].size()[0] / 4) == (1 if L['x'].size()[1] < 3 else 2)", "5 3", "5 2"},
		{"L['x'].size()[0] >= 1 and L['x'].size()[0] == L['x'].size()[1] - 1", "1 2", "3 3"},
		{"L['x'].size()[0] // L['x'].size()[1] >= 1", "4 3", "3 4"},
		{"L['x'].size()[0] - L['x'].size()[1] != 0", "4 3", "3 3"},
		{"L['x'].size()[0] - 1 != 1", "3 1", "2 1"},
	} {
		t.Run(c.guard, func(t *testing.T) {
			m := draft{source: "input x[s0 s1]; y = sum.default(self=x); return y", guards: []string{c.guard}}.load(t)
			if _, err := modeltest.Run(t, m, "float32["+c.accepted+"]"); err != nil {
				t.Error(err)
			}
			_, err := modeltest.Run(t, m, "float32["+c.refused+"]")
			modeltest.ErrorAs[*diag.ShapeError](t, err, "x[0]")
		})
	}
}

func TestGuardsOnStridesAreDropped(t *testing.T) {
	guards := []string{"A*B != B", "B % (A*B) != 0", "L['x'].stride()[0] == 9"}
	sizes := strings.NewReplacer("A", "L['x'].size()[0]", "B", "L['x'].size()[1]")
	for _, shape := range []string{"s0 s1", "1 1"} { // whether or not the engine is for a range
		m := draft{source: "input x[" + shape + "]; return x", guards: mapSlice(guards, sizes.Replace)}.load(t)
		modeltest.Expect(t, "float32[1 1] 0", m, "float32[1 1]")
	}
}

func TestGuardsFindNestedArgumentsAndSkipFrozenOnes(t *testing.T) {
	for _, guard := range []string{"L['batch']['IDs'].size()[0] == L['kwargs']['mask'].size()[0]", "L['flat_args'][1].size()[0] == L['flat_args'][2].size()[0]"} {
		m := draft{
			source: "input batch_ids[s0], mask[s1]; return mask", guards: []string{guard, "L['flag'] == 7"},
			edit: replacing(programPath, `"input_specs":[`, `"input_specs":[{"constant_input":{"name":"flag"}},`),
		}.load(t)
		modeltest.Expect(t, "float32[2] 0 1", m, "float32[2]", "float32[2]")
		_, err := modeltest.Run(t, m, "float32[2]", "float32[3]")
		modeltest.ErrorAs[*diag.ShapeError](t, err, "mask")
	}
}

func TestAnIntegerArgumentIsAScalarInput(t *testing.T) {
	m := draft{source: "input x[4], n:int; y = slice.Tensor(self=x, dim=0, end=n); return y", guards: []string{"L['n'] <= 4"}}.load(t)
	modeltest.Expect(t, "float32[2] 0 1", m, "float32[4]", "int64[] 2")
	if _, err := modeltest.Run(t, m, "float32[4]", "int64[] 5"); err == nil || !strings.Contains(err.Error(), "needs n <= 4") {
		t.Errorf("got the error %v", err)
	}
}

func TestAnAxisThatIsAProductIsGuarded(t *testing.T) {
	m := draft{source: "input x[s0 s1], y[s0*s1]; return y"}.load(t)
	modeltest.Expect(t, "float32[4] 0 1 2 3", m, "float32[2 2]", "float32[4]")
	_, err := modeltest.Run(t, m, "float32[2 2]", "float32[5]")
	modeltest.ErrorAs[*diag.ShapeError](t, err, "y[0] to follow from the other sizes")
}

func TestAssertionsOnDataAreChecked(t *testing.T) {
	m := draft{source: `input x[4]
		at:int64 = nonzero.default(self=x); n:int = sym_size.int(self=at, dim=0)
		some:int = _operator.ge(a=n, b=2); _assert_scalar.default(self=some, assert_msg="u0 >= 2")
		few:int = _operator.le(a=n, b=3); _assert_scalar.default(self=few, assert_msg="u0 <= 3")
		return at`}.load(t)
	modeltest.Expect(t, "int64[2 1] 1 3", m, "float32[4] 0 1 0 1")
	_, err := modeltest.Run(t, m, "float32[4] 0 0 0 0")
	modeltest.ErrorAs[*diag.ShapeError](t, err, `asserts at "some"`)
	_, err = modeltest.Run(t, m, "float32[4] 1 1 1 1")
	modeltest.ErrorAs[*diag.ShapeError](t, err, `asserts at "few"`)
}

func TestAnItemOutsideItsRangeIsAnErrorNotClamped(t *testing.T) {
	m := draft{
		source: "input n:int64[]; u0:int = item.default(self=n); y:int64 = arange.default(end=u0); return y",
		ranges: map[string][2]any{"u0": {0, 3}},
	}.load(t)
	modeltest.Expect(t, "int64[3] 0 1 2", m, "int64[] 3")
	if _, err := modeltest.Run(t, m, "int64[] 4"); err == nil || !strings.Contains(err.Error(), "at most 3") {
		t.Errorf("got the error %v", err)
	}
}

func TestWeightsFollowTheirStrides(t *testing.T) {
	for strides, want := range map[string]string{`{"as_int":1},{"as_int":2}`: "float32[1 2] 10 13", `{"as_int":0},{"as_int":1}`: "float32[1 2] 5 5"} {
		modeltest.Expect(t, want, projection.with(replacing(weightsPath, `{"as_int":3},{"as_int":1}`, strides)).load(t), "float32[1 3]")
	}
}

func TestALaterMinorVersionLoads(t *testing.T) {
	projection.with(replacing(programPath, `"minor":15`, `"minor":99`, `"target":`, `"name":"new","target":`)).load(t)
}

func TestUnknownOperatorsAreListedTogether(t *testing.T) {
	_, err := draft{
		source: "input x[2]; unused = rand.default(size=[]); y = linalg_matrix_exp.default(self=x); z = higher_order.wrap_with_set_grad_enabled(=False, =inner, =y); return z",
		graphs: map[string]string{"inner": "input x; y = mylib.fused.default(x=x); return y"},
	}.tryLoad(t)
	modeltest.ErrorAs[*diag.UnsupportedError](t, err, "support: aten.linalg_matrix_exp.default, mylib.fused.default\n")
}

func TestANodesMistakeNamesTheNode(t *testing.T) {
	for node, want := range map[string]string{
		"y = view.default(self=x, size=[5])":              `node "y" (aten.view): needs float32[2, 3] and the shape [5]`,
		"y = sin.out(self=x, out=x)":                      `the argument "out" of aten.sin.out is not supported`,
		"y[3 2] = sin.default(self=x)":                    "not the shape that the file records",
		"y = dropout.default(input=x, p=0.5, train=True)": "call model.eval()",
		"y = sin.default(self=z)":                         `"z" is used, but nothing before defines it`,
	} {
		_, err := modeltest.Run(t, draft{source: "input x[2 3];" + node + "; return y", weights: projection.weights}.load(t), "float32[2 3]")
		modeltest.ErrorAs[*diag.ModelError](t, err, want)
	}
}

func TestBadArchivesAreRefused(t *testing.T) {
	storing := func(name string, content []byte) func(map[string][]byte) {
		return func(files map[string][]byte) { files[name] = content }
	}
	for want, edit := range map[string]func(map[string][]byte){
		"schema version 9.15 is unknown": replacing(programPath, `"major":8`, `"major":9`, `"nodes":[`, `"nodes":[7,`),
		"a PyTorch checkpoint":           func(files map[string][]byte) { clear(files); files["data.pkl"] = nil },
		"model.json is damaged":          storing(programPath, []byte(`{"graph_module":`)),
		"nests deeper":                   storing(programPath, bytes.Repeat([]byte("["), 1000)),
		"expands to more than":           storing("data/weights/w", make([]byte, 32<<20)),
		"beyond its 20 bytes":            storing("data/weights/w", make([]byte, 20)),
		"byte order":                     storing("byteorder", []byte("big")),
		`"net.w" is a pickle`:            replacing(weightsPath, "false", "true"),
		`lacks the weight "net.w"`:       replacing(weightsPath, "net.w", "net.v"),
		"row-major order":                replacing(weightsPath, `{"as_int":2}`, `{"as_int":4000000000}`, `[{"as_int":3},`, `[{"as_int":0},`),
		"element type 29":                replacing(weightsPath, `"dtype":7`, `"dtype":29`),
		"empty range":                    replacing(programPath, `"min_val":2`, `"min_val":9`),
		`"system" is unknown`:            replacing(programPath, `"guards_code":null`, `"guards_code":["os.system('true')"]`),
	} {
		_, err := projection.with(edit).tryLoad(t)
		modeltest.ErrorAs[*diag.FileError](t, err, "model.pt2: ", want)
	}
}

func TestDamagedFilesAreRefused(t *testing.T) {
	whole := zipped(t, projection.files(t))
	_, err := loadBytes(t, whole[:len(whole)/2])
	modeltest.ErrorAs[*diag.FileError](t, err, "cut short", "fix: write it with torch.export.save")
	_, err = loadBytes(t, bytes.Replace(whole, []byte{0, 0, 0xa0, 0x40}, []byte{0, 0, 0xa1, 0x40}, 1)) // the weight 5
	modeltest.ErrorAs[*diag.FileError](t, err, "data/weights/w is damaged", "checksum")
	_, err = loadBytes(t, []byte("<!DOCTYPE html>"))
	modeltest.ErrorAs[*diag.FileError](t, err, "model.pt2: this is an HTML page")
	_, err = Load(filepath.Join(t.TempDir(), "absent.pt2"))
	modeltest.ErrorAs[*fs.PathError](t, err, "absent.pt2")
}

// traceOnce traces a module at some sizes, and reports any mistake that was not foreseen.
func traceOnce(t *testing.T, m *module) {
	err := func() (err error) {
		defer trace.Catch(&err)
		m.Trace(mapSlice(m.signature.Inputs, func(input frontend.Input) frontend.Value {
			sizes := mapSlice(input.Shape, func(axis frontend.Axis) int { return min(max(axis.Size, axis.Min, 1), 9) })
			return frontend.Value(trace.NewInput(input.Name, ir.Type{DType: input.DType, Shape: sym.Ints(sizes...)}, nil))
		}))
		return nil
	}()
	if err != nil && strings.Contains(err.Error(), "runtime error") {
		t.Error(err)
	}
}

func FuzzArchive(f *testing.F) {
	f.Add(zipped(f, projection.files(f)))
	f.Fuzz(func(t *testing.T, data []byte) {
		kit.InProportion(t, len(data), func() { _, _ = load(bytes.NewReader(data), int64(len(data))) })
	})
}

// FuzzProgram changes the JSON inside the archive, which the checksums keep FuzzArchive from reaching.
func FuzzProgram(f *testing.F) {
	for _, c := range operatorCases {
		files := c.draft().files(f)
		f.Add(files[programPath], files[weightsPath])
	}
	files := operatorCases[0].draft().files(f)
	f.Fuzz(func(t *testing.T, program, weights []byte) {
		files[programPath], files[weightsPath] = program, weights
		data := zipped(t, files)
		if m, err := load(bytes.NewReader(data), int64(len(data))); err == nil {
			traceOnce(t, m)
		}
	})
}

func FuzzSizeExpression(f *testing.F) {
	f.Add("Add(Mul(Integer(2), Symbol('s0', positive=True)), Integer(-1))")
	f.Add("1 <= L['x'].size()[0] < 9 and not max(L['x'].size()[1] // 2, 3) % 4 != math.floor(2.5**2 if True else 7/2)")
	f.Add(strings.Repeat("(-", 200))
	f.Fuzz(func(t *testing.T, text string) {
		if e, err := parseExpression(text); err == nil {
			e.linear()
		}
		data := zipped(t, draft{source: "input x[s0 s1]; return x", guards: []string{text}}.files(t))
		if m, err := load(bytes.NewReader(data), int64(len(data))); err == nil {
			traceOnce(t, m)
		}
	})
}
