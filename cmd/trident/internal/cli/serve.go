package cli

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/serve"
)

type serveFlags struct {
	compileFlags
	config      serve.Config
	address     string
	name        string
	tokenFile   string
	independent []string
	loading     pipelineFlags
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:     "serve MODEL|ENGINE|FOLDER",
		Short:   "Serve models over HTTP in the Open Inference Protocol or OpenAI's, joining requests into batches",
		Example: "  trident serve model.engine\n  trident serve engines --listen=:8000 --token-file=token\n  trident serve HuggingFaceTB/SmolLM2-135M-Instruct",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.serve(cmd, args[0]) },
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.address, "listen", "127.0.0.1:8000", "the address to listen on")
	flags.StringVar(&f.name, "name", "", "the name of the only model; by default a model has its file's name, without the extension")
	flags.StringVar(&f.tokenFile, "token-file", "", "a file that holds the bearer token which clients must send")
	flags.StringSliceVar(&f.independent, "independent-rows", nil, "models to batch although their graphs do not show that rows are independent")
	flags.DurationVar(&f.config.MaxDelay, "max-delay", time.Millisecond, "how long a request may wait for others to join it")
	flags.IntVar(&f.config.MaxBatch, "max-batch", serve.DefaultMaxBatch, "the most rows to join, if the engine's range allows; 1 turns batching off")
	flags.IntVar(&f.config.Instances, "instances", serve.DefaultInstances, "how many batches of a model run at once")
	flags.IntVar(&f.config.MaxQueue, "max-queue", serve.DefaultMaxQueue, "the most requests that a model holds")
	flags.Int64Var(&f.config.MaxBodyBytes, "max-body", serve.DefaultMaxBodyBytes, "the most bytes in a request")
	flags.DurationVar(&f.config.Timeout, "timeout", serve.DefaultTimeout, "the time to receive, queue and compute a request")
	flags.IntVar(&f.loading.options.Conversations, "conversations", defaultConversations, "how many replies a language model works on at once")
	f.loading.registerLoading(cmd)
	f.loading.registerContext(cmd)
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command, path string) (err error) {
	if f.config.Token, err = readToken(f.tokenFile); err != nil {
		return err
	}
	if isPipeline(path) && !f.ranges.given() {
		return f.servePipeline(cmd, path)
	}
	paths, models, err := f.findModels(path)
	if err != nil {
		return err
	}
	for i := range models {
		s, failure := f.open(cmd, paths[i])
		if failure == nil {
			models[i].Engine, failure = s.compileAhead(nil)
		}
		if failure != nil {
			return fmt.Errorf("model %q: %w", models[i].Name, failure)
		}
		defer func() { err = errors.Join(err, models[i].Engine.Close()) }()
		if _, err := s.announce(models[i].Engine); err != nil {
			return err
		}
	}
	server, err := serve.New(f.config, models...)
	if err != nil {
		return err
	}
	return f.listen(cmd, server, models)
}

func (f *serveFlags) listen(cmd *cobra.Command, server *serve.Server, models []serve.Model) error {
	listener, err := net.Listen("tcp", f.address)
	if err != nil {
		return errors.Join(fmt.Errorf("%w\n  fix: give --listen another address", err), server.Close())
	}
	for _, m := range models {
		if rows, whyNot := server.Batching(m.Name); whyNot != "" {
			printf(cmd, "model    %q, not batched: %s\n", m.Name, whyNot)
		} else {
			printf(cmd, "model    %q, in batches of up to %d rows\n", m.Name, rows)
		}
	}
	if address, ok := listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() && f.config.Token == "" {
		cmd.PrintErrln("note: anyone who can reach this address can use the models; --token-file restricts that")
	}
	printf(cmd, "serving  http://%s\n", listener.Addr())
	return server.Serve(cmd.Context(), listener)
}

func readToken(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	saved, err := os.ReadFile(path)
	if err == nil {
		saved, err = text.Decode(saved)
	}
	token := strings.TrimSpace(string(saved))
	if err == nil && token == "" {
		err = fmt.Errorf("%s holds no token", path)
	}
	return token, err
}

// findModels returns the files to serve, and for each a model that lacks only its engine.
func (f *serveFlags) findModels(path string) (paths []string, models []serve.Model, err error) {
	if paths, err = modelFiles(path); err != nil {
		return nil, nil, err
	}
	if len(paths) > 1 && (f.name != "" || f.ranges.given() || len(f.dynamic) > 0) {
		return nil, nil, fmt.Errorf("%s holds %d models, but a name or a range is for one\n  fix: give each its range with trident build, and its name as the file's", path, len(paths))
	}
	for _, file := range paths {
		name := f.name
		if name == "" {
			name = strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
		}
		models = append(models, serve.Model{Name: name, IndependentRows: slices.Contains(f.independent, name)})
	}
	for _, name := range f.independent {
		if !slices.ContainsFunc(models, func(m serve.Model) bool { return m.Name == name }) {
			return nil, nil, fmt.Errorf("--independent-rows names %q, which is not a model", name)
		}
	}
	return paths, models, nil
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
