package serve

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"
)

// An exchange is one request that the server has let in, with all that it holds.
type exchange struct {
	*Server
	w          http.ResponseWriter
	r          *http.Request
	connection *http.ResponseController // one that has no deadlines leaves them to its own server
	ctx        context.Context          // ends with the time to receive, queue and compute
	started    time.Time
	asked      *modelMetrics // of the model that a gRPC call turned out to be for

	entered  bool
	releases []func()
	// working, if not nil, is closed once a worker has stopped reading what the exchange holds.
	working <-chan struct{}
}

// begin lets a request in. The exchange must be ended, even with an error.
func (s *Server) begin(w http.ResponseWriter, r *http.Request) (*exchange, error) {
	x := &exchange{Server: s, w: w, r: r, connection: http.NewResponseController(w), started: time.Now()}
	if !s.enter() {
		return x, errShuttingDown
	}
	x.entered = true
	deadline := x.started.Add(s.config.Timeout)
	ctx, cancel := context.WithDeadline(r.Context(), deadline)
	x.ctx = ctx
	x.hold(cancel)
	_ = x.connection.SetReadDeadline(deadline)
	_ = x.connection.SetWriteDeadline(deadline.Add(s.config.Timeout + lastWords))
	return x, nil
}

// lastWords is time to send a status in, however short the timeout is.
const lastWords = time.Second

var errShuttingDown = errorf(http.StatusServiceUnavailable, "the server is shutting down")

func (x *exchange) hold(release func()) { x.releases = append(x.releases, release) }

// end releases all that the exchange holds. It does not keep the client waiting for a worker.
func (x *exchange) end() {
	if !x.entered {
		return
	}
	finish := func() {
		x.releaseAll()
		x.requests.Done()
	}
	if x.entered = false; x.working == nil {
		finish()
		return
	}
	go func() {
		<-x.working
		finish()
	}()
}

// releaseAll is also called once there is an answer, so that a slow reader holds up neither the
// model nor other requests' bodies.
func (x *exchange) releaseAll() {
	for _, release := range slices.Backward(x.releases) {
		release()
	}
	x.releases = nil
}

// receive returns the body, which lasts as long as the exchange. Its memory grows as it arrives, so
// a length that is only announced takes none.
func (x *exchange) receive() ([]byte, error) {
	const firstBytes, growth = 32 << 10, 8
	length, limit := x.r.ContentLength, x.config.MaxBodyBytes
	if encoding := x.r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, errorf(http.StatusUnsupportedMediaType, "the content encoding %.32q is not supported", encoding)
	}
	tooLarge := func() error {
		return errorf(http.StatusRequestEntityTooLarge, "the body is beyond the limit of %d bytes", limit)
	}
	if length > limit {
		return nil, tooLarge()
	} else if length < 0 {
		length = limit
	}
	var body *buffer
	x.hold(func() { body.release() })
	var filled []byte
	for ended := false; !ended; {
		var beyond [1]byte // to see that a body which is as long as it may be ends there
		piece := beyond[:]
		if int64(len(filled)) < length {
			if len(filled) == cap(filled) {
				size := max(firstBytes, growth*int64(len(filled)))
				if size >= length || len(filled) > 0 && 2*size >= length { // and not most of it twice
					size = length
				}
				larger, err := x.bodyBuffer(int(size))
				if err != nil {
					return nil, err
				}
				filled = append(slices.Clip(larger.bytes)[:0], filled...)
				body.release()
				body = larger
			}
			piece = filled[len(filled):min(cap(filled), len(filled)+pieceBytes)]
		}
		n, err := x.bodies.watch(x.connection.SetReadDeadline, func() (int, error) { return fill(piece, x.r.Body) })
		switch ended = errors.Is(err, io.EOF); {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, errSlowBody
		case err != nil && !ended:
			return nil, badRequest("reading the body: %v", err)
		case int64(len(filled)+n) > length:
			return nil, tooLarge()
		}
		filled = filled[:len(filled)+n]
	}
	_ = x.connection.SetReadDeadline(time.Time{}) // its passing would look like a client that has gone
	x.hold(keepConnection(x.r))
	return filled, nil
}

var errSlowBody = errorf(http.StatusRequestTimeout, "the body did not arrive in time")

// fill is io.ReadFull, but tells a body that ends from one that is cut short.
func fill(piece []byte, body io.Reader) (filled int, err error) {
	for filled < len(piece) && err == nil {
		var n int
		n, err = body.Read(piece[filled:])
		filled += n
	}
	return filled, err
}

// bodyBuffer waits only until any stalled client has been cut off, since bodies that are partly
// here could wait for one another for ever.
func (x *exchange) bodyBuffer(size int) (*buffer, error) {
	ctx, cancel := context.WithTimeout(x.ctx, stallTime*3/2)
	defer cancel()
	counted, err := x.bodies.take(ctx, footprint(size))
	if err != nil {
		return nil, errorf(http.StatusTooManyRequests, "the server already holds its limit of request bytes")
	}
	b, err := newBuffer(size)
	if err != nil {
		counted.release()
		return nil, err
	}
	b.claims = append(b.claims, counted)
	return b, nil
}

// send writes parts of an answer. It fails only if the client has gone, or stalled.
func (x *exchange) send(parts ...[]byte) error {
	for _, part := range parts {
		for piece := range slices.Chunk(part, pieceBytes) {
			if _, err := x.answers.watch(x.connection.SetWriteDeadline, func() (int, error) { return x.w.Write(piece) }); err != nil {
				return err
			}
		}
	}
	return nil
}
