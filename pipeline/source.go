package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/pipeline/internal/arch"
	"github.com/trident-compiler/trident/pipeline/internal/hub"
)

// A source is a model while it is being loaded.
type source struct {
	Options
	ctx         context.Context
	repo        *hub.Repo
	folder      string // within the repo, of the network and its tokenizer
	config      *arch.Config
	settings    map[string]*arch.Config // each file that has been read
	checkpoints []*arch.Checkpoint
}

// load gives a model's files to build, and closes them afterwards.
func load[T any](ctx context.Context, model string, options Options, build func(*source) (T, error)) (none T, _ error) {
	repo, err := hub.Open(ctx, model, options.Progress)
	if err != nil {
		return none, err
	}
	s := &source{Options: options, ctx: ctx, repo: repo, settings: map[string]*arch.Config{}}
	defer func() {
		for _, c := range s.checkpoints {
			_ = c.Close() // it was only read
		}
	}()
	var built T
	if s.config, err = s.readSettings("config.json"); err == nil {
		built, err = build(s)
	}
	if err != nil {
		return none, fmt.Errorf("%s: %w", model, err)
	}
	return built, nil
}

// find returns the path of the first of some files that the model has, or "".
func (s *source) find(names ...string) (string, error) {
	for _, name := range names {
		if found, err := s.repo.File(s.ctx, path.Join(s.folder, name)); !errors.Is(err, fs.ErrNotExist) {
			return found, err
		}
	}
	return "", nil
}

// read returns a text file, or nil if the model does not have it.
func (s *source) read(name string) ([]byte, error) {
	found, err := s.find(name)
	if found == "" {
		return nil, err
	}
	data, err := os.ReadFile(found)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(string(data[:min(len(data), 64)]), "version https://git-lfs") {
		return nil, fmt.Errorf("%s is a pointer of Git LFS, and not the file\n  fix: run git lfs pull", name)
	}
	return text.Decode(data)
}

// readSettings returns no settings for a file that the model does not have.
func (s *source) readSettings(name string) (c *arch.Config, _ error) {
	key := path.Join(s.folder, name)
	if c = s.settings[key]; c != nil {
		return c, nil
	}
	data, err := s.read(name)
	if err == nil {
		c, err = arch.ParseConfig(key, data)
	}
	s.settings[key] = c
	return c, err
}

// checkSettings reports the mistakes in all the files that have been read, but for config.json's, which
// are no obstacle to an ONNX file.
func (s *source) checkSettings() (err error) {
	for _, name := range slices.Sorted(maps.Keys(s.settings)) {
		if c := s.settings[name]; c != s.config {
			err = errors.Join(err, c.Err())
		}
	}
	return err
}

// The endings of transformers' class names.
const (
	textClassifier  = "ForSequenceClassification"
	imageClassifier = "ForImageClassification"
)

func (s *source) classes() []string { return arch.List[string](s.config, "architectures") }

func (s *source) isA(ending string) bool {
	return slices.ContainsFunc(s.classes(), func(class string) bool { return strings.HasSuffix(class, ending) })
}

func (s *source) isLanguageModel() bool { return s.isA("ForCausalLM") || s.isA("LMHeadModel") }

// unfit is the error of a model that was made for another job.
func (s *source) unfit(job, wanted string) error {
	return fmt.Errorf("it cannot %s, as its architectures are %.200q\n  fix: give a model whose config.json names a class such as %s", job, s.classes(), wanted)
}

// A network is a model's architecture with its weights, or else its ONNX file.
type network struct {
	arch.Network
	weights  arch.Weights
	exported string // the ONNX file's path
}

// network returns an architecture that is written here, if there is one and it has safetensors.
func (s *source) network() (n network, err error) {
	if found, err := s.find("config.json"); err != nil {
		return n, err
	} else if found == "" {
		return n, s.lacks("config.json", "give a folder that transformers' save_pretrained wrote, or a model of that kind on the Hub")
	}
	var whyNot error
	if n.Network, whyNot = arch.New(s.config); whyNot == nil {
		checkpoint, err := s.checkpoint("")
		if err != nil {
			return n, err
		} else if checkpoint != nil {
			n.weights = checkpoint.Weights(n.Network)
			return n, nil
		}
		whyNot = errors.New("its model.safetensors is missing, and a pickle such as pytorch_model.bin is never read")
	}
	if n.exported, err = s.findONNX(); n.exported == "" && err == nil {
		err = fmt.Errorf("%w\n  fix: export it to model.onnx in its folder, as with optimum-cli export onnx", whyNot)
	}
	if s.repo.Offline() && err != nil {
		err = fmt.Errorf("%w\n  note: the Hub is offline, so only the cache was searched", err)
	}
	return n, err
}

func (s *source) lacks(file, fix string) error {
	if s.repo.Offline() {
		return fmt.Errorf("its %s is not in the cache\n  fix: run once with a network, and without HF_HUB_OFFLINE", file)
	}
	return fmt.Errorf("it has no %s\n  fix: %s", file, fix)
}

// checkpoint opens the weights in a folder, or returns nil if it has none.
func (s *source) checkpoint(folder string) (*arch.Checkpoint, error) {
	const single, index = "model.safetensors", "model.safetensors.index.json"
	found, err := s.find(path.Join(folder, single), path.Join(folder, index))
	if found == "" {
		return nil, err
	}
	if strings.HasSuffix(found, index) {
		listing, err := s.readSettings(path.Join(folder, index))
		if err != nil {
			return nil, err
		}
		for _, shard := range slices.Compact(slices.Sorted(maps.Values(arch.Setting[map[string]string](listing, "weight_map", nil)))) {
			if _, err := s.repo.File(s.ctx, path.Join(s.folder, folder, shard)); err != nil {
				return nil, err
			}
		}
	}
	checkpoint, err := arch.OpenCheckpoint(found)
	if err == nil {
		s.checkpoints = append(s.checkpoints, checkpoint)
	}
	return checkpoint, err
}

func (s *source) compile(model frontend.Model, inputs ...aot.Option) (*engine.Engine, error) {
	if err := s.checkSettings(); err != nil {
		return nil, err
	}
	e, err := aot.CompileContext(s.ctx, model, append(inputs, aot.WithTarget(s.Target))...)
	for i := 0; i < len(s.checkpoints) && err == nil; i++ {
		if err = s.checkpoints[i].CheckAllUsed(); err != nil {
			return nil, errors.Join(err, e.Close())
		}
	}
	return e, err
}
