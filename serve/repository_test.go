package serve_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/trident-compiler/trident/engine"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/serve"
)

func TestReplacingAModelLosesNoRequestAndResetsNoMetric(t *testing.T) {
	const clients, each = 8, 300
	r := newRig(t, serve.Config{}, lookup(t, cpu))
	var asking sync.WaitGroup
	for client := range int64(clients) {
		asking.Go(func() {
			for i := range int64(each) {
				q := ask(1, client, i)
				if err := q.check(r.do(q.request(t.Context(), "")).Result()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for old, i := r.engine, 0; i < 5; i++ {
		next := lookup(t, cpu)
		kit.OK(t, errors.Join(r.Load(serve.Model{Name: "m", Engine: next}), old.Close()))
		kit.Refused[error](t, r.Load(serve.Model{Name: "m", Engine: old}), "closed")
		old = next
	}
	asking.Wait()
	r.expect(r.get("/metrics"), http.StatusOK, fmt.Sprintf(`trident_requests_total{code="200",model="m"} %d`, clients*each))
	r.awaitQueued(0)
}

type shelf struct {
	*serve.Server
	engine *engine.Engine
}

func (*shelf) Names() ([]string, error) { return []string{"m", "other"}, nil }

func (s *shelf) Load(_ context.Context, name string) error {
	return s.Server.Load(serve.Model{Name: name, Engine: s.engine})
}

func (r *rig) control(path, body string) *httptest.ResponseRecorder {
	return r.do(httptest.NewRequest(http.MethodPost, "/v2/repository/"+path, strings.NewReader(body)))
}

func TestTheRepositoryRoutesAreOffUnlessAskedFor(t *testing.T) {
	r := newRig(t, serve.Config{}, lookup(t, cpu))
	r.expect(r.control("index", ""), http.StatusOK, `[{"name":"m","version":"1","state":"READY"}]`)
	r.expect(r.get("/v2/models/m/config"), http.StatusOK, `"max_batch_size":8,"input":[{"name":"ids","data_type":"TYPE_INT64","dims":[-1]}]`)
	r.expect(r.control("models/m/load", ""), http.StatusForbidden, "--model-control")
	r.expect(r.control("models/m/unload", ""), http.StatusForbidden, "--model-control")
}

func TestClientsLoadOnlyWhatTheRepositoryLists(t *testing.T) {
	s := &shelf{engine: lookup(t, cpu)}
	r := newRig(t, serve.Config{Repository: s}, s.engine)
	s.Server = r.Server
	r.expect(r.control("index", "{}"), http.StatusOK, `{"name":"other","state":"UNAVAILABLE"}`)
	r.expect(r.control("models/..%2Fother/load", ""), http.StatusNotFound, "no model")
	r.expect(r.control("models/other/load", `{"parameters":{"file:1/model.onnx":"AAAA"}}`), http.StatusBadRequest, "no config or file")
	r.expect(r.control("models/other/load", `{"parameters":{}}`), http.StatusOK, "")
	r.expect(r.control("models/m/unload", ""), http.StatusOK, "")
	r.expect(r.control("index", `{"ready":true}`), http.StatusOK, `[{"name":"other","version":"1","state":"READY"}]`)
	r.expect(r.do(post(goodBody)), http.StatusNotFound, "no model")
}
