package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/pipeline/internal/arch"
	"github.com/trident-compiler/trident/pipeline/internal/decoding"
	"github.com/trident-compiler/trident/pipeline/tokenizer"
)

// A Generator continues texts and conversations. Concurrent calls join and leave one running batch, up to
// [Options.Conversations] of them.
type Generator struct {
	tokenizer  *tokenizer.Tokenizer
	template   *chatTemplate // or nil
	batch      *decoding.Batch
	defaults   Sampling
	endings    []int // the tokens that end a reply
	vocabulary int
	context    int
	truncate   bool
}

// Sampling says how a reply is made. The zero value takes the likeliest token each time, until the
// model stops or the context is full.
type Sampling struct {
	// MaxTokens, if not 0, limits the reply.
	MaxTokens int
	// Temperature, if not 0, draws each token at random, with the logits divided by it.
	Temperature float64
	// TopK, if not 0, draws only from so many of the likeliest tokens.
	TopK int
	// TopP, if not 0, draws only from the likeliest tokens whose probabilities first add up to it.
	TopP float64
	// RepetitionPenalty, if above 1, makes less likely the tokens of the prompt and of the reply so far.
	RepetitionPenalty float64
	// Seed, if not nil, makes the draws repeatable.
	Seed *uint64
	// Stop lists texts that end the reply, which leaves them out.
	Stop []string
	// Stream, if not nil, is given the reply piece by piece, on the caller's goroutine. An error from it ends the call.
	Stream func(text string) error
}

// A Reply is what a model wrote.
type Reply struct {
	Text string
	// IDs are the tokens that were generated, with the one that ended the reply.
	IDs          []int
	PromptTokens int
	// Finished is false if the reply was cut off, by MaxTokens or by the end of the context.
	Finished bool
}

// NewGenerator loads and compiles a language model.
func NewGenerator(ctx context.Context, model string, options Options) (*Generator, error) {
	return load(ctx, model, options, (*source).generator)
}

func (s *source) generator() (g *Generator, err error) {
	if s.Context < 0 || s.Conversations < 0 || s.Conversations > decoding.MaxSlots {
		return nil, fmt.Errorf("the context cannot be negative, and the conversations must be at most %d", decoding.MaxSlots)
	}
	if s.classes() != nil && !s.isLanguageModel() {
		return nil, s.unfit("generate", "LlamaForCausalLM")
	}
	n, err := s.network()
	if err != nil {
		return nil, err
	}
	if n.exported != "" {
		n.Positions = s.exportedPositions()
	} else if n.Decoder == nil {
		return nil, s.unfit("generate", "LlamaForCausalLM")
	}
	g = &Generator{context: cmp.Or(s.Context, min(n.Positions, DefaultContext)), truncate: s.Truncate}
	if g.context > n.Positions {
		return nil, fmt.Errorf("it takes at most %d tokens, but a context of %d was asked for", n.Positions, g.context)
	}
	if g.tokenizer, err = s.tokenizer(); err != nil {
		return nil, err
	}
	if g.template, err = s.chatTemplate(); err != nil {
		return nil, err
	}
	if err := s.readGeneration(g); err != nil {
		return nil, err
	}
	slots := max(s.Conversations, 1)
	var model decoding.Model
	if n.exported != "" {
		model, g.vocabulary, err = s.exportedDecoder(n.exported, slots, g.context)
	} else {
		model, g.vocabulary, err = s.cachedDecoder(n, slots, g.context)
	}
	if err != nil {
		return nil, err
	}
	g.batch = decoding.Start(model, slots)
	return g, nil
}

func (s *source) readGeneration(g *Generator) error {
	file := "generation_config.json"
	found, err := s.find(file)
	if err != nil {
		return err
	} else if found == "" {
		file = "config.json" // where older models have these settings
	}
	c, err := s.readSettings(file)
	if err != nil {
		return err
	}
	c = c.Apart() // whose mistakes an ONNX file does not excuse
	c.Absent("min_length", "min_new_tokens", "min_p", "no_repeat_ngram_size", "bad_words_ids", "suppress_tokens", "begin_suppress_tokens",
		"sequence_bias", "penalty_alpha", "epsilon_cutoff", "eta_cutoff", "exponential_decay_length_penalty", "force_words_ids", "watermarking_config",
		"top_h", "encoder_no_repeat_ngram_size", "dola_layers", "constraints", "token_healing")
	for _, key := range []string{"forced_bos_token_id", "forced_eos_token_id"} {
		if c.Has(key) {
			c.Refuse(key)
		}
	}
	arch.OneOf(c, "num_beams", 1)
	arch.OneOf(c, "encoder_repetition_penalty", 1.0)
	arch.OneOf(c, "typical_p", 1.0)
	arch.OneOf(c, "guidance_scale", 1.0)
	g.defaults = Sampling{RepetitionPenalty: arch.Setting(c, "repetition_penalty", 0.0), Stop: arch.List[string](c, "stop_strings")}
	if arch.Setting(c, "do_sample", false) {
		g.defaults.Temperature, g.defaults.TopK, g.defaults.TopP = arch.Setting(c, "temperature", 1.0), arch.Setting(c, "top_k", 50), arch.Setting(c, "top_p", 0.0)
	}
	if g.endings = arch.List[int](c, "eos_token_id"); g.endings == nil {
		g.endings = arch.List[int](s.config, "eos_token_id")
	}
	return c.Err()
}

// Defaults returns the sampling that the model's generation_config.json asks for.
func (g *Generator) Defaults() Sampling {
	g = cmp.Or(g, &Generator{})
	defaults := g.defaults
	defaults.Stop = slices.Clone(defaults.Stop)
	return defaults
}

// Complete returns the text that follows a prompt. It uses no chat template.
func (g *Generator) Complete(ctx context.Context, prompt string, sampling Sampling) (Reply, error) {
	return g.generate(ctx, prompt, false, sampling)
}

// Chat returns the assistant's next message, in a conversation that the model's chat template lays out.
func (g *Generator) Chat(ctx context.Context, messages []Message, sampling Sampling) (Reply, error) {
	g = cmp.Or(g, &Generator{})
	prompt, err := g.template.render(messages)
	if err != nil {
		return Reply{}, inputError{err}
	}
	return g.generate(ctx, prompt, true, sampling)
}

// Chats reports whether the model has a chat template, which [Generator.Chat] needs.
func (g *Generator) Chats() bool {
	g = cmp.Or(g, &Generator{})
	return g.template != nil
}

// Close ends the calls in progress, and releases the model's memory.
func (g *Generator) Close() error {
	g = cmp.Or(g, &Generator{})
	if g.batch == nil {
		return nil
	}
	return g.batch.Close()
}

func (g *Generator) generate(ctx context.Context, prompt string, chat bool, sampling Sampling) (Reply, error) {
	g = cmp.Or(g, &Generator{})
	if g.batch == nil {
		return Reply{}, errNotMade
	}
	request, err := g.request(prompt, chat, sampling)
	if err != nil {
		return Reply{}, inputError{err}
	}
	before := request.Prompt
	if chat { // a message starts a text of its own, without a space from the template's end
		before = nil
	}
	stream, err := g.tokenizer.NewStream(before)
	if err != nil {
		return Reply{}, err
	}
	reply, out := Reply{PromptTokens: len(request.Prompt)}, &transcript{stops: sampling.Stop, stream: sampling.Stream}
	for id, err := range g.batch.Generate(ctx, request) {
		if err != nil {
			return Reply{}, err
		}
		reply.IDs = append(reply.IDs, id)
		if reply.Finished = slices.Contains(g.endings, id); !reply.Finished {
			if err := out.add(stream.Next(id)); err != nil {
				return Reply{}, err
			}
		}
		if out.stopped {
			break
		}
	}
	if err := cmp.Or(out.add(stream.Flush()), out.release(len(out.text))); err != nil {
		return Reply{}, err
	}
	reply.Text, reply.Finished = string(out.text), reply.Finished || out.stopped
	return reply, nil
}

func (g *Generator) request(prompt string, chat bool, sampling Sampling) (request decoding.Request, err error) {
	switch {
	case sampling.MaxTokens < 0 || sampling.TopK < 0 || !(sampling.Temperature >= 0) || !(sampling.RepetitionPenalty >= 0):
		return request, errors.New("the limit of tokens, the temperature, top-k and the repetition penalty cannot be negative")
	case !(sampling.TopP >= 0 && sampling.TopP <= 1):
		return request, fmt.Errorf("top-p is %v, but must be from 0 to 1", sampling.TopP)
	case slices.Contains(sampling.Stop, ""):
		return request, errors.New("a stop string is empty")
	}
	options := tokenizer.Options{Bare: chat, CutStart: true} // a template writes its own special tokens
	if g.truncate {
		options.MaxTokens = max(g.context-min(cmp.Or(sampling.MaxTokens, g.context), g.context/2), 1)
	}
	if prompt, err = clip(prompt, g.context, options); err != nil {
		return request, fmt.Errorf("the prompt: %w", err)
	}
	encoding, err := g.tokenizer.Encode(prompt, options)
	switch ids := encoding.IDs; {
	case err != nil:
		return request, err
	case len(ids) == 0:
		return request, errors.New("the prompt has no tokens")
	case len(ids) >= g.context:
		return request, fmt.Errorf("the prompt is too long, with %d tokens in a context of %d\n  fix: shorten it, raise the context (--context), or ask to truncate it (--truncate)", len(ids), g.context)
	case slices.Max(ids) >= g.vocabulary: // which would fail the whole batch
		return request, fmt.Errorf("the prompt has the token %d, but the model has only %d", slices.Max(ids), g.vocabulary)
	}
	room := g.context - len(encoding.IDs)
	sampler := decoding.NewSampler(sampling.Temperature, sampling.TopK, sampling.TopP, sampling.RepetitionPenalty, sampling.Seed)
	return decoding.Request{Prompt: encoding.IDs, MaxTokens: min(cmp.Or(sampling.MaxTokens, room), room), Endings: g.endings, Sampler: sampler}, nil
}

// A transcript gathers a reply. It holds back from the stream any end of it that may grow into a stop string.
type transcript struct {
	stops   []string
	stream  func(string) error
	text    []byte
	sent    int
	stopped bool
}

func (t *transcript) add(piece string, err error) error {
	if err != nil || t.stopped {
		return err
	}
	t.text = append(t.text, piece...)
	unsent := string(t.text[t.sent:])
	end := len(unsent)
	for _, stop := range t.stops {
		if at := strings.Index(unsent, stop); at >= 0 {
			end, t.stopped = min(end, at), true
		}
	}
	if t.stopped {
		t.text = t.text[:t.sent+end]
		return nil
	}
	for at := range unsent {
		if slices.ContainsFunc(t.stops, func(stop string) bool { return strings.HasPrefix(stop, unsent[at:]) }) {
			return t.release(t.sent + at)
		}
	}
	return t.release(len(t.text))
}

func (t *transcript) release(end int) error {
	piece := string(t.text[t.sent:end])
	if t.sent = end; piece == "" || t.stream == nil {
		return nil
	}
	return t.stream(piece)
}
