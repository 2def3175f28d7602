package pipeline

import (
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/ardanlabs/jinja"

	"github.com/trident-compiler/trident/pipeline/internal/arch"
)

// A Message is one turn of a conversation. Its role is "system", "user" or "assistant".
type Message struct{ Role, Content string }

// A chatTemplate is a model's Jinja template. The interpreter gives it no way to reach files or the network.
type chatTemplate struct {
	compiled  func() (*jinja.Template, error) // only when needed, so that a template cannot stop completions
	variables map[string]any
}

// chatTemplate returns nil for a model that has none.
func (s *source) chatTemplate() (*chatTemplate, error) {
	settings, err := s.readSettings(tokenizerSettings)
	if err != nil {
		return nil, err
	}
	file, err := s.read("chat_template.jinja")
	if err != nil {
		return nil, err
	}
	source := string(file)
	for _, entry := range arch.List[any](settings, "chat_template") {
		if named, ok := entry.(object); ok && named["name"] == "default" {
			entry = named["template"]
		}
		if text, ok := entry.(string); ok && source == "" {
			source = text
		}
	}
	if source == "" {
		return nil, nil
	}
	t := &chatTemplate{
		compiled:  sync.OnceValues(func() (*jinja.Template, error) { return jinja.Compile(source) }),
		variables: object{"add_generation_prompt": true, "tools": nil, "documents": nil},
	}
	for _, key := range []string{"bos_token", "eos_token", "unk_token", "pad_token"} {
		if token, err := s.specialToken(key, ""); err != nil {
			return nil, err
		} else if token != "" {
			t.variables[key] = token
		}
	}
	return t, nil
}

func (t *chatTemplate) render(messages []Message) (prompt string, err error) {
	if t == nil {
		return "", errors.New("the model has no chat template\n  fix: ask it for a completion, or give a model that was tuned to chat")
	} else if len(messages) == 0 {
		return "", errors.New("the conversation has no messages")
	}
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v", failure)
		}
		if err != nil {
			err = fmt.Errorf("the chat template fails: %w", err)
		}
	}()
	template, err := t.compiled()
	if err != nil {
		return "", err
	}
	turns := make([]any, len(messages))
	for i, m := range messages {
		turns[i] = object{"role": m.Role, "content": m.Content}
	}
	variables := maps.Clone(t.variables)
	variables["messages"] = turns
	return template.Render(variables)
}
