package serve_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/serve"
)

func askRoute(server *serve.Server, method, path, token, body string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	server.ServeHTTP(answer, request)
	return answer
}

func TestARouteIsUnderTheTokenLimitsAndMetrics(t *testing.T) {
	var server *serve.Server
	echo := func(w http.ResponseWriter, r *http.Request) {
		if second := askRoute(server, "POST", "/echo", "secret", ""); second.Code != http.StatusTooManyRequests {
			t.Errorf("a request beyond the queue got status %d", second.Code)
		}
		_, _ = io.Copy(w, r.Body)
	}
	server, err := serve.NewWithRoutes(serve.Config{Token: "secret", MaxBodyBytes: 8, MaxQueue: 1}, []serve.Route{{Pattern: "POST /echo", Model: "m", Handler: http.HandlerFunc(echo)}})
	testkit.OK(t, err)
	if got := askRoute(server, "POST", "/echo", "secret", "hello").Body.String(); got != "hello" {
		t.Errorf("the answer is %q", got)
	}
	if got := askRoute(server, "POST", "/echo", "wrong", "hello").Code; got != http.StatusUnauthorized {
		t.Errorf("a wrong token got status %d", got)
	}
	askRoute(server, "POST", "/echo", "secret", "more than eight bytes")
	metrics := askRoute(server, "GET", "/metrics", "secret", "").Body.String()
	for _, code := range []string{"200", "413", "429"} {
		if want := `trident_requests_total{code="` + code + `",model="m"} 1`; !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if _, err := serve.NewWithRoutes(serve.Config{}, []serve.Route{{Pattern: "GET /metrics", Handler: http.HandlerFunc(echo)}}); err == nil {
		t.Error("a route took the place of the metrics")
	}
}

func TestAStreamLastsAsLongAsItMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream := func(w http.ResponseWriter, r *http.Request) {
			start := time.Now()
			for range 3 {
				time.Sleep(900 * time.Millisecond)
				testkit.OK(t, http.NewResponseController(w).Flush())
			}
			<-r.Context().Done()
			if lasted, cause := time.Since(start), context.Cause(r.Context()); lasted != 3700*time.Millisecond || !errors.Is(cause, context.DeadlineExceeded) {
				t.Errorf("the stream ended after %v: %v", lasted, cause)
			}
		}
		server, err := serve.NewWithRoutes(serve.Config{Timeout: time.Second}, []serve.Route{{Pattern: "GET /stream", Handler: http.HandlerFunc(stream)}})
		testkit.OK(t, err)
		if got := askRoute(server, "GET", "/stream", "", ""); !got.Flushed {
			t.Errorf("the stream did not run: status %d", got.Code)
		}
	})
}
