package serve

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// The limits of [Server.Serve].
const (
	maxConnections = 4096
	maxHeaderBytes = 16 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = time.Minute
)

// Serve answers requests from listener, in HTTP/1 and in HTTP/2 for gRPC, until ctx is done. Then it
// stops listening, answers the requests that it has begun to receive, and closes the server.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if s == nil || s.routes == nil {
		return errNotMade
	}
	if listener == nil || ctx == nil {
		return errors.New("the listener or the context is nil")
	}
	door := &door{Listener: listener, limit: maxConnections, open: map[*connection]bool{}}
	server := &http.Server{
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ReadTimeout: s.config.Timeout, WriteTimeout: 2*s.config.Timeout + lastWords, Protocols: &http.Protocols{},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if door.shut.Load() {
				w.Header().Set("Connection", "close")
			}
			s.ServeHTTP(w, r)
		}),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connectionKey{}, c)
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			if c, ours := c.(*connection); ours && state == http.StateIdle {
				c.unanswered.Store(false)
			}
		},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(door) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
		err = door.Close()
	}
	s.stopWaiting()
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), headerTimeout+server.WriteTimeout)
	defer cancel()
	door.awaitAnswers(drain) // Shutdown drops a request whose headers are still on their way
	return errors.Join(err, server.Shutdown(drain), server.Close(), s.Close())
}

// A door is a listener that limits its connections, and knows what they are doing.
type door struct {
	net.Listener
	limit int
	shut  atomic.Bool

	mu   sync.Mutex
	open map[*connection]bool
}

const pollTime = 10 * time.Millisecond

func (d *door) Accept() (net.Conn, error) {
	accepted, err := d.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: accepted, door: d}
	c.moved()
	for !d.admit(c) {
		time.Sleep(pollTime)
	}
	return c, nil
}

// admit makes room, if there is none, by closing the connection that has been still for longest.
func (d *door) admit(c *connection) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.open) >= d.limit && !d.shut.Load() {
		var stillest *connection
		for other := range d.open {
			if other.kept.Load() == 0 && (stillest == nil || other.lastMoved.Load() < stillest.lastMoved.Load()) {
				stillest = other
			}
		}
		if stillest == nil || time.Since(epoch)-time.Duration(stillest.lastMoved.Load()) < stallTime {
			return false
		}
		delete(d.open, stillest)
		_ = stillest.Conn.Close() // its goroutine sees to the rest
	}
	d.open[c] = true
	return true
}

func (d *door) Close() error {
	if d.shut.Swap(true) {
		return nil
	}
	return d.Listener.Close()
}

func (d *door) awaitAnswers(ctx context.Context) {
	owed := func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		for c := range d.open {
			if c.unanswered.Load() && !c.multiplexed.Load() {
				return true
			}
		}
		return false
	}
	for ctx.Err() == nil && owed() {
		time.Sleep(pollTime)
	}
}

// epoch makes times that fit in an atomic, and that no change of the clock moves.
var epoch = time.Now()

type connectionKey struct{}

type connection struct {
	net.Conn
	door        *door
	lastMoved   atomic.Int64 // since epoch: when it opened, or finished a request or a piece of one
	partial     atomic.Int64 // bytes since then
	kept        atomic.Int32 // requests on it that wait for the server, and not for the client
	unanswered  atomic.Bool  // some of a request has come
	multiplexed atomic.Bool  // it speaks HTTP/2, which drains by itself
}

func (c *connection) moved() {
	c.lastMoved.Store(int64(time.Since(epoch)))
	c.partial.Store(0)
}

func (c *connection) count(n int) {
	if c.partial.Add(int64(n)) >= pieceBytes {
		c.moved()
	}
}

func (c *connection) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if n > 0 && !c.unanswered.Swap(true) && bytes.HasPrefix(data[:n], []byte("PRI * ")) {
		c.multiplexed.Store(true)
	}
	c.count(n)
	return n, err
}

func (c *connection) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	c.count(n)
	return n, err
}

// CloseWrite lets net/http end an answer without resetting the connection.
func (c *connection) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (c *connection) Close() error {
	c.door.mu.Lock()
	delete(c.door.open, c)
	c.door.mu.Unlock()
	return c.Conn.Close()
}

// keepConnection keeps a request's connection from being taken for a stalled one, until the result is called.
func keepConnection(r *http.Request) (release func()) {
	c, ours := r.Context().Value(connectionKey{}).(*connection)
	if !ours {
		return func() {}
	}
	c.kept.Add(1)
	return func() {
		c.moved()
		c.kept.Add(-1)
	}
}
