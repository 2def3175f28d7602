// Command pipeline optimises two models in place. The second one's batch is the number of objects
// that the first one finds. The first run optimises; later ones load what it left in the workspace.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/optimize"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

type recognizer struct {
	optimize.Pipeline
	detector, classifier *optimize.Module
}

func newRecognizer() *recognizer {
	r := &recognizer{}
	r.detector = r.Wrap("detector", newDetector())
	r.classifier = r.Wrap("classifier", newClassifier())
	return r
}

// recognize returns a row of class scores for each object. It is the same code before and after optimising.
func (r *recognizer) recognize(ctx context.Context, pictures *tensor.Tensor) (*tensor.Tensor, error) {
	found, err := r.detector.Run(ctx, pictures)
	if err != nil {
		return nil, err
	}
	objects, err := brightCells(found[0], found[1])
	if err != nil {
		return nil, err
	}
	logits, err := r.classifier.Run(ctx, objects)
	if err != nil {
		return nil, err
	}
	return logits[0], nil
}

func brightCells(scores, cells *tensor.Tensor) (*tensor.Tensor, error) {
	const threshold = 0.25
	values, errScores := tensor.Data[float32](scores)
	pixels, errCells := tensor.Data[float32](cells)
	if err := errors.Join(errScores, errCells); err != nil {
		return nil, err
	}
	var kept []float32
	for i, score := range values {
		if score > threshold {
			kept = append(kept, pixels[i*cellSize:][:cellSize]...)
		}
	}
	return tensor.Of(kept, len(kept)/cellSize, channels, cellSide, cellSide)
}

func samples() (all []optimize.Sample[*tensor.Tensor]) {
	for i, batch := range []int{1, 2, 2, 3, 4, 4, 6, 8} {
		all = append(all, optimize.Sample[*tensor.Tensor]{Batch: batch, Data: newPictures(batch, uint64(i))})
	}
	return all
}

func (r *recognizer) optimize(ctx context.Context, config optimize.Config) (optimize.Status, error) {
	return optimize.Optimize(ctx, &r.Pipeline, func(ctx context.Context, pictures *tensor.Tensor) error {
		_, err := r.recognize(ctx, pictures)
		return err
	}, samples(), config)
}

func run(ctx context.Context, config optimize.Config) (err error) {
	r := newRecognizer()
	defer func() { err = errors.Join(err, r.Close()) }()
	if err = r.LoadOptimized(ctx, target.Auto, config); errors.Is(err, optimize.ErrNotOptimized) {
		var status optimize.Status
		if status, err = r.optimize(ctx, config); err == nil {
			fmt.Println(status)
			err = r.LoadOptimized(ctx, target.Auto, config)
		}
	}
	if err != nil {
		return err
	}
	for _, batch := range []int{2, 20} { // the second is more than any sample had
		logits, err := r.recognize(ctx, newPictures(batch, 99))
		if err != nil {
			return err
		}
		fmt.Printf("%d pictures hold %d objects\n", batch, logits.Size(0))
	}
	return nil
}

func main() {
	workspace := flag.String("workspace", "trident-workspace", "the folder for the results")
	flag.Parse()
	if err := run(context.Background(), optimize.Config{Workspace: *workspace}); err != nil {
		log.Fatal(err)
	}
}
