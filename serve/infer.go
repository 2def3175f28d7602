package serve

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/semaphore"
)

func (s *Server) infer(w http.ResponseWriter, r *http.Request, m *model) {
	start, status := time.Now(), http.StatusOK
	if err := s.answer(w, r, m, start.Add(s.config.Timeout)); err != nil {
		status = statusOf(err)
		fail(w, err)
	}
	m.metrics.answered(status, time.Since(start))
}

// answer writes nothing if it returns an error.
func (s *Server) answer(w http.ResponseWriter, r *http.Request, m *model, deadline time.Time) error {
	return s.admit(w, r, m.places, deadline, func(body []byte) error { return s.compute(w, r, m, deadline, body) })
}

// admit gives a request's body to handle, under the server's limits. It takes a place in the queue
// before it reads the body, so a request that is turned away costs no memory.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, places *semaphore.Weighted, deadline time.Time, handle func(body []byte) error) error {
	if !s.enter() {
		return errorf(http.StatusServiceUnavailable, "the server is shutting down")
	}
	defer s.requests.Done()
	if !places.TryAcquire(1) {
		return errorf(http.StatusTooManyRequests, "the model already holds its limit of %d requests", s.config.MaxQueue)
	}
	defer places.Release(1)

	// A ResponseWriter that has no deadlines leaves them to its own server.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(deadline)
	_ = connection.SetWriteDeadline(deadline.Add(s.config.Timeout))
	body, err := s.readBody(r)
	defer func() {
		s.bodies.Release(int64(len(body.bytes)))
		body.release()
	}()
	if err != nil {
		return err
	}
	_ = connection.SetReadDeadline(time.Time{}) // its passing would look like a client that has gone
	return handle(body.bytes)
}

func (s *Server) compute(w http.ResponseWriter, r *http.Request, m *model, deadline time.Time, body []byte) error {
	request, err := m.decode(r.Header, body)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithDeadline(r.Context(), deadline)
	defer cancel()
	outputs, memory, err := m.run(ctx, request.inputs)
	defer memory.release()
	if errors.Is(err, context.DeadlineExceeded) {
		return errorf(http.StatusServiceUnavailable, "the request was not computed within the limit of %v", s.config.Timeout)
	} else if err != nil {
		return err
	}
	return m.encode(w, request, outputs)
}

// readBody returns a buffer even with an error. The caller gives its length back to s.bodies.
func (s *Server) readBody(r *http.Request) (*buffer, error) {
	limit := s.config.MaxBodyBytes
	tooLarge := func() error {
		return errorf(http.StatusRequestEntityTooLarge, "the body is beyond the limit of %d bytes", limit)
	}
	switch encoding := r.Header.Get("Content-Encoding"); {
	case encoding != "" && encoding != "identity":
		return &buffer{}, errorf(http.StatusUnsupportedMediaType, "the content encoding %.32q is not supported", encoding)
	case r.ContentLength > limit:
		return &buffer{}, tooLarge()
	case r.ContentLength >= 0:
		if !s.bodies.TryAcquire(r.ContentLength) {
			return &buffer{}, errNoRoom
		}
		body := newBuffer(int(r.ContentLength))
		_, err := io.ReadFull(r.Body, body.bytes)
		return body, unreadable(err)
	}
	body, piece := &buffer{}, newBuffer(32<<10)
	defer piece.release()
	for {
		n, err := r.Body.Read(piece.bytes)
		switch {
		case int64(len(body.bytes)+n) > limit:
			return body, tooLarge()
		case !s.bodies.TryAcquire(int64(n)):
			return body, errNoRoom
		}
		if body.bytes = append(body.bytes, piece.bytes[:n]...); errors.Is(err, io.EOF) {
			return body, nil
		} else if err != nil {
			return body, unreadable(err)
		}
	}
}

var errNoRoom = errorf(http.StatusTooManyRequests, "the server already holds its limit of request bytes")

func unreadable(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errorf(http.StatusRequestTimeout, "the body did not arrive in time")
	}
	return badRequest("reading the body: %v", err)
}
