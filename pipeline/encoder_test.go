package pipeline_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/gputest"
	"github.com/trident-compiler/trident/internal/checks/pipetest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/pipeline"
	"github.com/trident-compiler/trident/target"
)

type settings = pipetest.Settings

var onCPU = pipeline.Options{Target: target.Target{Device: target.CPU}}

func randomTexts(count, longest int) (texts []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for range count {
		text := make([]byte, 1+random.IntN(longest))
		for i := range text {
			text[i] = 'a' + byte(random.IntN(26))
		}
		texts = append(texts, string(text))
	}
	return texts
}

func TestAnAnswerDoesNotDependOnItsNeighbours(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		for _, model := range []string{pipetest.BERT(t, nil), pipetest.Llama(t, nil)} {
			e := kit.Open(pipeline.NewEmbedder(t.Context(), model, pipeline.Options{Target: on}))(t)
			texts := slices.Concat(randomTexts(30, pipetest.Positions-2), randomTexts(600, 2))
			together := kit.Must(e.Embed(t.Context(), texts...))(t)
			for i, text := range texts {
				alone := kit.Must(e.Embed(t.Context(), text))(t)[0]
				if !slices.EqualFunc(together[i], alone, func(a, b float32) bool { return near(a, b, 1e-4) }) {
					t.Fatalf("text %d gives %v among others, and %v alone", i, together[i], alone)
				}
			}
		}
	})
}

func sentenceModel(t *testing.T, modules ...string) string {
	folder, list := pipetest.BERT(t, nil), []settings{{"path": "", "type": "sentence_transformers.models.Transformer"}}
	for _, name := range modules {
		list = append(list, settings{"path": name, "type": "sentence_transformers.models." + name})
	}
	pipetest.Write(t, folder, "modules.json", list)
	pipetest.Write(t, folder, "Pooling/config.json", settings{"pooling_mode_cls_token": true})
	pipetest.Write(t, folder, "sentence_bert_config.json", []byte("\ufeff{\"max_seq_length\": 12}\r\n"))
	return folder
}

func TestALongTextIsAnErrorUnlessItIsToBeCut(t *testing.T) {
	long, model, cutting := "a"+strings.Repeat("word ", 100), pipetest.BERT(t, nil), onCPU
	_, err := kit.Open(pipeline.NewEmbedder(t.Context(), model, onCPU))(t).Embed(t.Context(), "short", long)
	if kit.Refused[error](t, err, "text 2 of 2", "503 tokens", "takes 400", "--truncate"); !errors.Is(err, pipeline.ErrInput) {
		t.Error("the error is not one of the input")
	}
	vast := long + strings.Repeat("é", 1<<20)
	kit.Refused[error](t, kit.Err(kit.Open(pipeline.NewEmbedder(t.Context(), model, onCPU))(t).Embed(t.Context(), vast)), "too long", "bytes")
	cutting.Truncate = true
	for kept, e := range map[int]*pipeline.Embedder{
		pipetest.Positions - 2: kit.Open(pipeline.NewEmbedder(t.Context(), model, cutting))(t),
		10:                     kit.Open(pipeline.NewEmbedder(t.Context(), sentenceModel(t, "Pooling"), onCPU))(t),
	} {
		v := kit.Must(e.Embed(t.Context(), long, long[:kept], long[:kept-1], vast))(t)
		if !slices.Equal(v[0], v[1]) || slices.Equal(v[0], v[2]) || !slices.Equal(v[0], v[3]) {
			t.Errorf("the text was not cut to %d characters", kept)
		}
	}
}

func TestRerankingScoresEachPairAndOrdersThem(t *testing.T) {
	model, documents := pipetest.BERT(t, nil), randomTexts(9, 30)
	r := kit.Open(pipeline.NewReranker(t.Context(), model, onCPU))(t)
	matches := kit.Must(r.Rerank(t.Context(), "query", documents...))(t)
	for rank := range documents {
		m := matches[rank]
		if alone := kit.Must(r.Rerank(t.Context(), "query", documents[m.Index]))(t)[0]; !near(m.Score, alone.Score, 1e-5) || rank > 0 && m.Score >= matches[rank-1].Score {
			t.Errorf("match %d is %+v, and alone %+v", rank, m, alone)
		}
	}
	long := strings.Repeat("a", pipetest.Positions)
	kit.OK(t, kit.Err(r.Truncating().Rerank(t.Context(), "query", long)))
	kit.Refused[error](t, kit.Err(r.Rerank(t.Context(), "query", long)), "too long")
}

func TestASettingThatIsNotFollowedIsAnError(t *testing.T) {
	for _, c := range []struct {
		model func(testing.TB, settings) string
		key   string
		value any
	}{
		{pipetest.BERT, "position_embedding_type", "relative_key"},
		{pipetest.BERT, "is_decoder", true},
		{pipetest.BERT, "hidden_act", "mish"},
		{pipetest.BERT, "num_attention_heads", 0},
		{pipetest.BERT, "layer_norm_eps", "small"},
		{pipetest.BERT, "auto_map", settings{"AutoModel": "custom.Model"}},
		{pipetest.BERT, "model_type", "deberta"},
		{pipetest.Llama, "rope_scaling", settings{"rope_type": "longrope"}},
		{pipetest.BERT, "is_causal", true},
		{pipetest.Llama, "sliding_window", 8},
		{pipetest.Llama, "per_layer_config", settings{"0": settings{"rms_norm_eps": 0.5}}},
		{pipetest.Llama, "partial_rotary_factor", 0.5},
		{pipetest.Llama, "quantization_config", settings{"bits": 4}},
	} {
		kit.Refused[error](t, kit.Err(pipeline.NewEmbedder(t.Context(), c.model(t, settings{c.key: c.value}), onCPU)), c.key, "model.onnx")
	}
	kit.Open(pipeline.NewEmbedder(t.Context(), pipetest.BERT(t, settings{"hidden_dropout_prob": 0.5, "trained_by": "me", "pruned_heads": settings{}}), onCPU))(t)
}

func TestAnUnfitModelIsExplained(t *testing.T) {
	with := func(folder, name string, contents any) string {
		if contents == nil {
			kit.OK(t, os.Remove(filepath.Join(folder, name)))
		} else {
			pipetest.Write(t, folder, name, contents)
		}
		return folder
	}
	for phrase, model := range map[string]string{
		"no config.json":                 t.TempDir(),
		"no such folder":                 filepath.Join(t.TempDir(), "absent"),
		"pickle":                         with(pipetest.BERT(t, nil), "model.safetensors", nil),
		"no tokenizer.json":              with(pipetest.BERT(t, nil), "tokenizer.json", nil),
		"git lfs pull":                   with(pipetest.BERT(t, nil), "tokenizer.json", []byte("version https://git-lfs.github.com/spec/v1\n")),
		"lacks the weight encoder.layer": pipetest.BERT(t, settings{"num_hidden_layers": 2}),
		"LSTM":                           sentenceModel(t, "Pooling", "LSTM"),
		"names a pooling":                with(sentenceModel(t, "Pooling"), "Pooling/config.json", nil),
		"outside its folder":             with(with(pipetest.BERT(t, nil), "model.safetensors", nil), "model.safetensors.index.json", settings{"weight_map": settings{"a": "../b"}}),
		"no_repeat_ngram_size":           pipetest.Llama(t, settings{"no_repeat_ngram_size": 2}),
		"num_beams":                      with(pipetest.Llama(t, nil), "generation_config.json", settings{"num_beams": 4}),
	} {
		kit.Refused[error](t, kit.Err(pipeline.Open(t.Context(), model, onCPU)), phrase)
	}
	kit.Refused[error](t, kit.Err(pipeline.NewGenerator(t.Context(), pipetest.BERT(t, nil), onCPU)), "cannot generate")
	kit.Refused[error](t, kit.Err(pipeline.NewClassifier(t.Context(), pipetest.Llama(t, nil), onCPU)), "cannot classify")
	kit.Refused[error](t, kit.Err(pipeline.NewClassifier(t.Context(), pipetest.BERT(t, settings{"id2label": nil}), onCPU)), "2 labels")
}

func TestMisuseIsAnErrorAndNoPanic(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	e := kit.Open(pipeline.NewEmbedder(ctx, pipetest.BERT(t, nil), onCPU))(t)
	if vectors := kit.Must(e.Embed(ctx))(t); len(vectors) != 0 {
		t.Errorf("no texts give %v", vectors)
	}
	kit.Refused[error](t, kit.Err(e.Embed(ctx, "caf\xe9")), "UTF-8")
	kit.Refused[error](t, kit.Err(new(pipeline.Embedder).Embed(ctx, "a")), "New")
	kit.Refused[error](t, kit.Err(new(pipeline.Reranker).Truncating().Rerank(ctx, "a", "b")), "New")
	kit.Refused[error](t, kit.Err(new(pipeline.Classifier).Classify(ctx, "a")), "New")
	kit.Refused[error](t, kit.Err(new(pipeline.Generator).Complete(ctx, "a", pipeline.Sampling{})), "New")
	cancel()
	if _, err := e.Embed(ctx, "a"); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call gives %v", err)
	}
}
