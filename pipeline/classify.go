package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/pipeline/internal/arch"
	"github.com/trident-compiler/trident/pipeline/internal/picture"
	"github.com/trident-compiler/trident/tensor"
)

// A Classifier gives labels to texts or to images, whichever its model takes.
type Classifier struct {
	labels []string
	score  func(logits []float32)

	texts *encoder

	images   *engine.Engine
	preparer *picture.Preparer
}

// A Label is one of a model's classes. Its score is a probability, unless the model is one of regression.
type Label struct {
	Name  string
	Score float32
}

// NewClassifier loads and compiles a model that classifies sequences or images.
func NewClassifier(ctx context.Context, model string, options Options) (*Classifier, error) {
	return load(ctx, model, options, (*source).classifier)
}

// labels returns the names of the classes. transformers leaves out its default, which is two.
func (s *source) labels() []string {
	names := arch.Setting[map[string]string](s.config, "id2label", nil)
	labels := make([]string, cmp.Or(len(names), s.config.Size("num_labels", 2)))
	for i := range labels {
		labels[i] = cmp.Or(names[strconv.Itoa(i)], fmt.Sprint("LABEL_", i))
	}
	return labels
}

func (s *source) classifier() (c *Classifier, err error) {
	c = &Classifier{labels: s.labels(), score: softmax}
	problem := arch.OneOf(s.config, "problem_type", "single_label_classification", "multi_label_classification", "regression")
	if problem == "regression" {
		c.score = func([]float32) {}
	} else if problem == "multi_label_classification" || len(c.labels) == 1 {
		c.score = func(logits []float32) {
			for i, logit := range logits {
				logits[i] = sigmoid(logit)
			}
		}
	}
	switch {
	case s.isA(imageClassifier):
		c.images, c.preparer, err = s.imageClassifier()
	case s.isA(textClassifier), s.classes() == nil:
		c.texts, err = s.textClassifier()
	default:
		err = s.unfit("classify", "Bert"+textClassifier+" or ViT"+imageClassifier)
	}
	return c, err
}

func (s *source) checkLogits(logits frontend.Value) frontend.Value {
	if labels := len(s.labels()); logits.Rank() != 2 || logits.Size(1) != frontend.DimOf(labels) {
		frontend.Failf("the model gives %v, but config.json has %d labels", logits, labels)
	}
	return logits
}

func (s *source) textClassifier() (*encoder, error) {
	n, err := s.textNetwork()
	if err != nil {
		return nil, err
	}
	modules, err := s.modules()
	cutAt := 0
	if len(modules) == 1 && modules[0].Path == "" { // as sentence-transformers saves a cross-encoder
		cutAt, _, err = s.enterTransformer(modules[0])
	}
	if err != nil {
		return nil, err
	}
	return s.encoder(n, func(w arch.Weights, text arch.Text) frontend.Value { return s.checkLogits(n.ClassifyText(w, text)) }, cutAt)
}

// imageBatch is how many images run at once.
const imageBatch = 16

func (s *source) imageClassifier() (*engine.Engine, *picture.Preparer, error) {
	const file = "preprocessor_config.json"
	n, err := s.network()
	if err == nil {
		err = s.importONNX(&n)
	}
	if err != nil {
		return nil, nil, err
	} else if n.ClassifyImage == nil {
		return nil, nil, s.unfit("read images", "ViT"+imageClassifier)
	}
	if found, err := s.find(file); found == "" {
		return nil, nil, cmp.Or(err, s.lacks(file, "save its image processor in the same folder"))
	}
	settings, err := s.readSettings(file)
	if err != nil {
		return nil, nil, err
	}
	preparer, err := picture.New(settings)
	if err != nil {
		return nil, nil, err
	}
	shape := func(batch int) []int { return []int{batch, 3, preparer.Size.Y, preparer.Size.X} }
	forward := func(pixels frontend.Value) frontend.Value { return s.checkLogits(n.ClassifyImage(n.weights, pixels)) }
	e, err := s.compile(forward, aot.Input{Min: shape(1), Max: shape(imageBatch)})
	return e, preparer, err
}

// TakesImages reports whether the model is one for images, and not for texts.
func (c *Classifier) TakesImages() bool {
	c = cmp.Or(c, &Classifier{})
	return c.images != nil
}

// Classify returns all the labels of each text, the likeliest first.
func (c *Classifier) Classify(ctx context.Context, texts ...string) ([][]Label, error) {
	c = cmp.Or(c, &Classifier{})
	if c.TakesImages() {
		return nil, inputError{errors.New("the model takes images\n  fix: call ClassifyImages")}
	}
	rows, _, err := c.texts.encode(ctx, nil, texts)
	return c.label(rows), err
}

// ClassifyImages returns all the labels of each image, the likeliest first. The images may have any sizes.
func (c *Classifier) ClassifyImages(ctx context.Context, images ...image.Image) ([][]Label, error) {
	return c.classifyImages(ctx, len(images), func(i int) (image.Image, error) { return images[i], nil })
}

// ClassifyFiles is [Classifier.ClassifyImages] for JPEG, PNG, WebP, GIF, BMP and TIFF files. It holds only a
// few at a time, and turns a JPEG upright as its EXIF data says.
func (c *Classifier) ClassifyFiles(ctx context.Context, paths ...string) ([][]Label, error) {
	return c.classifyImages(ctx, len(paths), func(i int) (image.Image, error) {
		data, err := os.ReadFile(paths[i])
		if err != nil {
			return nil, err
		}
		decoded, err := picture.Decode(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", paths[i], err)
		}
		return decoded, nil
	})
}

func (c *Classifier) classifyImages(ctx context.Context, count int, get func(i int) (image.Image, error)) (labels [][]Label, _ error) {
	c = cmp.Or(c, &Classifier{})
	if !c.TakesImages() {
		return nil, inputError{errors.New("the model does not take images\n  fix: call Classify")}
	}
	size := c.preparer.Size
	each := 3 * size.Y * size.X
	for first := 0; first < count; first += imageBatch {
		batch := min(count-first, imageBatch)
		pixels := make([]float32, batch*each)
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for i := range batch {
			group.Go(func() error {
				source, err := get(first + i)
				if err == nil {
					err = c.preparer.Prepare(pixels[i*each:], source)
				}
				if err != nil {
					return inputError{fmt.Errorf("image %d of %d: %w", first+i+1, count, err)}
				}
				return nil
			})
		}
		input, err := tensor.Of(pixels, batch, 3, size.Y, size.X)
		if err = cmp.Or(group.Wait(), err); err == nil {
			input, err = input.Convert(c.images.Inputs()[0].DType)
		}
		if err != nil {
			return nil, err
		}
		rows, err := firstAsRows(c.images.Run(ctx, input))
		if err != nil {
			return nil, err
		}
		labels = append(labels, c.label(rows)...)
	}
	return labels, nil
}

func (c *Classifier) label(rows [][]float32) (all [][]Label) {
	for _, row := range rows {
		c.score(row)
		labels := make([]Label, len(row))
		for i, score := range row {
			labels[i] = Label{c.labels[i], score}
		}
		slices.SortStableFunc(labels, func(a, b Label) int { return cmp.Compare(b.Score, a.Score) })
		all = append(all, labels)
	}
	return all
}

// Close releases the model's memory.
func (c *Classifier) Close() error {
	c = cmp.Or(c, &Classifier{})
	if c.TakesImages() {
		return c.images.Close()
	}
	return c.texts.close()
}

func sigmoid(x float32) float32 { return float32(1 / (1 + math.Exp(-float64(x)))) }

func softmax(logits []float32) {
	largest, sum := slices.Max(logits), 0.0
	for _, logit := range logits {
		sum += math.Exp(float64(logit - largest))
	}
	for i, logit := range logits {
		logits[i] = float32(math.Exp(float64(logit-largest)) / sum)
	}
}
