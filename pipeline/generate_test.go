package pipeline_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/gputest"
	"github.com/trident-compiler/trident/internal/checks/pipetest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/pipeline"
	"github.com/trident-compiler/trident/target"
)

func TestConcurrentRepliesAreThoseMadeAlone(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		model := pipetest.Llama(t, nil)
		alone := kit.Open(pipeline.NewGenerator(t.Context(), model, pipeline.Options{Target: on}))(t)
		shared := kit.Open(pipeline.NewGenerator(t.Context(), model, pipeline.Options{Target: on, Conversations: 3}))(t)
		var callers sync.WaitGroup
		for i, prompt := range randomTexts(12, 350) {
			callers.Go(func() {
				sampling := pipeline.Sampling{MaxTokens: 5 + 3*i, Temperature: float64(i % 2), Seed: new(uint64(i))}
				want, errAlone := alone.Complete(t.Context(), prompt, sampling)
				got, err := shared.Complete(t.Context(), prompt, sampling)
				if err = errors.Join(errAlone, err); err != nil || len(got.IDs) != sampling.MaxTokens || !slices.Equal(got.IDs, want.IDs) {
					t.Errorf("prompt %d gives %v among others, and %v alone (%v)", i, got.IDs, want.IDs, err)
				}
			})
		}
		callers.Wait()
	})
}

func TestTheCacheGivesWhatAWholePromptDoes(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		model := pipetest.Llama(t, settings{"model_type": "mistral", "sliding_window": 6, "num_key_value_heads": 2})
		g := kit.Open(pipeline.NewGenerator(t.Context(), model, pipeline.Options{Target: on}))(t)
		spelled := slices.Concat([]string{"?", "<s>", "</s>"}, strings.Split("abcdefghijklmnopqrstuvwxyz .:é", ""))
		prompt := "once upon"
		for i, id := range kit.Must(g.Complete(t.Context(), prompt, pipeline.Sampling{MaxTokens: 20}))(t).IDs {
			if next := kit.Must(g.Complete(t.Context(), prompt, pipeline.Sampling{MaxTokens: 1}))(t).IDs[0]; next != id {
				t.Fatalf("token %d is %d from the cache, and %d from a prompt", i, id, next)
			}
			prompt += spelled[id]
		}
	})
}

func TestAStopStringEndsTheReplyAndIsNeverStreamed(t *testing.T) {
	g := kit.Open(pipeline.NewGenerator(t.Context(), pipetest.Llama(t, nil), onCPU))(t)
	sampling := pipeline.Sampling{MaxTokens: 60, Temperature: 2, Seed: new(uint64(1))}
	whole := kit.Must(g.Complete(t.Context(), "once", sampling))(t)
	letters := []rune(whole.Text)
	stop, streamed := string(letters[20:24]), ""
	sampling.Stop = []string{string(letters[3:6]) + "!", stop}
	sampling.Stream = func(text string) error {
		streamed += text
		return nil
	}
	got := kit.Must(g.Complete(t.Context(), "once", sampling))(t)
	if want, _, _ := strings.Cut(whole.Text, stop); got.Text != want || streamed != want || !got.Finished || whole.Finished {
		t.Errorf("%q until %q gives %+v, and streams %q", whole.Text, stop, got, streamed)
	}
	sampling.Stop, streamed = []string{string(letters[len(letters)-2:]) + "!"}, ""
	if kit.Must(g.Complete(t.Context(), "once", sampling))(t); streamed != whole.Text {
		t.Errorf("the start of a stop string at the end was lost: %q", streamed)
	}
	sampling.Seed = new(uint64(2))
	if kit.Must(g.Complete(t.Context(), "once", sampling))(t).Text == whole.Text {
		t.Error("another seed gives the same text")
	}
}

func TestChatUsesTheModelsTemplateAndEndingToken(t *testing.T) {
	model, sampling := pipetest.Llama(t, nil), pipeline.Sampling{MaxTokens: 12}
	g := kit.Open(pipeline.NewGenerator(t.Context(), model, onCPU))(t)
	messages := []pipeline.Message{{Role: "system", Content: "be brief"}, {Role: "user", Content: " hello "}}
	got := kit.Must(g.Chat(t.Context(), messages, sampling))(t)
	want := kit.Must(g.Complete(t.Context(), "<s>system: be brief.user: hello.assistant:", sampling))(t)
	if got.PromptTokens != want.PromptTokens || !slices.Equal(got.IDs, want.IDs) {
		t.Errorf("the chat gives %+v, not %+v", got, want)
	}
	kit.Refused[error](t, kit.Err(g.Chat(t.Context(), append(messages, messages...), sampling)), "must come first")

	pipetest.Write(t, model, "generation_config.json", settings{"eos_token_id": []int{want.IDs[5]}, "do_sample": true, "temperature": 0.5})
	g = kit.Open(pipeline.NewGenerator(t.Context(), model, onCPU))(t)
	if got = kit.Must(g.Chat(t.Context(), messages, sampling))(t); !got.Finished || len(got.IDs) != slices.Index(want.IDs, want.IDs[5])+1 {
		t.Errorf("with the ending %d, the chat gives %+v", want.IDs[5], got)
	}
	if defaults := g.Defaults(); defaults.Temperature != 0.5 || defaults.TopK != 50 {
		t.Errorf("the defaults are %+v", defaults)
	}
}

func TestTheContextBoundsAPromptAndItsReply(t *testing.T) {
	model, options := pipetest.Llama(t, nil), onCPU
	options.Context = 10
	g := kit.Open(pipeline.NewGenerator(t.Context(), model, options))(t)
	want := kit.Must(g.Complete(t.Context(), "uvwxyz", pipeline.Sampling{}))(t)
	if len(want.IDs) != 4 || want.Finished {
		t.Errorf("the reply is %+v", want)
	}
	kit.Refused[error](t, kit.Err(g.Complete(t.Context(), "qrstuvwxyz", pipeline.Sampling{})), "too long", "--context")
	kit.Refused[error](t, kit.Err(g.Complete(t.Context(), "", pipeline.Sampling{})), "no tokens")
	kit.Refused[error](t, kit.Err(g.Complete(t.Context(), "a", pipeline.Sampling{TopP: 2})), "top-p")
	options.Truncate = true
	g = kit.Open(pipeline.NewGenerator(t.Context(), model, options))(t)
	if got := kit.Must(g.Complete(t.Context(), "qrstuvwxyz", pipeline.Sampling{MaxTokens: 4}))(t); !slices.Equal(got.IDs, want.IDs) {
		t.Errorf("a prompt that lost its start gives %v, not %v", got.IDs, want.IDs)
	}
}
