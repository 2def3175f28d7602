package pt2

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/modeltest"
	"github.com/trident-compiler/trident/tensor"
)

type object = map[string]any

// A draft is a program that a test writes. Its graphs are text, one statement to a line or between
// semicolons, in which a name is declared with its type unless that is float32:
//
//	input x[s0 3]
//	n:int = sym_size.int(self=x, dim=0)
//	y, at:int64 = max.dim(self=x, dim=1)
//	return y, n
type draft struct {
	source  string
	graphs  map[string]string // subgraphs, by the name that an operand uses
	weights map[string]string // as modeltest.Tensor reads them
	ranges  map[string][2]any
	guards  []string
	edit    func(files map[string][]byte) // changes the archive before it is written
}

var (
	declarationPattern = regexp.MustCompile(`(\w+)(?::(\w+))?(?:\[([^\]]*)\])?(?:@\[([^\]]*)\])?`)
	operandPattern     = regexp.MustCompile(`(\w*)=(\[[^\]]*\]|"[^"]*"|[^,]+)`)
	nodePattern        = regexp.MustCompile(`^(?:([^(]*) = )?([\w.]+)\((.*)\)$`)
	statementBreak     = regexp.MustCompile(`\s*[;\n]\s*`)
	factorPattern      = regexp.MustCompile(`\w+`)
)

func typeCode(name string) scalarType {
	if name == "complex64" {
		return 10
	}
	for code, dtype := range dtypes {
		if dtype.String() == name || name == "" && dtype == tensor.Float32 {
			return code
		}
	}
	return 0
}

// symInts writes sizes such as "3 s0 2*s1+1" as SymPy would.
func symInts(sizes string) []any {
	list := []any{}
	for size := range strings.FieldsSeq(sizes) {
		if n, err := strconv.Atoi(size); err == nil {
			list = append(list, object{"as_int": n})
			continue
		}
		text := factorPattern.ReplaceAllStringFunc(size, func(factor string) string {
			if factor[0] > '9' {
				return "Symbol('" + factor + "', integer=True)"
			}
			return "Integer(" + factor + ")"
		})
		list = append(list, object{"as_expr": object{"expr_str": "Add(Mul(" + strings.NewReplacer("*", ", ", "+", "), Mul(").Replace(text) + "))"}})
	}
	return list
}

type graphWriter struct {
	draft
	tensors, sizes object
}

func (w graphWriter) declare(text string) (arguments []any) {
	for _, d := range declarationPattern.FindAllStringSubmatch(text, -1) {
		name, meta := d[1], object{"dtype": typeCode(d[2]), "strides": symInts(d[4])}
		if d[2] == "int" {
			w.sizes[name] = object{"as_expr": object{"expr_str": "Symbol('" + name + "')"}}
		} else if w.tensors[name] = meta; strings.Contains(d[0], "[") {
			meta["sizes"] = symInts(d[3])
		}
		arguments = append(arguments, w.argument(name))
	}
	return arguments
}

func (w graphWriter) argument(text string) object {
	text = strings.TrimSpace(text)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return object{"as_int": n}
	}
	switch _, err := strconv.ParseFloat(text, 64); {
	case err == nil:
		return object{"as_float": text}
	case text == "None":
		return object{"as_none": true}
	case text == "True" || text == "False":
		return object{"as_bool": text == "True"}
	case text[0] == '"':
		return object{"as_string": strings.Trim(text, `"`)}
	case text[0] == '[': // this list's items are unions, so it can hold anything
		return object{"as_optional_tensors": mapSlice(strings.Fields(strings.Trim(text, "[]")), w.argument)}
	case w.graphs[text] != "":
		return object{"as_graph": object{"name": text, "graph": w.graph(w.graphs[text])}}
	case w.sizes[text] != nil:
		return object{"as_sym_int": object{"as_name": text}}
	}
	return object{"as_tensor": object{"name": text}}
}

func (d draft) graph(source string) object {
	w := graphWriter{d, object{}, object{}}
	var inputs, outputs, nodes []any
	for _, line := range statementBreak.Split(strings.TrimSpace(source), -1) {
		switch keyword, rest, _ := strings.Cut(line, " "); keyword {
		case "input":
			inputs = append(inputs, w.declare(rest)...)
		case "return":
			outputs = mapSlice(strings.Split(rest, ","), func(name string) any { return w.argument(name) })
		default:
			parts := nodePattern.FindStringSubmatch(line)
			target := parts[2]
			if strings.HasPrefix(target, "higher_order.") || strings.Count(target, ".") == 2 {
				target = "torch.ops." + target
			} else if !strings.HasPrefix(target, "_operator.") {
				target = "torch.ops.aten." + target
			}
			operands := mapSlice(operandPattern.FindAllStringSubmatch(parts[3], -1), func(m []string) any {
				return object{"name": m[1], "arg": w.argument(m[2])}
			})
			nodes = append(nodes, object{"target": target, "inputs": operands, "outputs": w.declare(parts[1])})
		}
	}
	return object{"inputs": inputs, "outputs": outputs, "nodes": nodes, "tensor_values": w.tensors, "sym_int_values": w.sizes}
}

func mustJSON(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

const programPath, weightsPath = "models/model.json", "data/weights/model_weights_config.json"

func (d draft) files(tb testing.TB) map[string][]byte {
	files, config, ranges, g := map[string][]byte{}, object{}, object{}, d.graph(d.source)
	spec := func(role string) func(any) any { return func(arg any) any { return object{role: object{"arg": arg}} } }
	inputs := mapSlice(g["inputs"].([]any), spec("user_input"))
	for name, text := range d.weights {
		t := modeltest.Tensor(tb, text)
		sizes, strides, stride := "", "", 1
		for axis := t.Rank() - 1; axis >= 0; axis-- {
			sizes, strides, stride = fmt.Sprint(t.Size(axis), " ", sizes), fmt.Sprint(stride, " ", strides), stride*t.Size(axis)
		}
		files["data/weights/"+name] = t.Bytes()
		config["net."+name] = object{"path_name": name, "use_pickle": false, "tensor_meta": object{
			"dtype": typeCode(t.DType().String()), "sizes": symInts(sizes), "strides": symInts(strides), "storage_offset": object{"as_int": 0},
		}}
		inputs = append(inputs, object{"parameter": object{"arg": object{"name": name}, "parameter_name": "net." + name}})
	}
	for symbol, bounds := range d.ranges {
		ranges[symbol] = object{"min_val": bounds[0], "max_val": bounds[1]}
	}
	files[programPath] = mustJSON(object{
		"graph_module":      object{"graph": g, "signature": object{"input_specs": inputs, "output_specs": mapSlice(g["outputs"].([]any), spec("user_output"))}},
		"range_constraints": ranges, "guards_code": d.guards, "schema_version": object{"major": 8, "minor": 15},
	})
	files[weightsPath], files["data/constants/model_constants_config.json"] = mustJSON(object{"config": config}), []byte("{}")
	if d.edit != nil {
		d.edit(files)
	}
	return files
}

func zipped(tb testing.TB, files map[string][]byte) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range files {
		header := &zip.FileHeader{Name: "model/" + name}
		if len(content) > 1<<20 {
			header.Method = zip.Deflate
		}
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = w.Write(content)
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		tb.Fatal(err)
	}
	return data.Bytes()
}

func loadBytes(tb testing.TB, data []byte) (frontend.Module, error) {
	path := filepath.Join(tb.TempDir(), "model.pt2")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		tb.Fatal(err)
	}
	return Load(path)
}

func (d draft) tryLoad(tb testing.TB) (frontend.Module, error) {
	return loadBytes(tb, zipped(tb, d.files(tb)))
}

func (d draft) load(tb testing.TB) frontend.Module {
	tb.Helper()
	m, err := d.tryLoad(tb)
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

// replacing returns an edit that makes replacements, given in pairs, in one file of the archive.
func replacing(name string, pairs ...string) func(map[string][]byte) {
	return func(files map[string][]byte) {
		files[name] = []byte(strings.NewReplacer(pairs...).Replace(string(files[name])))
	}
}
