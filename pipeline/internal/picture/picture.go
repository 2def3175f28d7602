// Package picture turns images into a model's pixels, as its preprocessor_config.json says.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"
	"strings"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/webp" // for Decode

	"github.com/trident-compiler/trident/pipeline/internal/arch"
)

// maxPixels bounds an image before and after resizing, as a small file can describe a vast one.
const maxPixels = 200_000_000

// Decode reads an image, and turns it upright as its EXIF data says.
func Decode(data []byte) (image.Image, error) {
	header, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%w\n  fix: give a JPEG, PNG, WebP, GIF, BMP or TIFF file", err)
	}
	if err := checkSize(image.Pt(header.Width, header.Height)); err != nil {
		return nil, err
	}
	return imaging.Decode(bytes.NewReader(data), imaging.AutoOrientation(true))
}

func checkSize(size image.Point) error {
	if size.X < 1 || size.Y < 1 || size.X > maxPixels/size.Y {
		return fmt.Errorf("an image of %d by %d is empty, or beyond the limit of %d pixels", size.X, size.Y, maxPixels)
	}
	return nil
}

// A Preparer resizes, crops and normalizes.
type Preparer struct {
	// Size is that of the result.
	Size image.Point

	resize       image.Point // zero, if shortest is not
	shortest     int
	filter       imaging.ResampleFilter
	scale, shift [3]float64
}

// filters has Pillow's numbers.
var filters = map[int]imaging.ResampleFilter{0: imaging.NearestNeighbor, 1: imaging.Lanczos, 2: imaging.Linear, 3: imaging.CatmullRom}

// A family is one of transformers' processors, with what it does where its file does not say.
type family struct {
	name              string
	edge, filter      int
	byShortest, crops bool
	mean, deviation   []float64
}

var (
	half                    = []float64{0.5}
	clipMean, clipDeviation = []float64{0.48145466, 0.4578275, 0.40821073}, []float64{0.26862954, 0.26130258, 0.27577711}

	families = []family{
		{name: "ViT", edge: 224, filter: 2, mean: half, deviation: half},
		{name: "ConvNext", edge: 384, filter: 3, byShortest: true, mean: half, deviation: half},
		{name: "DeiT", edge: 256, filter: 3, crops: true, mean: half, deviation: half},
		{name: "Beit", edge: 224, filter: 3, mean: half, deviation: half},
		{name: "Bit", edge: 224, filter: 3, byShortest: true, crops: true, mean: clipMean, deviation: clipDeviation},
		{name: "CLIP", edge: 224, filter: 3, byShortest: true, crops: true, mean: clipMean, deviation: clipDeviation},
	}
)

// New reads a preprocessor_config.json.
func New(c *arch.Config) (*Preparer, error) {
	arch.OneOf(c, "do_resize", true)
	c.Absent("do_pad", "do_flip_channel_order", "rescale_offset", "include_top")
	kind := arch.Setting(c, "image_processor_type", arch.Setting(c, "feature_extractor_type", "ViTImageProcessor"))
	at := slices.IndexFunc(families, func(f family) bool {
		return strings.HasPrefix(kind, f.name+"Image") || strings.HasPrefix(kind, f.name+"Feature")
	})
	if at < 0 {
		return nil, fmt.Errorf("the image processor %.64q is not supported", kind)
	}
	f, p := families[at], &Preparer{}
	p.resize, p.shortest = readSize(c, "size", f.edge, arch.Setting(c, "default_to_square", !f.byShortest))
	if p.Size = p.resize; f.name == "ConvNext" {
		const warpedFrom = 384
		edge := max(p.shortest, p.resize.X)
		p.Size, p.resize, p.shortest = image.Pt(edge, edge), image.Pt(edge, edge), 0
		if edge < warpedFrom {
			p.resize, p.shortest = image.Point{}, int(float64(edge)/arch.Setting(c, "crop_pct", 0.875))
		}
		c.Absent("do_center_crop")
	} else if arch.Setting(c, "do_center_crop", f.crops) {
		p.Size, _ = readSize(c, "crop_size", 224, true)
	}
	p.filter = filters[arch.OneOf(c, "resample", f.filter, 0, 1, 2, 3)]
	p.readNormalization(c, f)
	if err := c.Err(); err != nil {
		return nil, err
	}
	if checkSize(p.Size) != nil || p.Size.X > max(p.resize.X, p.shortest) || p.Size.Y > max(p.resize.Y, p.shortest) {
		return nil, errors.New("the image processor gives images of no fixed size, or pads them, which is not supported")
	}
	return p, nil
}

// readSize takes a plain number for the edge of a square, or else for the shortest edge.
func readSize(c *arch.Config, key string, edge int, square bool) (size image.Point, shortest int) {
	if !c.IsObject(key) {
		if edge = c.Size(key, edge); square {
			return image.Pt(edge, edge), 0
		}
		return image.Point{}, edge
	}
	sizes := c.Object(key)
	if sizes.Absent("longest_edge"); sizes.Has("shortest_edge") {
		return image.Point{}, sizes.Size("shortest_edge", 0)
	}
	return image.Pt(sizes.Size("width", 0), sizes.Size("height", 0)), 0
}

func (p *Preparer) readNormalization(c *arch.Config, f family) {
	factor := 1.0
	if arch.Setting(c, "do_rescale", true) {
		factor = arch.Setting(c, "rescale_factor", 1.0/math.MaxUint8)
	}
	perChannel := func(key string, values []float64, channel int) float64 {
		if given := arch.List[float64](c, key); len(given) > 0 {
			values = given
		}
		return values[channel%len(values)]
	}
	for i := range p.scale {
		if p.scale[i] = factor; arch.Setting(c, "do_normalize", true) {
			deviation := perChannel("image_std", f.deviation, i)
			p.scale[i], p.shift[i] = factor/deviation, -perChannel("image_mean", f.mean, i)/deviation
		}
	}
}

// Prepare fills pixels, which is [3, height, width].
func (p *Preparer) Prepare(pixels []float32, source image.Image) error {
	if source == nil {
		return errors.New("the image is nil")
	}
	from, to := source.Bounds().Size(), p.resize
	if err := checkSize(from); err != nil {
		return err
	}
	if p.shortest != 0 {
		to = from.Mul(p.shortest).Div(min(from.X, from.Y))
	}
	if err := checkSize(to); err != nil {
		return fmt.Errorf("once resized, %w", err)
	}
	if paletted, ok := source.(*image.Paletted); ok { // whose pixels, in a damaged file, may lie beyond its palette
		padded := *paletted
		padded.Palette = slices.Concat(paletted.Palette, slices.Repeat(color.Palette{color.Black}, 256))[:256]
		source = &padded
	}
	opaque := imaging.Clone(source) // Pillow drops transparency, where a resize would weigh by it
	for i := 3; i < len(opaque.Pix); i += 4 {
		opaque.Pix[i] = math.MaxUint8
	}
	resized, corner := imaging.Resize(opaque, to.X, to.Y, p.filter), to.Sub(p.Size).Div(2)
	for channel := range 3 {
		for y := range p.Size.Y {
			row := resized.Pix[resized.PixOffset(corner.X, corner.Y+y):]
			for x := range p.Size.X {
				pixels[(channel*p.Size.Y+y)*p.Size.X+x] = float32(float64(row[4*x+channel])*p.scale[channel] + p.shift[channel])
			}
		}
	}
	return nil
}
