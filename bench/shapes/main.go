// Command shapes measures what unseen shapes cost on a GPU. It calls an engine whose one input is
// [batch, length] at 1,000 different shapes, and prints the slowest first call and the memory in use.
//
//	go run ./bench/shapes ENGINE
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"runtime"
	"time"

	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/tensor"
)

const count = 1000

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: shapes ENGINE")
	}
	if err := measure(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context, path string) (err error) {
	e, err := engine.Load(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	ranges := e.Profiles()[0]
	if len(ranges) != 1 || len(ranges[0].Max) != 2 || ranges[0].Max[0]*ranges[0].Max[1] < count {
		return fmt.Errorf("the engine must take one input of two axes that start at 1, with at least %d shapes", count)
	}
	batches, lengths, builds := ranges[0].Max[0], ranges[0].Max[1], engine.Compilations()
	var slowest time.Duration
	for i, shape := range rand.New(rand.NewPCG(1, 2)).Perm(batches * lengths)[:count] {
		first, err := call(ctx, e, 1+shape%batches, 1+shape/batches)
		if slowest = max(slowest, first); err == nil && (i+1)%(count/5) == 0 {
			err = printMemory(i + 1)
		}
		if err != nil {
			return err
		}
	}
	fmt.Printf("slowest first call %v, %d compilations\n", slowest.Round(time.Microsecond), engine.Compilations()-builds)
	return nil
}

// call runs a shape twice, since the second call captures a graph, and returns the first one's time.
func call(ctx context.Context, e *engine.Engine, shape ...int) (first time.Duration, err error) {
	host, err := tensor.New(e.Inputs()[0].DType, shape...)
	if err != nil {
		return 0, err
	}
	x, err := cuda.GPU(0).Upload(host)
	if err != nil {
		return 0, err
	}
	start := time.Now()
	outputs, err := e.Run(ctx, x)
	if first = time.Since(start); err == nil {
		err = e.RunInto(ctx, outputs, x)
	}
	for _, t := range append(outputs, x) {
		err = errors.Join(err, t.Close())
	}
	return first, err
}

func printMemory(shapes int) error {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	free, total, err := cuda.GPU(0).Memory()
	fmt.Printf("after %4d shapes: %d MiB on the device, %.1f MiB of Go heap\n", shapes, (total-free)>>20, float64(stats.HeapAlloc)/(1<<20))
	return err
}
