package pipeline_test

import (
	"context"
	"flag"
	"io"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/gputest"
	"github.com/trident-compiler/trident/internal/checks/pipetest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/pipeline"
	"github.com/trident-compiler/trident/target"
)

var moreModels = flag.Bool("more", false, "compare more of the Hub's models with their peers, which downloads 2 GB more, and try each setting")

// A peerCase is what testdata/peer.py writes.
type peerCase struct {
	Job, Model, Query string
	Inputs            []string
	Numbers           [][]float32
	Labels            [][]pipeline.Label
	Replies           []pipeline.Reply
	MayBeRefused      bool
}

func TestPeerAgreesOnTrainedModels(t *testing.T) {
	comparePeer(t, "peer.py", "trained")
	if *moreModels {
		comparePeer(t, "peer.py", "more")
	}
}

func TestPeerAgreesOnRandomCheckpoints(t *testing.T) { comparePeer(t, "peer.py", "random") }

func TestEachSettingThatThePeerReadsIsFollowedOrRefused(t *testing.T) {
	if !*moreModels {
		t.Skip("it takes minutes: pass -more")
	}
	comparePeer(t, "settings.py")
}

func comparePeer(t *testing.T, script string, args ...string) {
	folder := t.TempDir()
	pipetest.Python(t, "testdata/"+script, append(args, folder)...)
	cases := pipetest.ReadJSON[[]peerCase](t, filepath.Join(folder, "cases.json"))
	if len(cases) == 0 {
		t.Fatal("the peer wrote no case")
	}
	jobs := map[string]func(peerCase, *testing.T, pipeline.Options){
		"embed": peerCase.embed, "rerank": peerCase.rerank, "classify": peerCase.classify, "complete": peerCase.generate, "chat": peerCase.generate,
	}
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		for _, c := range cases {
			t.Run(c.Job+" "+filepath.Base(c.Model), func(t *testing.T) { jobs[c.Job](c, t, pipeline.Options{Target: on, Conversations: 2, Context: 512}) })
		}
	})
}

// open is kit.Open, but skips a case whose model may be refused and is.
func open[T io.Closer](t *testing.T, c peerCase, options pipeline.Options, load func(context.Context, string, pipeline.Options) (T, error)) T {
	model, err := load(t.Context(), c.Model, options)
	if err != nil && c.MayBeRefused {
		t.Skip("refused: ", err)
	}
	return kit.Open(model, err)(t)
}

func dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}

func cosine(a, b []float32) float64 { return dot(a, b) / math.Sqrt(dot(a, a)*dot(b, b)) }

func (c peerCase) embed(t *testing.T, options pipeline.Options) {
	vectors := kit.Must(kit.Open(pipeline.NewEmbedder(t.Context(), c.Model, options))(t).Embed(t.Context(), c.Inputs...))(t)
	normalizes := filepath.Dir(c.Model) != "Xenova" // whose export lacks the modules of the peer's model
	for i, want := range c.Numbers {
		if similar, longer := cosine(vectors[i], want), math.Sqrt(dot(vectors[i], vectors[i])/dot(want, want)); !(similar >= 0.99999) || normalizes && math.Abs(longer-1) > 1e-4 {
			t.Errorf("%.40q: the cosine is %v, and the ratio of lengths %v", c.Inputs[i], similar, longer)
		}
	}
}

func (c peerCase) rerank(t *testing.T, options pipeline.Options) {
	matches := kit.Must(kit.Open(pipeline.NewReranker(t.Context(), c.Model, options))(t).Rerank(t.Context(), c.Query, c.Inputs...))(t)
	for rank := range c.Inputs {
		if m := matches[rank]; !near(m.Score, c.Numbers[0][m.Index], 1e-4) || rank > 0 && m.Score > matches[rank-1].Score {
			t.Errorf("match %d is %+v, but the peer's scores are %v", rank, m, c.Numbers[0])
		}
	}
}

func near(a, b float32, tolerance float64) bool { return math.Abs(float64(a-b)) <= tolerance }

func (c peerCase) classify(t *testing.T, options pipeline.Options) {
	classifier := open(t, c, options, pipeline.NewClassifier)
	classify, tolerance := classifier.Classify, 1e-4
	if classifier.TakesImages() { // resizing in 8 bits rounds some pixels the other way
		classify, tolerance = classifier.ClassifyFiles, 5e-3
	}
	got := kit.Must(classify(t.Context(), c.Inputs...))(t)
	for i, want := range c.Labels {
		if !slices.EqualFunc(got[i][:len(want)], want, func(a, b pipeline.Label) bool { return a.Name == b.Name && near(a.Score, b.Score, tolerance) }) {
			t.Errorf("%.40q has the labels %v, not %v", c.Inputs[i], got[i][:len(want)], want)
		}
	}
}

func (c peerCase) generate(t *testing.T, options pipeline.Options) {
	g := open(t, c, options, pipeline.NewGenerator)
	var together sync.WaitGroup
	for i, want := range c.Replies {
		together.Go(func() {
			var got pipeline.Reply
			var err error
			if sampling := (pipeline.Sampling{MaxTokens: 24, RepetitionPenalty: g.Defaults().RepetitionPenalty}); c.Job == "chat" {
				got, err = g.Chat(t.Context(), []pipeline.Message{{Role: "user", Content: c.Inputs[i]}}, sampling)
			} else {
				got, err = g.Complete(t.Context(), c.Inputs[i], sampling)
			}
			if err != nil || !slices.Equal(got.IDs, want.IDs) || got.Text != want.Text {
				t.Errorf("%.40q gives\n%v %q (%v), not\n%v %q", c.Inputs[i], got.IDs, got.Text, err, want.IDs, want.Text)
			}
		})
	}
	together.Wait()
}
