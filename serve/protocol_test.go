package serve_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/serve"
	"github.com/trident-compiler/trident/tensor"
)

func TestHealthAndMetadataFollowTheProtocol(t *testing.T) {
	r := newRig(t, serve.Config{}, lookup(t, cpu))
	for path, phrase := range map[string]string{
		"/v2/health/live": `"live":true`, "/v2/health/ready": `"ready":true`, "/v2": `"binary_tensor_data"`, "/v2/models/m/ready": `"ready":true`,
		"/v2/models/m/versions/1": `"inputs":[{"name":"ids","datatype":"INT64","shape":[-1,-1]}]`,
	} {
		r.expect(r.get(path), http.StatusOK, phrase)
	}
	for _, path := range []string{"/v2/models/other", "/v2/models/m/versions/2/ready", "/v1"} {
		r.expect(r.get(path), http.StatusNotFound, `"error"`)
	}
}

func TestEveryTypeSurvivesJSON(t *testing.T) {
	for dtype, c := range map[tensor.DType][2]string{
		tensor.Bool: {"BOOL", "true,false"}, tensor.Int8: {"INT8", "-128,127"}, tensor.Uint16: {"UINT16", "0,65535"},
		tensor.Int64: {"INT64", "-9223372036854775807,1"}, tensor.Uint64: {"UINT64", "18446744073709551615,0"},
		tensor.Float16: {"FP16", "0.5,-65504"}, tensor.BFloat16: {"BF16", "1.5,-256"},
		tensor.Float32: {"FP32", "0.1,3.4028235e+38"}, tensor.Float64: {"FP64", "0.30000000000000004,5e-324"},
	} {
		r := newRig(t, serve.Config{}, compile(t, cpu, func(x frontend.Value) frontend.Value { return x.Reshape(2) }, aot.Input{DType: dtype, Shape: []int{1, 2}}))
		got := r.do(post(fmt.Sprintf(`{"inputs":[{"name":"x","datatype":%q,"shape":[1,2],"data":[ [%s] ]}]}`, c[0], c[1])))
		r.expect(got, http.StatusOK, fmt.Sprintf(`"datatype":%q,"shape":[2],"data":[%s]`, c[0], c[1]))
	}
}

func TestANaNIsNotWrittenAsJSON(t *testing.T) {
	r := newRig(t, serve.Config{}, compile(t, cpu, frontend.Value.Sqrt, aot.Input{Shape: []int{1}}))
	r.expect(r.do(post(`{"inputs":[{"name":"x","datatype":"FP32","shape":[1],"data":[-1]}]}`)), http.StatusUnprocessableEntity, "binary")
}

const goodInput = `{"name":"ids","datatype":"INT64","shape":[1,2],"data":[1,2]}`

// malformed holds bodies by a phrase of their error.
var malformed = func() map[string]string {
	changed := func(from, to string) string { return `{"inputs":[` + strings.Replace(goodInput, from, to, 1) + `]}` }
	return map[string]string{
		"malformed":         `{"inputs":[` + goodInput,
		"is missing":        `{}`,
		"given twice":       `{"inputs":[` + goodInput + "," + goodInput + `]}`,
		"not one of":        `{"inputs":[` + goodInput + `],"outputs":[{"name":"z"}]}`,
		"not supported":     `{"inputs":[` + goodInput + `],"outputs":[{"name":"y","parameters":{"classification":2}}]}`,
		"limit of 1024":     `{"inputs":[` + strings.Repeat("{},", 2000) + `{}]}`,
		"takes INT64":       changed("INT64", "FP32"),
		"cannot hold":       changed(`"data":[1`, `"data":[1.5`),
		"element 0":         changed(`"data":[1`, `"data":["1"`),
		"but the data has":  changed("[1,2]", "[1,3]"),
		"ids":               changed("[1,2]", "[4611686018427387904,-4]"),
		"rank":              changed("[1,2]", "[2]"),
		"compiled for 1..4": changed(`[1,2],"data":[1,2]`, `[1,5],"data":[1,2,3,4,5]`),
		"either data":       changed(`,"data":[1,2]`, ""),
		"0 bytes are left":  changed(`"data":[1,2]`, `"parameters":{"binary_data_size":16}`),
		"99999999":          changed(`"data":[1`, `"data":[99999999`),
	}
}()

func TestARequestMayStartWithAByteOrderMark(t *testing.T) {
	r := newRig(t, serve.Config{}, lookup(t, cpu))
	r.expect(r.do(post("\ufeff"+`{"inputs":[`+goodInput+"]}\r\n")), http.StatusOK, `"outputs"`)
}

func TestAMalformedRequestIsToldWhatIsWrong(t *testing.T) {
	r := newRig(t, serve.Config{}, lookup(t, cpu))
	for phrase, body := range malformed {
		r.expect(r.do(post(body)), http.StatusBadRequest, phrase)
	}
	good := `{"inputs":[` + goodInput + `]}`
	for length, phrase := range map[int]string{-1: "the body has", len(good) + 2: "the body has", len(good): "1 bytes follow"} {
		request := post(good + "!")
		request.Header.Set("Inference-Header-Content-Length", fmt.Sprint(length))
		r.expect(r.do(request), http.StatusBadRequest, phrase)
	}
}

func TestABodyHasALimitWhetherOrNotItStatesItsLength(t *testing.T) {
	good := `{"inputs":[` + goodInput + `]}`
	r := newRig(t, serve.Config{MaxBodyBytes: int64(len(good))}, lookup(t, cpu))
	for range 5 { // more than the server could hold, if it kept any
		for body, status := range map[string]int{good: http.StatusOK, good + " ": http.StatusRequestEntityTooLarge} {
			r.expect(r.do(post(body)), status, "")
			r.expect(r.do(httptest.NewRequest(http.MethodPost, inferPath, io.MultiReader(strings.NewReader(body)))), status, "")
		}
	}
}

func TestATokenGuardsAllButHealth(t *testing.T) {
	r := newRig(t, serve.Config{Token: "secret"}, lookup(t, cpu))
	r.expect(r.get("/v2/health/ready"), http.StatusOK, "")
	for _, path := range []string{"/v2", "/metrics", "/v2/models/m", "/v2/models/other"} {
		r.expect(r.get(path), http.StatusUnauthorized, "")
	}
	for header, status := range map[string]int{"": 401, "Bearer secre": 401, "Basic secret": 401, "bearer secret": 200} {
		request := ask(1, 7).request(t.Context(), "")
		request.Header.Set("Authorization", header)
		r.expect(r.do(request), status, "")
	}
}

func TestAModelsNameStaysText(t *testing.T) {
	const name = "a/b \"c\"\n{d}"
	server := kit.Must(serve.New(serve.Config{}, serve.Model{Name: name, Engine: lookup(t, cpu)}))(t)
	r := &rig{TB: t, Server: server}
	r.expect(r.do(httptest.NewRequest(http.MethodPost, "/v2/models/"+url.PathEscape(name)+"/infer", strings.NewReader(`{"inputs":[`+goodInput+`]}`))),
		http.StatusOK, `"model_name":"a/b \"c\"\n{d}"`)
	r.expect(r.get("/metrics"), http.StatusOK, `trident_requests_total{code="200",model="a/b \"c\"\n{d}"} 1`)
	kit.OK(t, server.Close())
}
