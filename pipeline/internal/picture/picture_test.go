package picture

import (
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"slices"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/pipeline/internal/arch"
)

func preparer(t *testing.T, settings string) (*Preparer, error) {
	return New(kit.Must(arch.ParseConfig("settings", []byte(settings)))(t))
}

func TestAnImageIsCroppedAtItsCentreAndNormalized(t *testing.T) {
	p := kit.Must(preparer(t, `{"image_processor_type": "ConvNextImageProcessor", "size": 1, "crop_pct": 1, "do_rescale": false, "image_mean": [1, 2, 3], "image_std": 2}`))(t)
	source, pixels := image.NewNRGBA(image.Rect(5, 5, 8, 6)), make([]float32, 3)
	source.SetNRGBA(6, 5, color.NRGBA{R: 11, G: 22, B: 33}) // transparent, which is ignored
	if kit.OK(t, p.Prepare(pixels, source)); !slices.Equal(pixels, []float32{5, 10, 15}) {
		t.Errorf("the pixels are %v", pixels)
	}
	kit.OK(t, p.Prepare(pixels, image.NewPaletted(image.Rect(0, 0, 2, 2), nil)))
	kit.Refused[error](t, p.Prepare(pixels, image.NewUniform(color.Black)), "limit")
	kit.Refused[error](t, kit.Err(preparer(t, `{"image_processor_type": "DetrImageProcessor"}`)), "Detr")
	kit.Refused[error](t, kit.Err(preparer(t, `{"size": {"shortest_edge": 9}}`)), "no fixed size")
}

func TestAPhotographIsTurnedUpright(t *testing.T) {
	var file bytes.Buffer
	kit.OK(t, jpeg.Encode(&file, image.NewGray(image.Rect(0, 0, 4, 2)), nil))
	const quarterTurn = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	if size := kit.Must(Decode(slices.Insert(file.Bytes(), 2, []byte(quarterTurn)...)))(t).Bounds().Size(); size != image.Pt(2, 4) {
		t.Errorf("the size is %v", size)
	}
	kit.Refused[error](t, kit.Err(Decode([]byte("some text"))), "JPEG")
}
