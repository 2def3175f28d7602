package decoding

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/trident-compiler/trident/engine"
)

// A pacedModel takes a step each time that the test gives it an outcome.
type pacedModel struct {
	outcomes chan error
	sizes    []int // of the feeds of the step that waits
}

func (m *pacedModel) Step(feeds []Feed) (logits [][]float32, _ error) {
	m.sizes = nil
	for _, feed := range feeds {
		m.sizes, logits = append(m.sizes, len(feed.Tokens)-feed.From), append(logits, []float32{0, 1})
	}
	return logits, <-m.outcomes
}

func (m *pacedModel) Close() error { return nil }

func TestConversationsJoinAndLeaveBetweenSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := &pacedModel{outcomes: make(chan error)}
		batch, ended := Start(model, 2), map[int]error{}
		ask := func(ctx context.Context, prompt int) {
			go func() {
				for _, err := range batch.Generate(ctx, Request{Prompt: make([]int, prompt), MaxTokens: 100, Sampler: NewSampler(0, 0, 0, 0, nil)}) {
					if err != nil {
						ended[prompt] = err
					}
				}
			}()
			synctest.Wait()
		}
		step := func(outcome error, next ...int) {
			t.Helper()
			model.outcomes <- outcome
			if synctest.Wait(); !slices.Equal(model.sizes, next) {
				t.Errorf("the next step has feeds of %v tokens, not %v", model.sizes, next)
			}
		}
		first, leave := context.WithCancel(t.Context())
		ask(first, 3)
		ask(t.Context(), MaxStep+9)
		ask(t.Context(), 7)
		step(nil, 1, MaxStep-1)
		step(nil, 1, 10)
		leave()
		step(nil, 1, 7)
		step(nil, 1, 1)
		if !errors.Is(ended[3], context.Canceled) || len(ended) != 1 {
			t.Errorf("these have ended: %v", ended)
		}
		close(model.outcomes)
		synctest.Wait()
		model.outcomes = make(chan error)

		broken := errors.New("broken")
		ask(t.Context(), 4)
		ask(t.Context(), 5)
		if step(broken, 5); !errors.Is(ended[4], broken) {
			t.Errorf("a failed step ends with %v", ended[4])
		}
		go func() { _ = batch.Close() }()
		synctest.Wait()
		if step(nil, 5); !errors.Is(ended[5], engine.ErrClosed) {
			t.Errorf("closing ends a conversation with %v", ended[5])
		}
	})
}
