// Command tokens times a decoder whose past is kept, as it grows on a GPU. Each token then has a length
// that is new, so the host binds and launches every step. It prints that time beside the time of a
// length that comes again, which is one replayed graph, and what the device holds.
//
//	python bench/decoder_onnx.py MODEL.onnx && go run ./bench/tokens MODEL.onnx
//
// The model takes a token and its position.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

const capacity, stretch = 2048, 256

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: tokens MODEL.onnx")
	}
	if err := measure(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context, path string) (err error) {
	model, err := onnx.Load(path, onnx.KeepPast(1, capacity))
	if err != nil {
		return err
	}
	gpu, err := target.Parse("cuda")
	if err != nil {
		return err
	}
	e, err := aot.CompileContext(ctx, model, aot.WithTarget(gpu))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	session, err := e.NewSession()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	logits, err := cuda.GPU(0).New(e.Outputs()[0].DType, e.Outputs()[0].Shape...)
	if err != nil {
		return err
	}
	for first := 0; first < capacity; first += stretch {
		again, err := median(ctx, session, logits, func(int) int { return first + stretch/2 })
		if err != nil {
			return err
		}
		growing, err := median(ctx, session, logits, func(i int) int { return first + i })
		if err != nil {
			return err
		}
		free, total, err := cuda.GPU(0).Memory()
		if err != nil {
			return err
		}
		fmt.Printf("from %4d tokens: %v for a new length, %v for the same again; %d MiB on the device\n", first, growing, again, (total-free)>>20)
	}
	return logits.Close()
}

// median times a stretch of tokens, each after a past of the given length.
func median(ctx context.Context, s *engine.Session, logits *tensor.Tensor, past func(int) int) (time.Duration, error) {
	times := make([]time.Duration, stretch)
	for i := range times {
		length := []int64{int64(past(i))}
		id, _ := tensor.Of([]int64{int64(i)}, 1, 1) // the shapes are right
		position, _ := tensor.Of(length, 1, 1)
		scalar, _ := tensor.Of(length)
		if err := s.Set("past_length", scalar); err != nil {
			return 0, err
		}
		start := time.Now()
		if err := s.RunInto(ctx, []*tensor.Tensor{logits}, id, position); err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return times[stretch/2].Round(time.Microsecond), nil
}
