package openai

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/trident-compiler/trident/pipeline"
)

// A dialect is what differs between the answers of the two endpoints.
type dialect struct {
	idPrefix, whole, chunk string
	wholeText              func(text string) object
	chunkText              func(text string, first bool) object
}

var (
	completionDialect = dialect{
		idPrefix: "cmpl-", whole: "text_completion", chunk: "text_completion",
		wholeText: func(text string) object { return object{"text": text} },
		chunkText: func(text string, _ bool) object { return object{"text": text} },
	}
	chatDialect = dialect{
		idPrefix: "chatcmpl-", whole: "chat.completion", chunk: "chat.completion.chunk",
		wholeText: func(text string) object { return object{"message": object{"role": "assistant", "content": text}} },
		chunkText: func(text string, first bool) object {
			if first {
				return object{"delta": object{"role": "assistant", "content": text}}
			}
			return object{"delta": object{"content": text}}
		},
	}
)

// completionTokens is the protocol's limit for a completion that gives none.
const completionTokens = 16

func (s *service) complete(w http.ResponseWriter, r *http.Request) error {
	var request generation
	if err := decode(r, &request); err != nil {
		return err
	} else if len(request.Prompt) != 1 {
		return badRequest("the request has %d prompts, but must have one", len(request.Prompt))
	}
	if request.MaxTokens == nil {
		request.MaxTokens = new(completionTokens)
	}
	return s.answer(w, r, &request, completionDialect, func(sampling pipeline.Sampling) (pipeline.Reply, error) {
		return s.generator.Complete(r.Context(), request.Prompt[0], sampling)
	})
}

func (s *service) chat(w http.ResponseWriter, r *http.Request) error {
	var request generation
	if err := decode(r, &request); err != nil {
		return err
	}
	messages, err := request.messages()
	if err != nil {
		return err
	}
	return s.answer(w, r, &request, chatDialect, func(sampling pipeline.Sampling) (pipeline.Reply, error) {
		return s.generator.Chat(r.Context(), messages, sampling)
	})
}

func (s *service) answer(w http.ResponseWriter, r *http.Request, request *generation, d dialect, generate func(pipeline.Sampling) (pipeline.Reply, error)) error {
	sampling, err := request.sampling(s.generator.Defaults())
	if err != nil {
		return err
	}
	head := object{"id": d.idPrefix + rand.Text(), "object": d.whole, "created": time.Now().Unix(), "model": s.name}
	if !request.Stream {
		result, err := generate(sampling)
		if err != nil {
			return err
		}
		head["usage"] = usage(result)
		return reply(w, http.StatusOK, withChoice(head, d.wholeText(result.Text), finishReason(result)))
	}

	head["object"] = d.chunk
	events := &eventStream{w: w}
	sampling.Stream = func(text string) error { return events.send(withChoice(head, d.chunkText(text, !events.started), nil)) }
	result, err := generate(sampling)
	if err != nil && !events.started {
		return err
	}
	// From here a failure to send means that the client has gone, and there is nobody to tell.
	if err != nil {
		_ = events.send(explain(r, err).body())
		return nil
	}
	_ = events.send(withChoice(head, d.chunkText("", !events.started), finishReason(result)))
	if request.StreamOptions.IncludeUsage {
		head["choices"], head["usage"] = []object{}, usage(result)
		_ = events.send(head)
	}
	_ = events.write([]byte("[DONE]"))
	return nil
}

func withChoice(head, choice object, finishReason any) object {
	choice["index"], choice["logprobs"], choice["finish_reason"] = 0, nil, finishReason
	answer := maps.Clone(head)
	answer["choices"] = []object{choice}
	return answer
}

func finishReason(result pipeline.Reply) string {
	if result.Finished {
		return "stop"
	}
	return "length"
}

func usage(result pipeline.Reply) object {
	return object{"prompt_tokens": result.PromptTokens, "completion_tokens": len(result.IDs), "total_tokens": result.PromptTokens + len(result.IDs)}
}

// An eventStream writes server-sent events. Until the first, an error can still have its own status.
type eventStream struct {
	w       http.ResponseWriter
	started bool
}

func (e *eventStream) send(event object) error {
	data, err := json.Marshal(event) // which has no line breaks
	if err != nil {
		return err
	}
	return e.write(data)
}

func (e *eventStream) write(data []byte) error {
	if !e.started {
		e.w.Header().Set("Content-Type", "text/event-stream")
		e.w.Header().Set("Cache-Control", "no-cache")
		e.started = true
	}
	if _, err := fmt.Fprintf(e.w, "data: %s\n\n", data); err != nil {
		return err
	}
	return http.NewResponseController(e.w).Flush()
}
