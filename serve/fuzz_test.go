package serve_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/serve"
	"github.com/trident-compiler/trident/tensor"
)

// FuzzRequests checks that any body gets an answer in JSON, and never one that blames the server.
func FuzzRequests(f *testing.F) {
	const (
		ids  = `{"name":"ids","datatype":"INT64","shape":[2,1],"data":[[1],[-1]]}`
		x    = `{"name":"x","datatype":"FP16","shape":[2,1],"data":[0.5,-1e2]}`
		keep = `{"name":"keep","datatype":"BOOL","shape":[2,1],`
	)
	f.Add(`{"id":"a","inputs":[`+ids+`,`+x+`,`+keep+`"data":[true,false]}],"outputs":[{"name":"y","parameters":{"binary_data":true}}]}`, "")
	f.Add(`{"inputs":[`+x+`,`+ids+`,`+keep+`"parameters":{"binary_data_size":2}}],"parameters":{"binary_data_output":false}}`, "\x01\x00")
	model := func(ids, x, keep frontend.Value) frontend.Value {
		return frontend.Where(keep, frontend.Const(kit.Vector[float32](f, 1, 2, 3)).Take(0, ids), x.Cast(tensor.Float32))
	}
	rows := func(dtype tensor.DType) aot.Input {
		return aot.Input{DType: dtype, Min: []int{1, 1}, Max: []int{maxRows, 4}}
	}
	r := newRig(f, serve.Config{}, compile(f, cpu, frontend.Named(model, "ids", "x", "keep", "y"), rows(tensor.Int64), rows(tensor.Float16), rows(tensor.Bool)))
	f.Fuzz(func(t *testing.T, text, binary string) {
		request := post(text + binary)
		if binary != "" {
			request.Header.Set("Inference-Header-Content-Length", strconv.Itoa(len(text)))
		}
		kit.InProportion(t, len(text+binary), func() {
			got := r.do(request)
			answer := got.Body.Bytes()
			if length, err := strconv.Atoi(got.Header().Get("Inference-Header-Content-Length")); err == nil {
				answer = answer[:length]
			}
			if got.Code >= http.StatusInternalServerError || !json.Valid(answer) {
				t.Errorf("got %d %q", got.Code, got.Body)
			}
		})
	})
}
