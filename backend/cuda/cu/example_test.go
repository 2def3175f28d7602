//go:build cu

package cu_test

import (
	"context"
	"fmt"
	"math"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trident-compiler/trident/aot"
	tridentcu "github.com/trident-compiler/trident/backend/cuda/cu"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	square := func(x frontend.Value) frontend.Value { return x.Mul(x) }
	engine := must(aot.Compile(square, aot.Input{Min: []int{1}, Max: []int{1024}}, aot.WithTarget(target.Target{Device: target.CUDA})))
	gpu := must(tridentcu.Open(0))
	check(gpu.Do(func() error {
		in, out, stream := must(cu.MemAlloc(16)), must(cu.MemAlloc(16)), must(cu.MakeStream(cu.NonBlocking))
		defer func() { check(cu.MemFree(in)); check(cu.MemFree(out)); check(stream.Destroy()) }()
		check(cu.MemsetD32Async(in, uint(math.Float32bits(3)), 4, stream))

		x, y := must(gpu.Wrap(in, tensor.Float32, 4)), must(gpu.Wrap(out, tensor.Float32, 4))
		check(gpu.Run(context.Background(), engine, stream, []*tensor.Tensor{y}, x))

		result := make([]float32, 4)
		check(cu.MemcpyDtoH(unsafe.Pointer(&result[0]), out, 16))
		fmt.Println(result)
		return nil
	}))
	check(engine.Close())
	check(gpu.Close())
	// Output: [9 9 9 9]
}
