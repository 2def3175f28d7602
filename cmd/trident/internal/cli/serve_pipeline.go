package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/pipeline"
	"github.com/trident-compiler/trident/pipeline/openai"
	"github.com/trident-compiler/trident/serve"
)

const defaultConversations = 8

// isPipeline tells a model of transformers' kind from an engine, a model's file or a folder of them.
// What is not on the disk is a name on the Hub, unless it looks like a mistyped path.
func isPipeline(model string) bool {
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	if exists(model) {
		has := func(name string) bool { return exists(filepath.Join(model, name)) }
		files, _ := modelFiles(model) // it may well have none
		compiled := slices.ContainsFunc(files, func(file string) bool { return filepath.Ext(file) != ".onnx" })
		return !compiled && (has("modules.json") || has("config.json") && slices.ContainsFunc([]string{"tokenizer.json", "vocab.txt", "model.safetensors"}, has))
	}
	owner, _, _ := strings.Cut(model, "/")
	return strings.Count(strings.Split(model, "@")[0], "/") == 1 && filepath.IsLocal(model) && !exists(owner) && !hasExtension(model, modelExtensions...)
}

func (f *serveFlags) servePipeline(cmd *cobra.Command, path string) (err error) {
	if f.control {
		return errors.New("--model-control is for engines and models' files, not for a model of the Hub's kind")
	}
	f.loading.target = f.target
	model, err := openPipeline(cmd, &f.loading, path, pipeline.Open)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, model.Close()) }()
	name := path
	if _, err := os.Stat(path); err == nil { // clients have no need of the server's paths
		absolute, _ := filepath.Abs(path)
		name = filepath.Base(absolute)
	}
	name = cmp.Or(f.name, name)
	routes, err := openai.Routes(name, model)
	if err != nil {
		return err
	}
	server, err := serve.NewWithRoutes(f.config, routes)
	if err != nil {
		return err
	}
	printf(cmd, "model    %q, in OpenAI's protocol\n", name)
	return f.listen(cmd, server, func(context.Context) {
		cmd.PrintErrln("note: only engines and models' files are loaded again on SIGHUP")
	})
}
