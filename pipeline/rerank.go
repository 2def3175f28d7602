package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/pipeline/internal/arch"
)

// A Reranker is a cross-encoder: it reads a query together with each document, and scores the match.
type Reranker struct {
	encoder *encoder
	sigmoid bool
}

// A Match is how well one document answers a query.
type Match struct {
	// Index is the document's position among those given.
	Index int
	// Score is the Logit after the model's own activation, which is a sigmoid unless its settings say otherwise.
	Score, Logit float32
}

// NewReranker loads and compiles a model that classifies sequences with one label.
func NewReranker(ctx context.Context, model string, options Options) (*Reranker, error) {
	return load(ctx, model, options, (*source).reranker)
}

func (s *source) reranker() (*Reranker, error) {
	if s.classes() != nil && !s.isA(textClassifier) {
		return nil, s.unfit("rerank", "Bert"+textClassifier)
	}
	if labels := s.labels(); len(labels) > 1 {
		return nil, fmt.Errorf("it has %d labels, but a reranker gives one score\n  fix: classify with it, or give a cross-encoder with one label", len(labels))
	}
	settings, err := s.readSettings(sentenceSettings)
	if err != nil {
		return nil, err
	}
	holder, key := settings, "activation_fn" // in the newest of the three places that it has had
	if !holder.Has(key) {
		holder = s.config.Object("sentence_transformers")
	}
	if !holder.Has(key) {
		holder, key = s.config, "sbert_ce_default_activation_function"
	}
	r := &Reranker{sigmoid: arch.OneOf(holder, key, torchSigmoid, torchIdentity) == torchSigmoid}
	if settings.Absent("default_prompt_name"); holder.Err() != nil {
		return nil, holder.Err()
	}
	r.encoder, err = s.textClassifier()
	return r, err
}

// Rerank returns a match for each document, the best first.
func (r *Reranker) Rerank(ctx context.Context, query string, documents ...string) ([]Match, error) {
	r = cmp.Or(r, &Reranker{})
	rows, _, err := r.encoder.encode(ctx, &query, documents)
	if err != nil {
		return nil, err
	}
	matches := make([]Match, len(rows))
	for i, row := range rows {
		if matches[i] = (Match{i, row[0], row[0]}); r.sigmoid {
			matches[i].Score = sigmoid(row[0])
		}
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Logit, a.Logit) })
	return matches, nil
}

// Truncating returns a reranker that cuts long texts, as with [Options.Truncate]. The two share one model, which either closes.
func (r *Reranker) Truncating() *Reranker {
	r = cmp.Or(r, &Reranker{})
	if r.encoder == nil {
		return r
	}
	cutting := *r.encoder
	cutting.truncate = true
	return &Reranker{&cutting, r.sigmoid}
}

// Close releases the model's memory.
func (r *Reranker) Close() error {
	r = cmp.Or(r, &Reranker{})
	return r.encoder.close()
}
