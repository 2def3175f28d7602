package tensor_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/tensor"
)

// A tensor shares the memory of the slice that it is made of.
func Example() {
	data := []float32{1, 2, 3, 4, 5, 6}
	x, err := tensor.Of(data, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	data[0] = 10
	values, _ := tensor.Data[float32](x)
	fmt.Println(x, values)
	// Output: float32[2 3] [10 2 3 4 5 6]
}

// Go has no 16-bit floats, so their values go in and out through Convert.
func ExampleTensor_Convert() {
	x, _ := tensor.Of([]float32{0.1, 70000}, 2)
	half, _ := x.Convert(tensor.Float16)
	back, _ := half.Convert(tensor.Float32)
	values, _ := tensor.Data[float32](back)
	fmt.Println(half, values)
	// Output: float16[2] [0.099975586 +Inf]
}

func ExampleReadNPY() {
	ids, _ := tensor.Of([]int64{101, 2023, 102}, 1, 3)
	var file bytes.Buffer
	if err := tensor.WriteNPY(&file, ids); err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.ReadNPY(&file))
	// Output: int64[1 3] <nil>
}
