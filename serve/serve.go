// Package serve answers requests for engines over HTTP, in the Open Inference Protocol (KServe v2)
// with its binary tensor extension, and joins concurrent requests into batches.
//
// docs/serving.md has the endpoints, limits and metrics.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"

	"github.com/trident-compiler/trident/engine"
)

// A Model is an engine and the name that clients know it by.
type Model struct {
	Name   string
	Engine *engine.Engine
	// IndependentRows declares that each position of the outputs' first axis depends only on the same
	// position of the inputs'. It is needed only where the graph does not show this. If it is not
	// true, one client's data reaches another's answer.
	IndependentRows bool
}

// The defaults of a [Config].
const (
	DefaultInstances    = 2
	DefaultMaxBatch     = 256
	DefaultMaxQueue     = 256
	DefaultMaxBodyBytes = 64 << 20
	DefaultTimeout      = 30 * time.Second
)

// A Config holds a server's settings. A zero field takes its default.
type Config struct {
	// MaxDelay is how long a request may wait for others to join it. By default it waits for none,
	// and a batch is whatever arrived while the engine was busy.
	MaxDelay time.Duration
	// MaxBatch limits the rows that are joined, as does the engine's range. 1 turns batching off.
	MaxBatch int
	// Instances is how many batches of one model run at once. With two, the transfers of one overlap
	// the arithmetic of the other.
	Instances int
	// MaxQueue limits the requests that one model holds, from their first byte to the last of the answer.
	MaxQueue int
	// MaxBodyBytes limits one request's body. All the bodies held at once get four times as much.
	MaxBodyBytes int64
	// Timeout limits the time to receive, queue and compute a request, and again to send the answer.
	Timeout time.Duration
	// Token, if not empty, must be the bearer token of every request but those for the server's health.
	Token string
}

// The limits of [Server.Serve].
const (
	maxConnections = 4096
	maxHeaderBytes = 16 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = time.Minute
)

// A Server is an [http.Handler] for some models.
type Server struct {
	config  Config
	models  map[string]*model
	routes  *http.ServeMux
	metrics *metrics
	bodies  *semaphore.Weighted // bytes

	mu       sync.RWMutex // orders closed against the start of a request
	closed   bool
	requests sync.WaitGroup
	closing  sync.Once
}

// New returns a server. The engines stay the caller's, to close after [Server.Close].
func New(config Config, models ...Model) (*Server, error) {
	return NewWithRoutes(config, nil, models...)
}

// NewWithRoutes is [New] with endpoints beside those of the inference protocol. With some, it needs no model.
func NewWithRoutes(config Config, routes []Route, models ...Model) (*Server, error) {
	config.MaxBatch = cmp.Or(config.MaxBatch, DefaultMaxBatch)
	config.Instances = cmp.Or(config.Instances, DefaultInstances)
	config.MaxQueue = cmp.Or(config.MaxQueue, DefaultMaxQueue)
	config.MaxBodyBytes = cmp.Or(config.MaxBodyBytes, DefaultMaxBodyBytes)
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	switch {
	case min(config.MaxBatch, config.Instances, config.MaxQueue) < 0 || min(config.MaxDelay, config.Timeout) < 0 || config.MaxBodyBytes < 0:
		return nil, errors.New("a limit of the server is negative")
	case config.MaxBodyBytes > 1<<40 || config.Instances > 1024:
		return nil, errors.New("the server takes at most 1 TiB in a body, and 1024 instances")
	case len(models) == 0 && len(routes) == 0:
		return nil, errors.New("there is no model to serve")
	}
	s := &Server{config: config, models: map[string]*model{}, metrics: newMetrics(), bodies: semaphore.NewWeighted(4 * config.MaxBodyBytes)}
	for _, m := range models {
		switch {
		case m.Name == "" || m.Name == "." || m.Name == ".." || !utf8.ValidString(m.Name):
			return nil, fmt.Errorf("%q cannot be a model's name in a URL", m.Name)
		case s.models[m.Name] != nil:
			return nil, fmt.Errorf("two models are named %q", m.Name)
		}
		var err error
		if s.models[m.Name], err = newModel(m, config, s.metrics.of(m.Name)); err != nil {
			return nil, fmt.Errorf("model %q: %w", m.Name, err)
		}
	}
	s.routes = s.newRoutes()
	if err := s.addRoutes(routes); err != nil {
		return nil, err
	}
	for _, m := range s.models {
		m.start(config.Instances)
	}
	return s, nil
}

// Batching returns the most rows that are joined for a model. If that is 1, it also says why.
func (s *Server) Batching(name string) (rows int, whyNot string) {
	s = cmp.Or(s, &Server{})
	m := s.models[name]
	if m == nil {
		return 0, "there is no such model"
	}
	return m.maxRows, m.whyAlone
}

// Serve answers requests from listener until ctx is done. Then it stops listening, answers the
// requests that it has begun to receive, and closes the server.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if listener == nil {
		return errors.New("the listener is nil")
	}
	server := &http.Server{
		Handler: s, MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ReadTimeout: s.config.Timeout, WriteTimeout: 2 * s.config.Timeout,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	s.stopWaiting()
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*s.config.Timeout)
	defer cancel()
	return errors.Join(err, server.Shutdown(drain), server.Close(), s.Close())
}

func (s *Server) stopWaiting() {
	for _, m := range s.models {
		m.queue.hurry()
	}
}

// Close refuses new requests with status 503, and waits for the others to be answered.
func (s *Server) Close() error {
	s = cmp.Or(s, &Server{})
	s.closing.Do(func() {
		s.mu.Lock()
		s.closed = true
		s.mu.Unlock()
		s.stopWaiting()
		s.requests.Wait()
		for _, m := range s.models {
			m.stop()
		}
	})
	return nil
}

// enter counts a request, which must then call s.requests.Done, unless the server is closed.
func (s *Server) enter() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !s.closed {
		s.requests.Add(1)
	}
	return !s.closed
}
