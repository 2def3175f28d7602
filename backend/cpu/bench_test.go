package cpu

import (
	"fmt"
	"testing"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/tensor"
)

// benchmark times a step under each set of kernels. The -cpu flag sets the number of threads.
func benchmark(b *testing.B, name string, build func(r *rig) (s *plan.Step, multiplyAdds int)) {
	for _, kernels := range kernel.Available() {
		b.Run(name+"/"+kernels.Name, func(b *testing.B) {
			r := newRig(b, 1)
			step, multiplyAdds := build(r)
			s := r.bind(&device{kernels: kernels}, nil, step)
			for b.Loop() {
				if err := s.Launch(b.Context(), s.blocks); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(2*float64(multiplyAdds)*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
		})
	}
}

func BenchmarkMatMul(b *testing.B) {
	for _, size := range [][3]int{{96, 128, 64}, {197, 768, 2304}, {788, 3072, 768}, {16, 384, 1536}, {1, 2048, 1000}, {3136, 64, 256}, {49, 2048, 512}} {
		m, k, n := size[0], size[1], size[2]
		benchmark(b, fmt.Sprintf("%dx%dx%d", m, k, n), func(r *rig) (*plan.Step, int) {
			inputs := []plan.Operand{r.dense(plan.External, tensor.Float32, m, k), r.dense(plan.Constant, tensor.Float32, k, n)}
			return r.plain(&plan.Step{Op: ir.MatMul, Inputs: inputs}, tensor.Float32, m, n), m * k * n
		})
	}
}

func BenchmarkConv(b *testing.B) {
	for _, c := range []struct{ side, in, out, taps, step, groups int }{
		{224, 3, 64, 7, 2, 1}, {224, 3, 16, 3, 2, 1}, {56, 64, 64, 3, 1, 1}, {28, 128, 128, 3, 1, 1}, {14, 256, 256, 3, 1, 1},
		{7, 512, 512, 3, 1, 1}, {56, 128, 128, 3, 2, 1}, {112, 16, 16, 3, 1, 16}, {56, 72, 72, 3, 1, 72}, {7, 960, 960, 5, 1, 960},
	} {
		benchmark(b, fmt.Sprintf("%v", c), func(r *rig) (*plan.Step, int) {
			padding := []int{c.taps / 2, c.taps / 2}
			g := &ir.Geometry{Strides: []int{c.step, c.step}, Dilations: []int{1, 1}, Before: padding, After: padding, Groups: c.groups}
			s, shape := r.conv(plan.Constant, g, []int{1, c.side, c.side, c.in}, []int{c.out, c.taps, c.taps, c.in / c.groups})
			return r.plain(s, tensor.Float32, shape...), count(shape) * c.taps * c.taps * c.in / c.groups
		})
	}
}

func BenchmarkAttention(b *testing.B) {
	for _, size := range [][2]int{{197, 64}, {128, 32}, {2048, 64}} {
		const heads = 12
		length, depth := size[0], size[1]
		benchmark(b, fmt.Sprintf("%dx%d", length, depth), func(r *rig) (*plan.Step, int) {
			q := r.dense(plan.External, tensor.Float32, 1, heads, length, depth)
			s := &plan.Step{Op: ir.Attention, Attr: ir.Attr{Scalar: 0.125}, Inputs: []plan.Operand{q, q, q}}
			return r.plain(s, tensor.Float32, 1, length, heads, depth), 2 * heads * length * length * depth
		})
	}
}
