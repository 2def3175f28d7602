// Package openai serves a pipeline in OpenAI's protocol, and a reranker in that of text-embeddings-inference.
//
// docs/pipelines.md has the endpoints and their fields.
package openai

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/pipeline"
	"github.com/trident-compiler/trident/serve"
)

// maxInputs limits the texts of one request. It is OpenAI's own limit.
const maxInputs = 2048

// A service is one model. It answers whatever model a request names, as clients often cannot leave that out.
type service struct {
	name      string
	created   int64
	embedder  *pipeline.Embedder
	reranker  *pipeline.Reranker
	generator *pipeline.Generator
}

// Routes returns the endpoints of a [*pipeline.Embedder], a [*pipeline.Reranker] or a [*pipeline.Generator],
// for [serve.NewWithRoutes]. The pipeline stays the caller's, to close after the server.
func Routes(name string, model io.Closer) ([]serve.Route, error) {
	s := &service{name: name, created: time.Now().Unix()}
	s.embedder, _ = model.(*pipeline.Embedder)
	s.reranker, _ = model.(*pipeline.Reranker)
	s.generator, _ = model.(*pipeline.Generator)
	if s.embedder == nil && s.reranker == nil && s.generator == nil {
		return nil, fmt.Errorf("%s is a %T, which the protocol has no endpoint for\n  fix: serve a model that embeds, reranks or generates", name, model)
	}
	var routes []serve.Route
	add := func(pattern string, able bool, handle func(http.ResponseWriter, *http.Request) error) {
		routes = append(routes, serve.Route{Pattern: pattern, Model: name, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !able {
				fail(w, r, failure{http.StatusNotFound, fmt.Sprintf("the model %s was not made for %s", name, r.URL.Path)})
			} else if err := handle(w, r); err != nil {
				fail(w, r, err)
			}
		})})
	}
	add("GET /v1/models", true, s.listModels)
	add("GET /v1/models/{name...}", true, s.describeModel)
	add("POST /v1/embeddings", s.embedder != nil, s.embed)
	add("POST /rerank", s.reranker != nil, s.rerank)
	add("POST /v1/completions", s.generator != nil, s.complete)
	add("POST /v1/chat/completions", s.generator != nil, s.chat)
	return routes, nil
}

type object = map[string]any

func (s *service) description() object {
	return object{"id": s.name, "object": "model", "created": s.created, "owned_by": "trident"}
}

func (s *service) listModels(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, http.StatusOK, object{"object": "list", "data": []object{s.description()}})
}

func (s *service) describeModel(w http.ResponseWriter, r *http.Request) error {
	if name := r.PathValue("name"); name != s.name {
		return failure{http.StatusNotFound, fmt.Sprintf("there is no model %.64q", name)}
	}
	return reply(w, http.StatusOK, s.description())
}

func decode(r *http.Request, request any) error {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, request)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return badRequest("the field %q cannot be or hold a JSON %s", mismatch.Field, mismatch.Value)
	} else if err != nil {
		return badRequest("reading the request: %v", err)
	}
	return nil
}

// texts is a string, or a list of them.
type texts []string

func (t *texts) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*t = texts{""}
		return json.Unmarshal(data, &(*t)[0])
	}
	var list [maxInputs + 1]json.RawMessage // so that a longer list takes no more memory
	if json.Unmarshal(data, &list) != nil {
		return errors.New("a text must be a string")
	} else if list[maxInputs] != nil {
		return fmt.Errorf("a list has more than %d texts", maxInputs)
	}
	for i := 0; list[i] != nil; i++ {
		var text string
		if list[i][0] != '"' || json.Unmarshal(list[i], &text) != nil {
			return errors.New("a text must be a string, and neither null nor token ids")
		}
		*t = append(*t, text)
	}
	return nil
}

// reply writes nothing if it returns an error.
func reply(w http.ResponseWriter, status int, answer any) error {
	body, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // it fails only if the client has gone
	return nil
}

// A failure is an error with its HTTP status.
type failure struct {
	status  int
	message string
}

func (f failure) Error() string { return f.message }

func badRequest(format string, args ...any) error {
	return failure{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

// statusClientGone is nginx's status for a request that its client gave up. Only the metrics show it.
const statusClientGone = 499

func explain(r *http.Request, err error) failure {
	if known, ok := errors.AsType[failure](err); ok {
		return known
	}
	_, noMemory := errors.AsType[*diag.MemoryError](err)
	switch cause := context.Cause(r.Context()); {
	case errors.Is(err, pipeline.ErrInput):
		return failure{http.StatusBadRequest, err.Error()}
	case errors.Is(cause, context.DeadlineExceeded):
		return failure{http.StatusServiceUnavailable, "the request was not answered within the server's time limit\n  fix: ask for less, or for a stream, or raise --timeout"}
	case cause != nil:
		return failure{statusClientGone, err.Error()}
	case errors.Is(err, engine.ErrClosed), noMemory:
		return failure{http.StatusServiceUnavailable, err.Error()}
	}
	return failure{http.StatusInternalServerError, err.Error()}
}

func (f failure) body() object {
	kind := "invalid_request_error"
	if f.status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"message": f.message, "type": kind, "param": nil, "code": nil}}
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	f := explain(r, err)
	_ = reply(w, f.status, f.body()) // strings always encode
}
