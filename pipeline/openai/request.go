package openai

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/trident-compiler/trident/pipeline"
)

// A generation is a request for a completion of either kind.
type generation struct {
	Prompt   texts
	Messages []struct {
		Role    string
		Content *content
	}

	MaxTokens           *int `json:"max_tokens"`
	MaxCompletionTokens *int `json:"max_completion_tokens"`
	Temperature         *float64
	TopP                *float64 `json:"top_p"`
	TopK                *int     `json:"top_k"`
	RepetitionPenalty   *float64 `json:"repetition_penalty"`
	Seed                *int64
	Stop                texts
	Stream              bool
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	// These would change the answer, and are refused.
	N                int
	BestOf           int `json:"best_of"`
	Echo             bool
	Suffix           string
	Logprobs         any
	Tools, Functions []struct{}
	LogitBias        map[string]float64    `json:"logit_bias"`
	PresencePenalty  float64               `json:"presence_penalty"`
	FrequencyPenalty float64               `json:"frequency_penalty"`
	ResponseFormat   struct{ Type string } `json:"response_format"`
}

// content is a message's text, which may come as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	var text []byte
	for _, part := range parts {
		if part.Type != "text" {
			return fmt.Errorf("a message has a part of type %.32q, but the model reads only text", part.Type)
		}
		text = append(text, part.Text...)
	}
	*c = content(text)
	return nil
}

func (g *generation) messages() ([]pipeline.Message, error) {
	if len(g.Messages) > maxInputs {
		return nil, badRequest("the conversation has more than %d messages", maxInputs)
	}
	messages := make([]pipeline.Message, len(g.Messages))
	for i, m := range g.Messages {
		if m.Role == "developer" {
			m.Role = "system"
		}
		if m.Content == nil || m.Role != "system" && m.Role != "user" && m.Role != "assistant" {
			return nil, badRequest("message %d needs content, and the role system, developer, user or assistant", i)
		}
		messages[i] = pipeline.Message{Role: m.Role, Content: string(*m.Content)}
	}
	return messages, nil
}

const maxStops = 16

// sampling changes a model's defaults by what the request says.
func (g *generation) sampling(s pipeline.Sampling) (pipeline.Sampling, error) {
	var errs []error
	refuse := func(asked bool, what string) {
		if asked {
			errs = append(errs, errors.New(what+" is not supported"))
		}
	}
	limit := cmp.Or(g.MaxCompletionTokens, g.MaxTokens)
	refuse(limit != nil && *limit < 1, "max_tokens below 1")
	refuse(g.N < 0 || g.N > 1 || g.BestOf > 1, "more than one choice")
	refuse(g.Echo || g.Suffix != "", "echo or suffix")
	refuse(g.Logprobs != nil && g.Logprobs != false, "logprobs")
	refuse(len(g.Tools)+len(g.Functions) > 0, "calling tools")
	refuse(len(g.LogitBias) > 0, "logit_bias")
	refuse(g.PresencePenalty != 0 || g.FrequencyPenalty != 0, "presence_penalty or frequency_penalty")
	refuse(cmp.Or(g.ResponseFormat.Type, "text") != "text", "a response_format other than text")
	refuse(len(g.Stop) > maxStops, fmt.Sprintf("a stop of more than %d strings", maxStops))
	if errs != nil {
		return s, badRequest("%v", errors.Join(errs...))
	}
	override(&s.MaxTokens, limit)
	override(&s.Temperature, g.Temperature)
	override(&s.TopP, g.TopP)
	override(&s.TopK, g.TopK)
	override(&s.RepetitionPenalty, g.RepetitionPenalty)
	if g.TopP != nil && *g.TopP == 0 { // which here means the likeliest token alone
		s.TopP = math.SmallestNonzeroFloat64
	}
	if g.Seed != nil {
		s.Seed = new(uint64(*g.Seed))
	}
	s.Stop = append(s.Stop, g.Stop...)
	return s, nil
}

func override[T any](setting, given *T) {
	if given != nil {
		*setting = *given
	}
}
