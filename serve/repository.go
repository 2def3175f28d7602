package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

// A Repository is where a server's models come from. With one in its [Config], clients can load and
// unload models through Triton's repository routes. Its methods are called concurrently, and do
// their work with [Server.Load] and [Server.Unload].
type Repository interface {
	// Names lists the models that can be loaded.
	Names() ([]string, error)
	// Load loads a model that Names lists, or loads it again.
	Load(ctx context.Context, name string) error
	Unload(name string) error
}

// Load serves a model, in place of any that has its name. No request is lost, and the name keeps its
// metrics. It returns once the old model has answered its requests, so that its engine can be closed.
// After an error the old model goes on serving.
func (s *Server) Load(source Model) error {
	if s == nil || s.routes == nil {
		return errNotMade
	}
	m, err := newModel(source, s.config)
	if err != nil {
		return fmt.Errorf("model %q: %w", source.Name, err)
	}
	return s.replace(source.Name, m)
}

// Unload stops serving a model, and returns once it has answered its requests.
func (s *Server) Unload(name string) error {
	if s == nil || s.routes == nil {
		return errNotMade
	}
	return s.replace(name, nil)
}

// replace puts a model, or nil, under a name.
func (s *Server) replace(name string, m *model) error {
	s.mu.Lock()
	old := s.models[name]
	switch {
	case s.closed:
		s.mu.Unlock()
		return errShuttingDown
	case m != nil:
		if old != nil {
			m.places = old.places
		}
		m.start(s.config, s.metrics.of(name))
		s.models[name] = m
	case old == nil:
		s.mu.Unlock()
		return noSuchModel(name)
	default:
		delete(s.models, name)
	}
	if s.mu.Unlock(); old != nil {
		old.stop()
	}
	return nil
}

func noSuchModel(name string) error {
	return errorf(http.StatusNotFound, "there is no model %.64q", name)
}

// find returns a model to describe. It may be replaced at any moment.
func (s *Server) find(name, version string) (*model, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	switch m := s.models[name]; {
	case m == nil:
		return nil, noSuchModel(name)
	case version != "" && version != onlyVersion:
		return nil, errorf(http.StatusNotFound, "the model has only version %s, not %.64q", onlyVersion, version)
	default:
		return m, nil
	}
}

// use returns a model that keeps its engine until m.users.Done is called.
func (s *Server) use(name string) (*model, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	m := s.models[name]
	if m == nil {
		return nil, noSuchModel(name)
	}
	m.users.Add(1)
	return m, nil
}

func (s *Server) serving() map[string]*model {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.models)
}

type indexEntry struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	State   string `json:"state"`
}

func (s *Server) index(onlyReady bool) (entries []indexEntry, err error) {
	var names []string
	if s.config.Repository != nil && !onlyReady {
		names, err = s.config.Repository.Names()
	}
	models, entries := s.serving(), []indexEntry{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(names), maps.Keys(models))))) {
		if models[name] != nil {
			entries = append(entries, indexEntry{name, onlyVersion, "READY"})
		} else {
			entries = append(entries, indexEntry{Name: name, State: "UNAVAILABLE"})
		}
	}
	return entries, err
}

var errNoRepository = errorf(http.StatusForbidden, "the server does not let clients load or unload models\n  fix: start it with --model-control")

// load passes the repository only a name that it lists, so no client can name a path.
func (x *exchange) load(name string, hasParameters bool) error {
	if x.config.Repository == nil {
		return errNoRepository
	}
	switch names, err := x.config.Repository.Names(); {
	case err != nil:
		return err
	case hasParameters:
		return badRequest("a model is loaded as the repository has it, so the request can bring no config or file")
	case !slices.Contains(names, name):
		return noSuchModel(name)
	}
	_ = x.connection.SetWriteDeadline(time.Time{}) // a build takes as long as it takes
	defer func() { _ = x.connection.SetWriteDeadline(time.Now().Add(x.config.Timeout + lastWords)) }()
	err := x.config.Repository.Load(x.r.Context(), name)
	if statusOf(err) == http.StatusInternalServerError {
		return badRequest("%v", err)
	}
	return err
}

func (x *exchange) unload(name string) error {
	if x.config.Repository == nil {
		return errNoRepository
	}
	return x.config.Repository.Unload(name)
}

// A repositoryRequest is the body of any repository route, which may be empty.
type repositoryRequest struct {
	Ready      bool
	Parameters view
}

func (s *Server) repositoryRoute(act func(x *exchange, asked repositoryRequest) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x, err := s.begin(w, r)
		defer x.end()
		var body []byte
		if err == nil {
			body, err = x.receive()
		}
		var asked repositoryRequest
		if err == nil && len(body) > 0 && json.Unmarshal(body, &asked) != nil {
			err = badRequest("the request is not a JSON object")
		}
		var result any
		if err == nil {
			result, err = act(x, asked)
		}
		if x.end(); err != nil {
			s.refuse(w, r, err)
			return
		}
		reply(w, http.StatusOK, result)
	}
}

func (s *Server) repositoryRoutes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"POST /v2/repository/index": s.repositoryRoute(func(x *exchange, asked repositoryRequest) (any, error) { return x.index(asked.Ready) }),
		"POST /v2/repository/models/{name}/load": s.repositoryRoute(func(x *exchange, asked repositoryRequest) (any, error) {
			return struct{}{}, x.load(x.r.PathValue("name"), bytes.ContainsRune(asked.Parameters, ':'))
		}),
		"POST /v2/repository/models/{name}/unload": s.repositoryRoute(func(x *exchange, _ repositoryRequest) (any, error) {
			return struct{}{}, x.unload(x.r.PathValue("name"))
		}),
	}
}
