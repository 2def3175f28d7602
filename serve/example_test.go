package serve_test

import (
	"fmt"
	"log"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/serve"
)

func Example() {
	engine, err := aot.Compile(frontend.Value.Relu, aot.Input{Min: []int{1, 2}, Max: []int{32, 2}})
	if err != nil {
		log.Fatal(err)
	}
	server, err := serve.New(serve.Config{MaxDelay: time.Millisecond}, serve.Model{Name: "relu", Engine: engine})
	if err != nil {
		log.Fatal(err)
	}

	// A program would call server.Serve, or mount it in its own http.Server.
	body := `{"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [-1, 2.5]}]}`
	response := httptest.NewRecorder()
	server.ServeHTTP(response, httptest.NewRequest("POST", "/v2/models/relu/infer", strings.NewReader(body)))
	fmt.Println(response.Body)
	fmt.Println(server.Close(), engine.Close())
	// Output:
	// {"model_name":"relu","model_version":"1","outputs":[{"name":"output_0","datatype":"FP32","shape":[1,2],"data":[0,2.5]}]}
	// <nil> <nil>
}
