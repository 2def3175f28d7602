package tensor_test

import (
	"image"
	"image/color"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/tensor"
)

func TestSlicesArePaddedAndJoined(t *testing.T) {
	of := func(data []int64, shape ...int) *tensor.Tensor { return kit.Must(tensor.Of(data, shape...))(t) }
	x := of([]int64{1, 2, 3, 4, 5, 6}, 2, 3)
	right, nothing := kit.Must(x.Slice(1, 1, 3))(t), kit.Must(x.Slice(1, 3, 3))(t)
	got := []*tensor.Tensor{right, kit.Must(x.Slice(0, 1, 2))(t), kit.Must(right.Pad(1, 1, 2, -1))(t), kit.Must(nothing.Pad(1, 0, 1, 7))(t),
		kit.Must(tensor.Concat(1, right, nothing, x, nothing))(t), kit.Must(tensor.Concat(0, right, right))(t)}
	kit.Same(t, got, of([]int64{2, 3, 5, 6}, 2, 2), of([]int64{4, 5, 6}, 1, 3), of([]int64{-1, 2, 3, -1, -1, -1, 5, 6, -1, -1}, 2, 5), of([]int64{7, 7}, 2, 1),
		of([]int64{2, 3, 1, 2, 3, 5, 6, 4, 5, 6}, 2, 5), of([]int64{2, 3, 5, 6, 2, 3, 5, 6}, 4, 2))

	refusal := func(_ *tensor.Tensor, err error) error { return err }
	for i, err := range []error{refusal(x.Slice(2, 0, 0)), refusal(x.Slice(1, 2, 4)), refusal(x.Pad(0, -1, 0, 0)), refusal(tensor.Concat(0)),
		refusal(tensor.Concat(0, x, right)), refusal(tensor.Concat(0, x, nil)), refusal(tensor.FromImage(nil))} {
		if err == nil {
			t.Errorf("mistake %d was taken", i)
		}
	}
}

func TestAnImageBecomesPlanesOfColour(t *testing.T) {
	picture := image.NewNRGBA(image.Rect(5, 7, 7, 8))
	picture.Set(5, 7, color.NRGBA{255, 0, 51, 255})
	picture.Set(6, 7, color.NRGBA{0, 255, 102, 0})
	grey := image.NewGray(image.Rect(0, 0, 1, 2))
	grey.Pix[1] = 51
	kit.Same(t, []*tensor.Tensor{kit.Must(tensor.FromImage(picture))(t), kit.Must(tensor.FromImage(grey))(t)},
		kit.Must(tensor.Of([]float32{1, 0, 0, 1, 0.2, 0.4}, 1, 3, 1, 2))(t), kit.Must(tensor.Of([]float32{0, 0.2, 0, 0.2, 0, 0.2}, 1, 3, 2, 1))(t))
}
