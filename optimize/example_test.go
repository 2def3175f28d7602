package optimize_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/optimize"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func encoderModel(x frontend.Value) frontend.Value { return x.Relu().Sum(1) }
func headModel(x frontend.Value) frontend.Value    { return x.Mul(2) }

func Example() {
	ctx := context.Background()
	folder, _ := os.MkdirTemp("", "workspace")
	defer func() { _ = os.RemoveAll(folder) }()
	short, _ := tensor.Of([]float32{1, -2, 3}, 1, 3)
	long, _ := tensor.Random(1, tensor.Float32, 4, 20)

	var pipeline optimize.Pipeline
	encoder := pipeline.Wrap("encoder", encoderModel)
	head := pipeline.Wrap("head", headModel)
	run := func(ctx context.Context, request *tensor.Tensor) error {
		features, err := encoder.Run(ctx, request)
		if err == nil {
			_, err = head.Run(ctx, features...)
		}
		return err
	}

	config := optimize.Config{Workspace: folder}
	samples := []optimize.Sample[*tensor.Tensor]{{Batch: 1, Data: short}, {Batch: 4, Data: long}}
	status, err := optimize.Optimize(ctx, &pipeline, run, samples, config)
	if err != nil {
		log.Fatal(err)
	}
	for _, model := range status.Models {
		fmt.Println(model.Name, model.Inputs)
	}

	// From here on, and in any later process, the same code runs the winners.
	if err := pipeline.LoadOptimized(ctx, target.Auto, config); err != nil {
		log.Fatal(err)
	}
	fmt.Println(run(ctx, short), pipeline.Close())
	// Output:
	// encoder ["x" float32[batch 1..4 (opt 4), 3..20 (opt 20)]]
	// head ["x" float32[batch 1..4 (opt 4)]]
	// <nil> <nil>
}

func ExampleConfig() {
	config := optimize.Config{
		Precisions: []target.Precision{target.FP16, target.INT8},
		Tolerance:  0.05,
		Strategy:   optimize.MaxThroughputWithin(5 * time.Millisecond),
		Verify: func(model, variant string, calls []optimize.Call) error {
			for _, call := range calls {
				got, _ := tensor.Data[float32](call.Got[0])
				want, _ := tensor.Data[float32](call.Want[0])
				if len(got) > 0 && (got[0] > 0) != (want[0] > 0) {
					return fmt.Errorf("the decision changes for sample %d", call.Sample)
				}
			}
			return nil
		},
	}
	settings := config.ToMap()
	fmt.Println(settings["strategy"], settings["precisions"], settings["sample_count"], settings["verify"])
	// Output: max-throughput:5ms [fp16 int8] 100 true
}

func ExamplePipeline_LoadOptimized() {
	var pipeline optimize.Pipeline
	head := pipeline.Wrap("head", headModel)
	err := pipeline.LoadOptimized(context.Background(), target.Auto, optimize.Config{Workspace: "not-there"})
	if errors.Is(err, optimize.ErrNotOptimized) {
		fmt.Println("running unoptimised")
	}
	x, _ := tensor.Of([]float32{21}, 1)
	y, err := head.Run(context.Background(), x)
	if err = errors.Join(err, pipeline.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](y[0]))
	// Output:
	// running unoptimised
	// [42] <nil>
}
