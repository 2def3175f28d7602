package serve

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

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
	switch {
	case s == nil || s.routes == nil:
		fail(w, errNotMade)
	case strings.HasPrefix(r.Header.Get("Content-Type"), grpcContentType):
		s.serveGRPC(w, r)
	default:
		s.routes.ServeHTTP(w, r)
	}
}

func (s *Server) newRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v2/health/live", func(w http.ResponseWriter, _ *http.Request) { probe(w, "live", live(), map[string]any{}) })
	routes.HandleFunc("GET /v2/health/ready", func(w http.ResponseWriter, _ *http.Request) { probe(w, "ready", s.ready(), map[string]any{}) })

	guarded := func(pattern string, handler http.HandlerFunc) { routes.HandleFunc(pattern, s.authorize(handler)) }
	guarded("GET /v2", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{"name": platform, "version": version(), "extensions": s.extensions()})
	})
	guarded("GET /metrics", s.metrics.handler().ServeHTTP)
	for _, prefix := range []string{"/v2/models/{name}", "/v2/models/{name}/versions/{version}"} {
		guarded("GET "+prefix, s.withModel(func(w http.ResponseWriter, _ *http.Request, m *model) { reply(w, http.StatusOK, m.metadata()) }))
		guarded("GET "+prefix+"/config", s.withModel(func(w http.ResponseWriter, _ *http.Request, m *model) { reply(w, http.StatusOK, s.configOf(m)) }))
		guarded("GET "+prefix+"/ready", s.withModel(func(w http.ResponseWriter, _ *http.Request, m *model) {
			probe(w, "ready", s.ready(), map[string]any{"name": m.name})
		}))
		guarded("POST "+prefix+"/infer", s.withModel(s.infer))
	}
	for pattern, handler := range s.repositoryRoutes() {
		guarded(pattern, handler)
	}
	guarded("/", func(w http.ResponseWriter, r *http.Request) {
		s.refuse(w, r, errorf(http.StatusNotFound, "there is no endpoint %.16s %.128q", r.Method, r.URL.Path))
	})
	return routes
}

// checkToken compares digests, which hides the token's length too.
func (s *Server) checkToken(r *http.Request) error {
	if s.config.Token == "" {
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(s.config.Token))
	if subtle.ConstantTimeCompare(got[:], want[:]) == 0 || !strings.EqualFold(scheme, "Bearer") {
		return errorf(http.StatusUnauthorized, "the bearer token is missing or wrong")
	}
	return nil
}

func (s *Server) authorize(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := s.checkToken(r); err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			s.refuse(w, r, err)
			return
		}
		next(w, r)
	}
}

func (s *Server) withModel(next func(http.ResponseWriter, *http.Request, *model)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if m, err := s.find(r.PathValue("name"), r.PathValue("version")); err != nil {
			s.refuse(w, r, err)
		} else {
			next(w, r, m)
		}
	}
}

// live is false once CUDA has failed for good, so that the process is started again.
func live() bool { return cuda.Broken() == nil }

func (s *Server) ready() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return live() && !s.closed
}

func probe(w http.ResponseWriter, key string, passes bool, answer map[string]any) {
	status := http.StatusServiceUnavailable
	if answer[key] = passes; passes {
		status = http.StatusOK
	}
	reply(w, status, answer)
}

func reply(w http.ResponseWriter, status int, answer any) {
	text, _ := json.Marshal(answer) // it holds only text, integers and bools
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)+1))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // it fails only if the client has gone
}

// refuse answers with an error, and then reads what is left of the body. Many clients read nothing
// until they have sent it all, and would see only that the connection was reset.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	connection := http.NewResponseController(w)
	waits := r.ProtoMajor == 1 && connection.SetReadDeadline(time.Now().Add(s.config.Timeout+lastWords)) == nil
	if waits && errors.Is(err, errSlowBody) {
		w.Header().Set("Connection", "close") // or net/http would wait for the rest before it answers
	}
	if fail(w, err); waits && connection.Flush() == nil {
		_, _ = io.Copy(io.Discard, r.Body) // the answer has gone already
	}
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
	case err == nil:
		return http.StatusOK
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
