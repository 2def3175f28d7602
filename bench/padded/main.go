// Command padded measures what padding costs. One engine, BERT-base with random weights and only its
// first token's result, runs a full batch and then batches of which half is padding.
//
//	usage: padded [-target T] [-batch N] [-length N] [-layers N] [-fixed] [-seconds S]
//
// Beside it runs an engine that returns the last position instead, and so can leave nothing out.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/engine"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/internal/host/stopwatch"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

const width, heads, vocabulary = 768, 12, 1000

var (
	on      = flag.String("target", "cuda -precision=fp16", "the target")
	batch   = flag.Int("batch", 32, "the sequences in a batch")
	length  = flag.Int("length", 128, "the length that they are padded to")
	depth   = flag.Int("layers", 12, "the layers of the model")
	fixed   = flag.Bool("fixed", false, "build for that batch alone, and not for 1 up to it")
	seconds = flag.Float64("seconds", 0.2, "how long to time each case")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := measure(context.Background()); err != nil {
		log.Fatal(err)
	}
}

type layer struct{ q, k, v, out, up, down nn.Linear }

// bert returns a model of ids, in which 0 is padding, that gives the result at one position.
func bert(layers []layer, position int) f.Model {
	norm := nn.LayerNorm{Weight: demo.Weight(1, width).Add(1), Bias: demo.Weight(2, width)}
	return func(ids f.Value) f.Value {
		x := norm.Forward(demo.Weight(3, vocabulary, width).Take(0, ids).Add(demo.Weight(4, *length, width)))
		options := f.AttentionOptions{Mask: ids.NotEqual(0).Unsqueeze(1, 2)}
		for _, l := range layers {
			split := func(project nn.Linear) f.Value {
				return project.Forward(x).Reshape(x.Size(0), x.Size(1), heads, -1).Transpose(1, 2)
			}
			mixed := f.Attention(split(l.q), split(l.k), split(l.v), options).Transpose(1, 2).Flatten(2, 3)
			x = norm.Forward(l.out.Forward(mixed).Add(x))
			x = norm.Forward(l.down.Forward(l.up.Forward(x).Gelu()).Add(x))
		}
		return x.Index(1, position)
	}
}

func measure(ctx context.Context) (err error) {
	t, err := target.Parse(*on)
	if err != nil {
		return err
	}
	layers := make([]layer, *depth)
	for i := range layers {
		linear := func(number, in, out int) nn.Linear { return demo.Linear(uint64(10*i+10+number), in, out) }
		layers[i] = layer{linear(0, width, width), linear(1, width, width), linear(2, width, width), linear(3, width, width),
			linear(4, width, 4*width), linear(5, 4*width, width)}
	}
	ids := aot.Input{DType: tensor.Int64, Min: []int{1, *length}, Opt: []int{*batch, *length}, Max: []int{*batch, *length}}
	if *fixed {
		ids.Min = ids.Max
	}
	var engines []*engine.Engine
	for _, position := range []int{0, -1} {
		var e *engine.Engine
		if e, err = aot.CompileContext(ctx, bert(layers, position), aot.WithTarget(t), ids); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, e.Close()) }()
		engines = append(engines, e)
	}
	return report(ctx, engines, t)
}

func report(ctx context.Context, engines []*engine.Engine, t target.Target) error {
	source, half := rand.New(rand.NewPCG(1, 2)), (*length+1)/2
	same := func(tokens, count int) []int { return slices.Repeat([]int{tokens}, count) }
	uneven := same(half, *batch)
	for i := 1; i < *batch; i += 2 {
		moved := source.IntN(half)
		uneven[i-1], uneven[i] = half+moved, half-moved
	}
	fmt.Printf("%-32s %12s %9s %16s\n", "batch", "first token", "of full", "nothing left out")
	var full time.Duration
	for i, c := range []struct {
		name    string
		lengths []int
	}{
		{"full", same(*length, *batch)},
		{"half of each sequence", same(half, *batch)},
		{"half, in uneven sequences", uneven},
		{"a token more than that", append([]int{uneven[0] + 1}, uneven[1:]...)},
		{"one full sequence", same(*length, 1)},
	} {
		if *fixed && len(c.lengths) != *batch {
			continue
		}
		times, err := timeBoth(ctx, engines, t, c.lengths)
		if err != nil {
			return err
		}
		if i == 0 {
			full = times[0]
		}
		fmt.Printf("%-32s %9d µs %8.2fx %13d µs\n", c.name, times[0].Microseconds(), float64(full)/float64(times[0]), times[1].Microseconds())
	}
	return nil
}

// timeBoth returns the median time of a call to each engine, with its tensors on the device.
func timeBoth(ctx context.Context, engines []*engine.Engine, t target.Target, lengths []int) ([]time.Duration, error) {
	values := make([]int64, len(lengths)**length)
	for i := range values {
		if i%*length < lengths[i / *length] {
			values[i] = int64(1 + i%(vocabulary-1))
		}
	}
	ids, err := tensor.Of(values, len(lengths), *length)
	if err == nil && t.Device == target.CUDA {
		ids, err = cuda.GPU(0).Upload(ids)
	}
	if err != nil {
		return nil, err
	}
	outputs := make([]*tensor.Tensor, 1)
	return stopwatch.InTurn(ctx, 5, time.Duration(*seconds*float64(time.Second)),
		func() error { return engines[0].RunInto(ctx, outputs, ids) }, func() error { return engines[1].RunInto(ctx, outputs, ids) })
}
