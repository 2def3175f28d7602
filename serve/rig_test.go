package serve_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/serve"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

const (
	vocabulary = 1 << 20
	maxRows    = 8
	inferPath  = "/v2/models/m/infer"
	// never is a delay after which only a full batch, or a drain, runs.
	never = time.Hour
)

var cpu = target.Target{Device: target.CPU}

func compile(t testing.TB, on target.Target, model frontend.Model, options ...aot.Option) *engine.Engine {
	e := kit.Must(aot.Compile(model, append(options, aot.WithTarget(on))...))(t)
	t.Cleanup(func() { kit.OK(t, e.Close()) })
	return e
}

// lookup triples each id through a table, so an id outside it fails only once the engine runs.
func lookup(t testing.TB, on target.Target) *engine.Engine {
	table := make([]int64, vocabulary)
	for i := range table {
		table[i] = 3 * int64(i)
	}
	weights := frontend.Const(kit.Must(tensor.Of(table, vocabulary))(t))
	return compile(t, on, frontend.Named(func(ids frontend.Value) frontend.Value { return weights.Take(0, ids) }, "ids", "y"),
		aot.Input{DType: tensor.Int64, Min: []int{1, 1}, Max: []int{maxRows, 4}})
}

type rig struct {
	testing.TB
	*serve.Server
	engine *engine.Engine
}

func newRig(t testing.TB, config serve.Config, e *engine.Engine) *rig {
	server := kit.Must(serve.New(config, serve.Model{Name: "m", Engine: e}))(t)
	t.Cleanup(func() { kit.OK(t, server.Close()) })
	return &rig{t, server, e}
}

func (r *rig) do(request *http.Request) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	r.ServeHTTP(recorder, request)
	return recorder
}

func (r *rig) get(path string) *httptest.ResponseRecorder {
	return r.do(httptest.NewRequest(http.MethodGet, path, nil))
}

func (r *rig) expect(got *httptest.ResponseRecorder, status int, phrase string) {
	r.Helper()
	if got.Code != status || !strings.Contains(got.Body.String(), phrase) {
		r.Errorf("got %d %s, want %d and %s", got.Code, got.Body, status, phrase)
	}
}

func (r *rig) awaitQueued(n int) {
	for !strings.Contains(r.get("/metrics").Body.String(), fmt.Sprintf("trident_queued_requests{model=\"m\"} %d\n", n)) {
		time.Sleep(time.Millisecond)
	}
}

func post(body string) *http.Request {
	return httptest.NewRequest(http.MethodPost, inferPath, strings.NewReader(body))
}

// A question is a request to lookup.
type question struct {
	ids    []int64
	rows   int
	binary bool
}

func ask(rows int, ids ...int64) question { return question{ids: ids, rows: rows} }

func (q question) request(ctx context.Context, base string) *http.Request {
	input := map[string]any{"name": "ids", "datatype": "INT64", "shape": []int{q.rows, len(q.ids) / q.rows}}
	var data []byte
	if q.binary {
		x, _ := tensor.Of(q.ids, len(q.ids))
		data, input["parameters"] = x.Bytes(), map[string]int{"binary_data_size": 8 * len(q.ids)}
	} else {
		input["data"] = q.ids
	}
	header, _ := json.Marshal(map[string]any{"id": fmt.Sprint(q.ids), "inputs": []any{input}, "parameters": map[string]bool{"binary_data_output": q.binary}})
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, base+inferPath, bytes.NewReader(slices.Concat(header, data)))
	request.Header.Set("Inference-Header-Content-Length", strconv.Itoa(len(header)))
	return request
}

// check returns an error unless the response is the right answer to this very question.
func (q question) check(response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	var answer struct {
		ID      string
		Outputs []struct {
			Shape []int
			Data  []int64
		}
	}
	length, err := strconv.Atoi(response.Header.Get("Inference-Header-Content-Length"))
	if err != nil {
		length = len(body)
	}
	if json.Unmarshal(body[:length], &answer) != nil || response.StatusCode != http.StatusOK || len(answer.Outputs) != 1 {
		return fmt.Errorf("%v gave %s %s", q, response.Status, body)
	}
	want := make([]int64, len(q.ids))
	for i, id := range q.ids {
		want[i] = 3 * id
	}
	y, _ := tensor.Of(want, len(want))
	right := !q.binary && slices.Equal(answer.Outputs[0].Data, want) || q.binary && bytes.Equal(body[length:], y.Bytes())
	if !right || answer.ID != fmt.Sprint(q.ids) || !slices.Equal(answer.Outputs[0].Shape, []int{q.rows, len(q.ids) / q.rows}) {
		return fmt.Errorf("%v gave %q", q, body)
	}
	return nil
}

// start sends a question, and returns a function that waits for the response.
func (r *rig) start(ctx context.Context, q question) func() *httptest.ResponseRecorder {
	done := make(chan *httptest.ResponseRecorder, 1)
	go func() { done <- r.do(q.request(ctx, "")) }()
	return func() *httptest.ResponseRecorder { return <-done }
}

// answered is like start, and its function checks the answer.
func (r *rig) answered(q question) func() {
	wait := r.start(r.Context(), q)
	return func() { kit.OK(r, q.check(wait().Result())) }
}
