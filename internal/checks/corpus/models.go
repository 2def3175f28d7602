package corpus

import (
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/tensor"
)

var (
	batch  = Dim{"batch", 1, 6}
	length = Dim{"length", 1, 150}
	weight = demo.Weight
)

// Architectures returns small models of the usual kinds.
func Architectures() []Case {
	return []Case{
		{"class token", demo.NewQKV(96), X(Dim{"batch", 1, 32}, 20, 96)},
		{"mlp", nn.Sequential{demo.Linear(1, 40, 200), nn.Func(f.Value.Gelu), demo.Linear(2, 200, 33), nn.Func(f.Value.Relu), demo.Linear(3, 33, 10)},
			X(batch, length, 40)},
		{"transformer block", newBlock(128, 2), X(batch, length, 128)},
		{"masked encoder", f.Named(encoder, "ids"), []Input{{Name: "ids", DType: tensor.Int64, Axes: []any{batch, length}, Below: 50}}},
		{"residual convnet", convnet, X(batch, 3, Dim{"height", 9, 40}, Dim{"width", 9, 29})},
	}
}

// A block is a pre-norm transformer layer with separate projections, as exporters write it.
type block struct {
	heads                  int
	norm                   nn.LayerNorm
	q, k, v, out, up, down nn.Linear
}

func newBlock(width, heads int) *block {
	return &block{
		heads: heads, norm: nn.LayerNorm{Weight: weight(1, width), Bias: weight(2, width)},
		q: demo.Linear(3, width, width), k: demo.Linear(4, width, width), v: demo.Linear(5, width, width),
		out: demo.Linear(6, width, width), up: demo.Linear(7, width, 3*width), down: demo.Linear(8, 3*width, width),
	}
}

func (b *block) Forward(x f.Value) f.Value { return b.attend(x, f.Value{}) }

func (b *block) attend(x, mask f.Value) f.Value {
	h := b.norm.Forward(x)
	heads := func(l nn.Linear) f.Value {
		return l.Forward(h).Reshape(x.Size(0), x.Size(1), b.heads, -1).Transpose(1, 2)
	}
	mixed := f.Attention(heads(b.q), heads(b.k), heads(b.v), f.AttentionOptions{Mask: mask, Scale: 0.05})
	x = x.Add(b.out.Forward(mixed.Transpose(1, 2).Flatten(2, 3)))
	return x.Add(b.down.Forward(b.up.Forward(b.norm.Forward(x)).Gelu()))
}

// encoder treats the low ids as padding, so that a short row may have no key to attend to.
func encoder(ids f.Value) f.Value {
	x := weight(9, 50, 48).Take(0, ids).Add(weight(10, 150, 48).Narrow(0, 0, ids.Size(1)))
	return newBlock(48, 3).attend(x, ids.Greater(20).Unsqueeze(1, 2))
}

func conv(x f.Value, seed uint64, out, kernel, stride, groups int) f.Value {
	in, _ := x.Size(1).Static()
	return nn.Conv{Weight: weight(seed, out, in/groups, kernel, kernel), Bias: weight(seed+100, out), Groups: groups,
		Window: f.Window{Strides: []int{stride}, Pads: []int{kernel / 2}}}.Forward(x)
}

func convnet(x f.Value) f.Value {
	x = conv(x, 1, 24, 7, 2, 1).Relu().MaxPool([]int{3}, f.Window{Strides: []int{2}, Pads: []int{1}})
	x = conv(conv(x, 2, 72, 1, 1, 1).Relu(), 3, 40, 3, 2, 1).Add(conv(x, 4, 40, 1, 2, 1)).Relu()
	x = f.Cat(1, conv(x, 5, 40, 3, 1, 40).Silu(), conv(x, 6, 12, 3, 1, 4))
	return demo.Linear(7, 52, 10).Forward(x.Mean(2, 3))
}
