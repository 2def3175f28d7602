package serve

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
)

// onlyVersion is the version of every model.
const onlyVersion = "1"

// ServeHTTP answers one request.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if w == nil || r == nil {
		return
	}
	if s == nil || s.routes == nil {
		fail(w, errorf(http.StatusServiceUnavailable, "the server was not made by New"))
		return
	}
	s.routes.ServeHTTP(w, r)
}

func (s *Server) newRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v2/health/live", live)
	routes.HandleFunc("GET /v2/health/ready", func(w http.ResponseWriter, _ *http.Request) { s.ready(w, map[string]any{}) })

	guarded := func(pattern string, handler http.HandlerFunc) { routes.HandleFunc(pattern, s.authorize(handler)) }
	guarded("GET /v2", serverMetadata)
	guarded("GET /metrics", s.metrics.handler().ServeHTTP)
	for _, prefix := range []string{"/v2/models/{name}", "/v2/models/{name}/versions/{version}"} {
		guarded("GET "+prefix, s.withModel(modelMetadata))
		guarded("GET "+prefix+"/ready", s.withModel(func(w http.ResponseWriter, _ *http.Request, m *model) { s.ready(w, map[string]any{"name": m.name}) }))
		guarded("POST "+prefix+"/infer", s.withModel(s.infer))
	}
	guarded("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, errorf(http.StatusNotFound, "there is no endpoint %.16s %.128q", r.Method, r.URL.Path))
	})
	return routes
}

func (s *Server) authorize(next http.HandlerFunc) http.HandlerFunc {
	if s.config.Token == "" {
		return next
	}
	want := sha256.Sum256([]byte(s.config.Token)) // comparing digests hides the token's length too
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if got := sha256.Sum256([]byte(token)); subtle.ConstantTimeCompare(got[:], want[:]) == 0 || !strings.EqualFold(scheme, "Bearer") {
			w.Header().Set("WWW-Authenticate", "Bearer")
			fail(w, errorf(http.StatusUnauthorized, "the bearer token is missing or wrong"))
			return
		}
		next(w, r)
	}
}

func (s *Server) withModel(next func(http.ResponseWriter, *http.Request, *model)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch m, version := s.models[r.PathValue("name")], r.PathValue("version"); {
		case m == nil:
			fail(w, errorf(http.StatusNotFound, "there is no model %.64q", r.PathValue("name")))
		case version != "" && version != onlyVersion:
			fail(w, errorf(http.StatusNotFound, "the model has only version %s, not %.64q", onlyVersion, version))
		default:
			next(w, r, m)
		}
	}
}

// live fails once CUDA has failed for good, so that the process is started again.
func live(w http.ResponseWriter, _ *http.Request) {
	status := http.StatusOK
	if cuda.Broken() != nil {
		status = http.StatusServiceUnavailable
	}
	reply(w, status, map[string]bool{"live": status == http.StatusOK})
}

func (s *Server) ready(w http.ResponseWriter, answer map[string]any) {
	status := http.StatusServiceUnavailable
	if cuda.Broken() == nil && s.enter() {
		s.requests.Done()
		status = http.StatusOK
	}
	answer["ready"] = status == http.StatusOK
	reply(w, status, answer)
}

func serverMetadata(w http.ResponseWriter, _ *http.Request) {
	version := "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	reply(w, http.StatusOK, map[string]any{"name": "trident", "version": version, "extensions": []string{"binary_tensor_data"}})
}

func modelMetadata(w http.ResponseWriter, _ *http.Request, m *model) {
	describe := func(ports []engine.Port) []wireTensor {
		tensors := make([]wireTensor, len(ports))
		for i, port := range ports {
			tensors[i] = wireTensor{Name: port.Name, Datatype: datatypes[port.DType], Shape: append([]int{}, port.Shape...)}
		}
		return tensors
	}
	reply(w, http.StatusOK, map[string]any{
		"name": m.name, "versions": []string{onlyVersion}, "platform": "trident", "inputs": describe(m.inputs), "outputs": describe(m.outputs),
	})
}

func reply(w http.ResponseWriter, status int, answer any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // it fails only if the client has gone
}

// A statusError is an error with its HTTP status.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string { return e.message }

func errorf(status int, format string, args ...any) error {
	return &statusError{status, fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return errorf(http.StatusBadRequest, format, args...)
}

// statusClientGone is nginx's status for a request that its client gave up. Only the metrics show it.
const statusClientGone = 499

func is[E error](err error) bool {
	var target E
	return errors.As(err, &target)
}

func statusOf(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	switch {
	case is[*diag.ShapeError](err), is[*diag.IndexError](err):
		return http.StatusBadRequest
	case errors.Is(err, context.Canceled):
		return statusClientGone
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, engine.ErrClosed), is[*diag.MemoryError](err):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

func fail(w http.ResponseWriter, err error) {
	status := statusOf(err)
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	reply(w, status, map[string]string{"error": err.Error()})
}
