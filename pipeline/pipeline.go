// Package pipeline goes from a model's name to an answer: it embeds, reranks, classifies and generates.
//
// A model is a folder as transformers saves it, or a name on the Hugging Face Hub, which may end in
// @revision. No code or pickle from a model is run. docs/pipelines.md lists the architectures.
//
// Each pipeline is compiled once, when it is made, and may be used from any number of goroutines.
package pipeline

import (
	"context"
	"errors"
	"io"

	"github.com/trident-compiler/trident/pipeline/tokenizer"
	"github.com/trident-compiler/trident/target"
)

// Options say how a model is loaded. The zero value suits most.
type Options struct {
	// Target sets the device, the precision and every other compile setting.
	Target target.Target
	// Truncate cuts a text that is too long for the model, which is otherwise an error unless the model's own
	// settings say to cut. A prompt loses its start, and any other text its end.
	Truncate bool
	// Context is how many tokens a [Generator]'s prompt and reply may have together. By default it is the
	// model's limit, up to [DefaultContext].
	Context int
	// Conversations is how many replies a [Generator] works on at once, each with a cache of Context
	// tokens. Others wait for their turn. By default it is 1.
	Conversations int
	// Progress, if not nil, is told how much of a file has been downloaded. total is -1 if it is not known.
	Progress func(file string, done, total int64)
}

// DefaultContext bounds the memory of a [Generator] whose model takes longer texts.
const DefaultContext = 4096

// ErrInput is wrapped by each error that is the fault of a call's texts or settings, and not of the model.
var ErrInput = errors.New("bad input")

var errNotMade = errors.New("the pipeline was not made by its New function")

type inputError struct{ error }

func (e inputError) Unwrap() []error { return []error{e.error, ErrInput} }

// Open returns the pipeline that a model was made for: an [*Embedder], a [*Reranker], a [*Classifier] or a [*Generator].
func Open(ctx context.Context, model string, options Options) (io.Closer, error) {
	return load(ctx, model, options, func(s *source) (io.Closer, error) {
		switch {
		case s.isA(textClassifier) && len(s.labels()) == 1:
			return s.reranker()
		case s.isA(textClassifier), s.isA(imageClassifier):
			return s.classifier()
		}
		modules, err := s.read(modulesFile)
		if err != nil {
			return nil, err
		} else if modules == nil && s.isLanguageModel() {
			return s.generator()
		}
		return s.embedder()
	})
}

// NewTokenizer loads a model's tokenizer, and none of its weights.
func NewTokenizer(ctx context.Context, model string, options Options) (*tokenizer.Tokenizer, error) {
	return load(ctx, model, options, (*source).tokenizer)
}
