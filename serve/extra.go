package serve

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

// A Route is an endpoint of another protocol, which a server puts under its token, limits and metrics.
//
// The handler gets a request whose body has arrived whole. Its context ends, with the cause
// [context.DeadlineExceeded], when the server's Timeout passes. Each flush starts that time again, so
// a stream lasts as long as it moves.
type Route struct {
	// Pattern is as for [http.ServeMux], such as "POST /v1/embeddings". It cannot be under /v2 or /metrics.
	Pattern string
	// Model labels the route's metrics. The routes of one model share its limit of requests.
	Model   string
	Handler http.Handler
}

func (s *Server) addRoutes(routes []Route) (err error) {
	defer func() {
		if refusal := recover(); refusal != nil { // which is how a ServeMux refuses a pattern
			err = fmt.Errorf("a route cannot be served: %v", refusal)
		}
	}()
	places := map[string]*semaphore.Weighted{}
	for _, route := range routes {
		if route.Handler == nil {
			return fmt.Errorf("the route %q has no handler", route.Pattern)
		}
		if places[route.Model] == nil {
			places[route.Model] = semaphore.NewWeighted(int64(s.config.MaxQueue))
		}
		held, metrics := places[route.Model], s.metrics.of(route.Model)
		s.routes.HandleFunc(route.Pattern, s.authorize(func(w http.ResponseWriter, r *http.Request) {
			start, watched := time.Now(), &watchedWriter{ResponseWriter: w, status: http.StatusOK, timeout: s.config.Timeout}
			if err := s.delegate(watched, r, route.Handler, held); err != nil {
				fail(watched, err)
			}
			metrics.answered(watched.status, time.Since(start))
		}))
	}
	return nil
}

// delegate calls the handler, or returns why the request is turned away.
func (s *Server) delegate(w *watchedWriter, r *http.Request, handler http.Handler, places *semaphore.Weighted) error {
	deadline := time.Now().Add(s.config.Timeout)
	return s.admit(w, r, places, deadline, func(body []byte) error {
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		w.timer = time.AfterFunc(time.Until(deadline), func() { cancel(context.DeadlineExceeded) })
		defer w.timer.Stop()
		inner := r.WithContext(ctx)
		inner.Body = io.NopCloser(bytes.NewReader(body))
		handler.ServeHTTP(w, inner)
		return nil
	})
}

// A watchedWriter notes the status of an answer, and gives a stream more time whenever it moves.
type watchedWriter struct {
	http.ResponseWriter
	status  int
	timeout time.Duration
	timer   *time.Timer
}

func (w *watchedWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *watchedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *watchedWriter) Flush() { _ = w.FlushError() } // an http.Flusher cannot report

// FlushError is what [http.ResponseController.Flush] calls.
func (w *watchedWriter) FlushError() error {
	connection := http.NewResponseController(w.ResponseWriter)
	err := connection.Flush()
	w.timer.Reset(w.timeout)
	_ = connection.SetWriteDeadline(time.Now().Add(2 * w.timeout))
	return err
}
