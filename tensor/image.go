package tensor

import (
	"errors"
	"image"
	"image/color"
)

// FromImage returns a picture as float32[1, 3, height, width]: its red, green and blue, from 0 to 1.
// Transparency is dropped, and the colour under it is kept.
func FromImage(picture image.Image) (*Tensor, error) {
	if picture == nil {
		return nil, errors.New("the image is nil")
	}
	bounds := picture.Bounds()
	t, err := New(Float32, 1, 3, bounds.Dy(), bounds.Dx())
	if err != nil {
		return nil, err
	}
	values, area := view[float32](t), t.count/3
	for i := range area {
		for channel, level := range levels(picture.At(bounds.Min.X+i%bounds.Dx(), bounds.Min.Y+i/bounds.Dx())) {
			values[channel*area+i] = level
		}
	}
	return t, nil
}

func levels(pixel color.Color) [3]float32 {
	if c, ok := pixel.(color.NRGBA); ok { // converting it would multiply by its alpha, and lose the colour
		return [3]float32{float32(c.R) / 0xff, float32(c.G) / 0xff, float32(c.B) / 0xff}
	}
	c := color.NRGBA64Model.Convert(pixel).(color.NRGBA64)
	return [3]float32{float32(c.R) / 0xffff, float32(c.G) / 0xffff, float32(c.B) / 0xffff}
}
