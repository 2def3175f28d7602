package cuda

import (
	"testing"

	"github.com/trident-compiler/trident/backend/cuda/internal/kernel"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/lower"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

type packedProduct struct {
	seed       uint64
	rows       int
	narrow     tensor.DType
	transposed bool
}

// weights returns the one constant that the product's calls read.
func (p packedProduct) weights(t *testing.T) (*plan.Buffer, identity) {
	x, w := ir.New(ir.Input, ir.Type{DType: tensor.Float32, Shape: sym.Ints(p.rows, 256)}, ir.Attr{}), ir.NewConst(kit.Must(tensor.Random(p.seed, tensor.Float32, 256, 256))(t))
	if p.transposed {
		w = w.Swap(0, 1)
	}
	g := ir.NewGraph([]*ir.Node{x}, []*ir.Node{ir.NewMatMul(tensor.Float32, x, w)}, nil, nil)
	lowered := kit.Must(lower.Lower(t.Context(), g, &lower.Options{Choose: Choose, Narrow: p.narrow}))(t)
	m := &kernel.Machine{Capability: 90, Processors: 132, SharedBytes: 227 << 10, Target: target.Target{Device: target.CUDA}, HasCuBLASLt: func() bool { return false }}
	recipes := kit.Must(m.WriteAll(lowered.Segments[0].Steps))(t)
	kept, _ := keptConstants(recipes)
	if len(kept) != 1 {
		t.Fatalf("it keeps %d constants", len(kept))
	}
	return kept[0], identify(recipes, kept)[kept[0]]
}

func TestConstantsAreBorrowedOnlyIfTheyAreTheSame(t *testing.T) {
	b, known := packedProduct{1, 64, tensor.Float16, false}.weights(t)
	held := &block{bytes: footprint(b).Eval(nil), addresses: map[identity]uint64{known: 4096}, users: 1}
	held.offer()
	for p, same := range map[packedProduct]bool{
		{1, 64, tensor.Float16, false}: true, {1, 500, tensor.Float16, false}: true,
		{2, 64, tensor.Float16, false}: false, {1, 64, tensor.BFloat16, false}: false, {1, 64, tensor.Float16, true}: false,
	} {
		b, id := p.weights(t)
		d := &device{constants: map[*plan.Buffer]uint64{}}
		if missing := d.borrow([]*plan.Buffer{b}, map[*plan.Buffer]identity{b: id}); len(missing) == 0 != same || d.constants[b] == 4096 != same {
			t.Errorf("%+v: %d constants are missing", p, len(missing))
		}
	}
	if freed := [3]bool{held.leave(), held.leave(), held.leave()}; freed != [3]bool{2: true} {
		t.Error("the block is not freed by the last of its three users")
	}
}
