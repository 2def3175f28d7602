package target_test

import (
	"fmt"
	"log"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/target"
)

func Example() {
	t := target.Target{Device: target.CPU, Threads: 2}
	e, err := aot.Compile(frontend.Value.Relu, aot.Input{Shape: []int{8}}, aot.WithTarget(t))
	if err != nil {
		log.Fatal(err)
	}
	report, _ := e.Report()
	for _, s := range report.Settings {
		if s.Source != "default" {
			fmt.Printf("%s=%s, from %s\n", s.Key, s.Value, s.Source)
		}
	}
	_ = e.Close()
	// Output:
	// device=cpu, from target
	// threads=2, from target
}

func ExampleParse() {
	t, err := target.Parse("tensorrt -use_fp16=True -max_workspace_size=1073741824")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t)
	// Output: cuda -precision=fp16 -workspace=1G
}
