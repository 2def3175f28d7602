package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/pipeline/internal/arch"
)

// An Embedder turns texts into vectors, with the pooling and normalisation that the model's
// sentence-transformers files give. A model that has none gets the mean of its tokens.
type Embedder struct {
	encoder   *encoder
	prompt    string
	lowercase bool
}

// NewEmbedder loads and compiles a model.
func NewEmbedder(ctx context.Context, model string, options Options) (*Embedder, error) {
	return load(ctx, model, options, (*source).embedder)
}

// Embed returns a vector for each text. They may have any mix of lengths.
func (e *Embedder) Embed(ctx context.Context, texts ...string) ([][]float32, error) {
	vectors, _, err := e.EmbedAndCount(ctx, texts...)
	return vectors, err
}

// EmbedAndCount is [Embedder.Embed], and also returns how many tokens the model read.
func (e *Embedder) EmbedAndCount(ctx context.Context, texts ...string) (vectors [][]float32, tokens int, err error) {
	e = cmp.Or(e, &Embedder{})
	prepared := make([]string, len(texts))
	for i, text := range texts {
		if prepared[i] = e.prompt + text; e.lowercase {
			prepared[i] = strings.ToLower(prepared[i])
		}
	}
	return e.encoder.encode(ctx, nil, prepared)
}

// Close releases the model's memory.
func (e *Embedder) Close() error {
	e = cmp.Or(e, &Embedder{})
	return e.encoder.close()
}

const (
	modulesFile      = "modules.json"
	sentenceSettings = "config_sentence_transformers.json"
)

// A module is one step of a sentence-transformers model.
type module struct{ Path, Type string }

func (m module) class() string { return m.Type[strings.LastIndexByte(m.Type, '.')+1:] }

func (s *source) modules() (modules []module, _ error) {
	data, err := s.read(modulesFile)
	if data == nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &modules); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", modulesFile, err)
	}
	for i, m := range modules {
		if !strings.HasPrefix(m.Type, "sentence_transformers.") || (i == 0) != (m.class() == "Transformer") {
			return nil, fmt.Errorf("%s has the module %.100q at position %d, which is not supported", modulesFile, m.Type, i)
		}
	}
	return modules, nil
}

func (s *source) embedder() (*Embedder, error) {
	modules, err := s.modules()
	if err != nil {
		return nil, err
	}
	settings, err := s.readSettings(sentenceSettings)
	if err != nil {
		return nil, err
	}
	e := &Embedder{prompt: arch.Setting(settings.Object("prompts"), arch.Setting(settings, "default_prompt_name", ""), "")}
	stages, cutAt := []stage{poolings["mean"]}, 0
	if s.isA("ForCausalLM") {
		stages[0] = poolings["lasttoken"]
	}
	if len(modules) > 0 {
		if stages, err = s.stages(modules[1:], e.prompt != ""); err != nil {
			return nil, err
		}
		if cutAt, e.lowercase, err = s.enterTransformer(modules[0]); err != nil {
			return nil, err
		}
	}
	if settings.Has("truncate_dim") {
		width := settings.Size("truncate_dim", 0)
		stages = append(stages, func(x frontend.Value, _ arch.Text) frontend.Value { return x.Slice(1, 0, width, 1) })
	}
	n, err := s.textNetwork()
	if err != nil {
		return nil, err
	}
	e.encoder, err = s.encoder(n, func(w arch.Weights, text arch.Text) frontend.Value {
		x := n.Encode(w, text)
		if x.Rank() != 3 {
			frontend.Failf("the model gives %v, and not a vector for each token", x)
		}
		for _, stage := range stages {
			x = stage(x, text)
		}
		return x
	}, cutAt)
	return e, err
}

// enterTransformer moves to the folder of a sentence-transformers model's first module, and returns its settings.
// Such a model always cuts long texts.
func (s *source) enterTransformer(m module) (cutAt int, lowercase bool, err error) {
	s.folder = m.Path
	if s.config, err = s.readSettings("config.json"); err != nil {
		return 0, false, err
	}
	settings, err := s.readSettings("sentence_bert_config.json")
	if err != nil {
		return 0, false, err
	}
	tokenizing, err := s.readSettings(tokenizerSettings)
	if err != nil {
		return 0, false, err
	}
	settings.Absent("processing_kwargs", "tokenizer_name_or_path", "model_args", "config_args", "tokenizer_args")
	const unlimited = 1 << 24
	limit := arch.Setting(settings, "max_seq_length", arch.Setting(tokenizing, "model_max_length", float64(unlimited)))
	return int(min(limit, unlimited)), arch.Setting(settings, "do_lower_case", false), nil
}

func (s *source) stages(modules []module, prompted bool) (stages []stage, _ error) {
	for i, m := range modules {
		if (i == 0) != (m.class() == "Pooling") {
			return nil, fmt.Errorf("%s has the module %.100q at position %d, where only the first may pool, and must", modulesFile, m.Type, i+1)
		}
		settings, err := s.readSettings(path.Join(m.Path, "config.json"))
		if err != nil {
			return nil, err
		}
		var next stage
		switch m.class() {
		case "Pooling":
			if prompted {
				arch.OneOf(settings, "include_prompt", true)
			}
			if next = pooling(settings); next == nil {
				err = s.lacks(path.Join(m.Path, "config.json")+" that names a pooling", "copy the model's whole folder")
			}
		case "Dense":
			next, err = s.dense(m.Path, settings)
		case "Normalize":
			next = normalize
		default:
			err = fmt.Errorf("%s has the module %.100q, which is not supported", modulesFile, m.Type)
		}
		if err != nil {
			return nil, err
		}
		stages = append(stages, next)
	}
	return stages, nil
}
