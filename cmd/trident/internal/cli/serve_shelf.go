package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/serve"
)

// A shelf is the file or folder that trident serve was given, as a [serve.Repository]. It owns the engines.
type shelf struct {
	*serveFlags
	cmd    *cobra.Command
	path   string
	server *serve.Server

	mutex    sync.Mutex // one model loads at a time
	engines  map[string]*engine.Engine
	unloaded map[string]bool // by a client, which SIGHUP does not undo
}

// open loads every model, and makes the server.
func (s *shelf) open() error {
	files, err := s.files()
	if err != nil {
		return err
	}
	for _, name := range s.independent {
		if files[name] == "" {
			return fmt.Errorf("--independent-rows names %q, which is not a model", name)
		}
	}
	var models []serve.Model
	for _, name := range slices.Sorted(maps.Keys(files)) {
		m, err := s.build(s.cmd.Context(), name, files[name])
		if err != nil {
			return err
		}
		s.engines[name], models = m.Engine, append(models, m)
	}
	config := s.config
	if s.control {
		config.Repository = s
	}
	if s.server, err = serve.New(config, models...); err != nil {
		return err
	}
	for _, m := range models {
		s.announce(m.Name)
	}
	return nil
}

func (s *shelf) build(ctx context.Context, name, path string) (serve.Model, error) {
	flags, cmd := s.compileFlags, &cobra.Command{}
	cmd.SetContext(ctx)
	cmd.SetErr(s.cmd.ErrOrStderr())
	m := serve.Model{Name: name, IndependentRows: slices.Contains(s.independent, name)}
	opened, err := flags.open(cmd, path)
	if err == nil {
		m.Engine, err = opened.compileAhead(nil)
	}
	if err != nil {
		return m, fmt.Errorf("model %q: %w", name, err)
	}
	if _, err := opened.announce(m.Engine); err != nil {
		return m, errors.Join(err, m.Engine.Close())
	}
	return m, nil
}

func (s *shelf) announce(name string) {
	if rows, whyNot := s.server.Batching(name); whyNot != "" {
		printf(s.cmd, "model    %q, not batched: %s\n", name, text.Line(whyNot))
	} else {
		printf(s.cmd, "model    %q, in batches of up to %d rows\n", name, rows)
	}
}

func (s *shelf) Names() ([]string, error) {
	files, err := s.files()
	return slices.Sorted(maps.Keys(files)), err
}

func (s *shelf) Load(ctx context.Context, name string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	files, err := s.files()
	if err != nil || files[name] == "" {
		return cmp.Or(err, fmt.Errorf("%s no longer holds the model %q", s.path, name))
	}
	return s.load(ctx, name, files[name])
}

func (s *shelf) load(ctx context.Context, name, path string) error {
	m, err := s.build(ctx, name, path)
	if err != nil {
		return err
	}
	if err := s.server.Load(m); err != nil {
		return errors.Join(err, m.Engine.Close())
	}
	old := s.engines[name]
	s.engines[name], s.unloaded[name] = m.Engine, false
	s.announce(name)
	if old == nil {
		return nil
	}
	return old.Close()
}

func (s *shelf) Unload(name string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.unloaded[name] {
		return nil
	}
	if err := s.server.Unload(name); err != nil {
		return err
	}
	old := s.engines[name]
	delete(s.engines, name)
	s.unloaded[name] = true
	printf(s.cmd, "model    %q, unloaded\n", name)
	return old.Close()
}

// reload loads each file again. A model whose file is bad, or has gone, goes on serving as it was.
func (s *shelf) reload(ctx context.Context) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	files, err := s.files()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !s.unloaded[name] {
			err = errors.Join(err, s.load(ctx, name, files[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.engines)) {
		if files != nil && files[name] == "" {
			err = errors.Join(err, fmt.Errorf("model %q: its file has gone", name))
		}
	}
	if err != nil {
		s.cmd.PrintErrf("error: %s\nnote: what could not be loaded goes on serving as it was\n", text.Lines(err.Error()))
	}
}

// close is called once the server has stopped.
func (s *shelf) close() (err error) {
	for _, e := range s.engines {
		err = errors.Join(err, e.Close())
	}
	return err
}

// files returns the path of each model, by its name.
func (s *shelf) files() (map[string]string, error) {
	paths, err := modelFiles(s.path)
	if err != nil {
		return nil, err
	}
	if len(paths) > 1 && (s.name != "" || s.ranges.given() || len(s.dynamic) > 0) {
		return nil, fmt.Errorf("%s holds %d models, but a name or a range is for one\n  fix: give each its range with trident build, and its name as the file's", s.path, len(paths))
	}
	files := map[string]string{}
	for _, path := range paths {
		name := cmp.Or(s.name, stem(path))
		if files[name] != "" {
			return nil, fmt.Errorf("two models are named %q: %s and %s\n  fix: rename or move one", name, files[name], path)
		}
		files[name] = path
	}
	return files, nil
}

var modelExtensions = []string{".engine", ".onnx", ".pt2"}

func modelFiles(path string) (paths []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil // opening it says what is wrong
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		file := filepath.Join(path, entry.Name())
		if !strings.HasPrefix(entry.Name(), ".") && (hasExtension(file, modelExtensions...) || store.Sniff(file) != "") {
			paths = append(paths, file)
		}
	}
	if err == nil && paths == nil {
		err = fmt.Errorf("%s holds no engine, .onnx or .pt2 file", path)
	}
	return paths, err
}
