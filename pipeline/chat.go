package pipeline

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"
	"unicode"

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
		compiled:  sync.OnceValues(func() (*jinja.Template, error) { return jinja.Compile(quoteText(source)) }),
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

// jinjaTag matches a comment, a raw block, or a tag, within whose strings nothing ends it.
var jinjaTag = regexp.MustCompile(`(?s)\{#.*?#\}|\{%[-+]?\s*raw\s*-?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}|\{[{%](?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^"'])*?[}%]\}`)

var jinjaEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// quoteText trims the text between a template's tags as transformers' Jinja does, and makes it an expression.
// Left to itself, the interpreter lets a tag trim text that lies beyond the tag next to it.
func quoteText(source string) string {
	source = strings.TrimSuffix(strings.ReplaceAll(source, "\r\n", "\n"), "\n")
	var out strings.Builder
	before, done := "", 0
	for _, span := range append(jinjaTag.FindAllStringIndex(source, -1), []int{len(source), len(source)}) {
		text, tag := source[done:span[0]], source[span[0]:span[1]]
		line := strings.LastIndexByte(text, '\n') + 1
		switch isBlock := tag != "" && tag[1] != '{' && tag[2] != '+'; {
		case tag != "" && tag[2] == '-':
			text = strings.TrimRightFunc(text, unicode.IsSpace)
		case isBlock && (line > 0 || done == 0) && strings.TrimSpace(text[line:]) == "":
			text = text[:line]
		}
		switch end := before[max(len(before)-3, 0):]; {
		case end == "":
		case end[0] == '-':
			text = strings.TrimLeftFunc(text, unicode.IsSpace)
		case end[0] != '+' && end[1] != '}':
			text = strings.TrimPrefix(text, "\n")
		}
		if text != "" {
			out.WriteString(`{{ "` + jinjaEscapes.Replace(text) + `" }}`)
		}
		out.WriteString(tag)
		before, done = tag, span[1]
	}
	return out.String()
}
