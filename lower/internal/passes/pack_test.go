package passes

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/irtest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func randomConst(t *testing.T, dtype tensor.DType, shape ...int) *ir.Node {
	return ir.NewConst(kit.Must(tensor.Random(uint64(len(shape)), dtype, shape...))(t))
}

func TestPackedWeightsAreSpelledOutButNeverFolded(t *testing.T) {
	onlyMatMul := &Options{Choose: func(n *ir.Node) (string, error) {
		return "", map[bool]error{true: errors.ErrUnsupported}[n.Op != ir.MatMul]
	}}
	for _, bits := range []int{2, 4, 8} {
		p := ir.Packing{Bits: bits, Block: 16}
		integers := randomConst(t, tensor.Uint8, 5, 3, p.BlockBytes())
		for i := range integers.Data.Bytes() {
			integers.Data.Bytes()[i] = byte(i * 37)
		}
		scales := irtest.Const([]float32{1, 2, 4, 1, 2, 4, 1, 2, 4, 1, 2, 4, 1, 2, -1}, 5, 3)
		for _, weights := range [][]*ir.Node{{integers, scales}, {integers, scales, scales}} {
			if g := run(t, Decompose, onlyMatMul, ir.NewPackedMatMul(tensor.Float32, p, irtest.Input(2, 41), weights...)); strings.Contains(irtest.Ops(g), "Packed") {
				t.Errorf("it was not spelled out:\n%v", g)
			}
			expectOps(t, Simplify, ir.NewPackedMatMul(tensor.Float32, p, randomConst(t, tensor.Float32, 2, 41), weights...), "PackedMatMul")
		}
	}
}

func TestPackingWeightsLosesWhatItsBitsImply(t *testing.T) {
	for bits, limit := range map[int]float64{4: 0.1, 8: 0.007} {
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.BFloat16} {
			table, x := randomConst(t, dtype, 70, 100), randomConst(t, dtype, 9, 100)
			rows := irtest.Const([]int64{3, 69}, 2, 1).Broadcast(sym.Ints(2, 100))
			before := irtest.Graph(ir.NewMatMul(dtype, x, table.Swap(0, 1)), ir.NewMatMul(dtype, x, randomConst(t, dtype, 100, 20)),
				ir.New(ir.Gather, ir.Type{DType: dtype, Shape: rows.Shape}, ir.Attr{Axes: []int{0}}, table, rows))
			after := PackWeights(before, &Options{Packing: ir.Packing{Bits: bits, Block: 32}})
			kit.OK(t, after.Verify())
			if strings.Contains(after.String(), "[70, 100]") || strings.Count(irtest.Ops(after), "PackedMatMul") != 2 {
				t.Errorf("float weights remain:\n%v", after)
			}
			got := kit.Must(reference.Run(after, nil))(t)
			for i, want := range kit.Must(reference.Run(before, nil))(t) {
				if loss := relativeError(t, got[i], want); !(loss < limit) {
					t.Errorf("%d bits, %v: output %d is off by %v", bits, dtype, i, loss)
				}
			}
		}
	}
}

func relativeError(t *testing.T, got, want *tensor.Tensor) float64 {
	values := func(x *tensor.Tensor) []float64 {
		return kit.Must(tensor.Data[float64](kit.Must(x.Convert(tensor.Float64))(t)))(t)
	}
	var lost, total float64
	exact := values(want)
	for i, v := range values(got) {
		lost, total = math.Hypot(lost, v-exact[i]), math.Hypot(total, exact[i])
	}
	return lost / total
}

func TestPinnedAndInfiniteWeightsStayFloats(t *testing.T) {
	pinned, infinite := ir.NewMatMul(tensor.Float32, irtest.Input(1, 64), randomConst(t, tensor.Float32, 64, 3)), randomConst(t, tensor.Float32, 64, 2)
	pinned.Origin, kit.Must(tensor.Data[float32](infinite.Data))(t)[77] = "head", float32(math.Inf(1))
	options := &Options{Packing: ir.Packing{Bits: 4, Block: 32}, Unpacked: map[string]bool{"head": true}}
	if g := run(t, PackWeights, options, pinned, ir.NewMatMul(tensor.Float32, irtest.Input(1, 64), infinite)); irtest.Ops(g) != "MatMul MatMul" {
		t.Errorf("got\n%v", g)
	}
}
