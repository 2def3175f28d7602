package serve

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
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
	queues := map[string]*places{}
	for _, route := range routes {
		if route.Handler == nil {
			return fmt.Errorf("the route %q has no handler", route.Pattern)
		}
		if queues[route.Model] == nil {
			queues[route.Model] = &places{limit: s.config.MaxQueue}
		}
		queue, metrics := queues[route.Model], s.metrics.of(route.Model)
		s.routes.HandleFunc(route.Pattern, s.authorize(func(w http.ResponseWriter, r *http.Request) {
			x, err := s.begin(w, r)
			defer x.end()
			watched := &watchedWriter{ResponseWriter: w, exchange: x, status: http.StatusOK}
			if err == nil {
				err = watched.delegate(route.Handler, queue)
			}
			if x.end(); err != nil {
				watched.status = statusOf(err)
				s.refuse(w, r, err)
			}
			metrics.answered(watched.status, time.Since(x.started))
		}))
	}
	return nil
}

// delegate calls the handler, or returns why the request is turned away.
func (w *watchedWriter) delegate(handler http.Handler, queue *places) error {
	x := w.exchange
	if err := queue.check(); err != nil {
		return err
	}
	body, err := x.receive()
	if err == nil {
		err = queue.take()
	}
	if err != nil {
		return err
	}
	x.hold(queue.give)
	parsed, err := x.inputs.take(x.ctx, 2*int64(len(body))) // for the handler's copy, and what it makes of that
	if err != nil {
		return err
	}
	x.hold(parsed.release)
	ctx, cancel := context.WithCancelCause(x.r.Context())
	defer cancel(nil)
	w.timer = time.AfterFunc(x.config.Timeout-time.Since(x.started), func() { cancel(context.DeadlineExceeded) })
	defer w.timer.Stop()
	inner := x.r.WithContext(ctx)
	inner.Body = io.NopCloser(bytes.NewReader(body))
	handler.ServeHTTP(w, inner)
	return nil
}

// A watchedWriter notes the status of an answer, and gives a stream more time whenever it moves.
type watchedWriter struct {
	http.ResponseWriter
	status   int
	exchange *exchange
	timer    *time.Timer
}

func (w *watchedWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Write counts what the handler holds for as long as the client takes over it.
func (w *watchedWriter) Write(data []byte) (int, error) {
	x := w.exchange
	if len(data) >= pieceBytes {
		counted, err := x.answers.take(x.r.Context(), int64(len(data)))
		if err != nil {
			return 0, err
		}
		defer counted.release()
	}
	if err := x.send(data); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (w *watchedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *watchedWriter) Flush() { _ = w.FlushError() } // an http.Flusher cannot report

// FlushError is what [http.ResponseController.Flush] calls.
func (w *watchedWriter) FlushError() error {
	x := w.exchange
	err := x.connection.Flush()
	w.timer.Reset(x.config.Timeout)
	_ = x.connection.SetWriteDeadline(time.Now().Add(2*x.config.Timeout + lastWords))
	return err
}
