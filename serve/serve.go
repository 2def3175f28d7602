// Package serve answers requests for engines in the Open Inference Protocol (KServe v2), over HTTP
// with its binary tensor extension and over gRPC, and joins concurrent requests into batches.
//
// docs/serving.md has the endpoints, limits and metrics.
package serve

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"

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
	DefaultInstances      = 2
	DefaultMaxBatch       = 256
	DefaultMaxQueue       = 256
	DefaultMaxBodyBytes   = 64 << 20
	DefaultMaxTensorBytes = 256 << 20
	DefaultTimeout        = 30 * time.Second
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
	// MaxQueue limits the requests that wait for one model or are being computed.
	MaxQueue int
	// MaxBodyBytes limits one request's body. All the bodies held at once get four times as much.
	MaxBodyBytes int64
	// MaxTensorBytes limits the decoded inputs of all requests, and again their answers. A request
	// waits for room, and one that is larger runs alone.
	MaxTensorBytes int64
	// Timeout limits the time to receive, queue and compute a request, and again to send the answer.
	Timeout time.Duration
	// Token, if not empty, must be the bearer token of every request but those for the server's health.
	Token string
	// Repository, if not nil, lets clients load and unload models.
	Repository Repository
}

// A Server is an [http.Handler] for some models.
type Server struct {
	config                  Config
	routes                  *http.ServeMux
	metrics                 *metrics
	bodies, inputs, answers *room

	mu       sync.RWMutex // orders closed and models against the start of a request
	models   map[string]*model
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
	config.MaxTensorBytes = cmp.Or(config.MaxTensorBytes, DefaultMaxTensorBytes)
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	switch {
	case min(config.MaxBatch, config.Instances, config.MaxQueue) < 0 || min(config.MaxDelay, config.Timeout) < 0 || min(config.MaxBodyBytes, config.MaxTensorBytes) < 0:
		return nil, errors.New("a limit of the server is negative")
	case config.MaxBodyBytes > 1<<40 || config.Instances > 1024:
		return nil, errors.New("the server takes at most 1 TiB in a body, and 1024 instances")
	case strings.ContainsFunc(config.Token, func(r rune) bool { return !unicode.IsPrint(r) }) || config.Token != strings.TrimSpace(config.Token):
		return nil, errors.New("no client can send the token, which has a line break, an unseen character, or a space at one end\n  fix: give one line of plain text")
	case len(models) == 0 && len(routes) == 0 && config.Repository == nil:
		return nil, errors.New("there is no model to serve")
	}
	s := &Server{config: config, models: map[string]*model{}, metrics: newMetrics(),
		bodies: newRoom(4 * footprint(int(config.MaxBodyBytes))), inputs: newRoom(config.MaxTensorBytes), answers: newRoom(config.MaxTensorBytes)}
	s.routes = s.newRoutes()
	err := s.addRoutes(routes)
	for i := 0; err == nil && i < len(models); i++ {
		if s.models[models[i].Name] != nil {
			err = fmt.Errorf("two models are named %q", models[i].Name)
		} else {
			err = s.Load(models[i])
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

var errNotMade = errorf(http.StatusServiceUnavailable, "the Server is nil, or did not come from New")

// Batching returns the most rows that are joined for a model. If that is 1, it also says why.
func (s *Server) Batching(name string) (rows int, whyNot string) {
	s = cmp.Or(s, &Server{})
	m := s.serving()[name]
	if m == nil {
		return 0, "there is no such model"
	}
	return m.maxRows, m.whyAlone
}

func (s *Server) stopWaiting() {
	for _, m := range s.serving() {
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
		for _, m := range s.serving() {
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
