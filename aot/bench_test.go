package aot_test

import (
	"fmt"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend/onnx"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

// A pattern writes the i-th repeat of a graph's part, which reads the value in and gives out.
type pattern struct {
	name   string
	nodes  int
	repeat func(b *testing.B, i int, in, out string) []onnxtest.Part
}

var patterns = []pattern{
	{"elementwise", 1, func(_ *testing.B, i int, in, out string) []onnxtest.Part {
		return []onnxtest.Part{onnxtest.Node([]string{"Sin", "Tanh"}[i%2], in, out)}
	}},
	{"residual", 4, func(b *testing.B, _ int, in, out string) []onnxtest.Part {
		return []onnxtest.Part{onnxtest.Initializer(out+"w", kit.Random(b, 8, 8)), onnxtest.Node("MatMul", in+","+out+"w", out+"a"),
			onnxtest.Node("Relu", out+"a", out+"b"), onnxtest.Node("Add", in+","+out+"b", out+"c"), onnxtest.Node("Softmax", out+"c", out)}
	}},
	{"reshapes", 4, func(_ *testing.B, _ int, in, out string) []onnxtest.Part {
		return []onnxtest.Part{onnxtest.Node("Shape", in, out+"s"), onnxtest.Node("Transpose", in, out+"a"),
			onnxtest.Node("Reshape", out+"a,"+out+"s", out+"b"), onnxtest.Node("Sin", out+"b", out)}
	}},
	// Every value is read again at the end, so all are alive at once.
	{"skips", 2, func(_ *testing.B, _ int, in, out string) []onnxtest.Part {
		return []onnxtest.Part{onnxtest.Node("Softmax", in, out)}
	}},
	{"sizes from data", 4, func(_ *testing.B, _ int, in, out string) []onnxtest.Part {
		return []onnxtest.Part{onnxtest.Node("NonZero", in, out+"a"), onnxtest.Node("ReduceSum", out+"a", out+"b"),
			onnxtest.Node("CastLike", out+"b,"+in, out+"c"), onnxtest.Node("Add", in+","+out+"c", out)}
	}},
}

func (p pattern) model(b *testing.B, nodes int) []byte {
	parts, last := []onnxtest.Part{onnxtest.Input("v0", tensor.Float32, "batch", 8)}, "v0"
	for i := range nodes / p.nodes {
		out := fmt.Sprint("v", i+1)
		parts, last = append(parts, p.repeat(b, i, last, out)...), out
	}
	for i := nodes/p.nodes - 1; p.name == "skips" && i >= 0; i-- {
		out := fmt.Sprint("sum", i)
		parts, last = append(parts, onnxtest.Node("Add", fmt.Sprint(last, ",v", i), out)), out
	}
	return onnxtest.Model(17, append(parts, onnxtest.Outputs(last))...)
}

// BenchmarkBuild reads and builds ONNX graphs of two sizes. The time per node should not grow.
func BenchmarkBuild(b *testing.B) {
	for _, p := range patterns {
		for _, nodes := range []int{2000, 20000} {
			b.Run(fmt.Sprint(p.name, "/", nodes), func(b *testing.B) {
				file := p.model(b, nodes)
				for b.Loop() {
					e := kit.Must(aot.Compile(kit.Must(onnx.Parse(file))(b), aot.Input{Min: []int{1, 8}, Max: []int{32, 8}}, onCPU))(b)
					kit.OK(b, e.Close())
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*nodes), "µs/node")
			})
		}
	}
}
