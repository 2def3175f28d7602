package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/pipeline"
	"github.com/trident-compiler/trident/pipeline/tokenizer"
	"github.com/trident-compiler/trident/target"
)

// This file has the commands that take a model of transformers' kind, by folder or by name.

func pipelineCommands() []*cobra.Command {
	return []*cobra.Command{embedCommand(), rerankCommand(), classifyCommand(), generateCommand(), tokenizeCommand()}
}

type pipelineFlags struct {
	options  pipeline.Options
	target   string
	revision string
	json     bool
}

func (f *pipelineFlags) register(cmd *cobra.Command, jsonUsage string) *cobra.Command {
	cmd.Flags().StringVar(&f.target, "target", "", `auto (the default), cpu or cuda, then options, as in "cuda -precision=fp16"`)
	cmd.Flags().BoolVar(&f.json, "json", false, jsonUsage)
	f.registerLoading(cmd)
	return cmd
}

func (f *pipelineFlags) registerLoading(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.revision, "revision", "", "the branch, tag or commit of a model on the Hub")
	cmd.Flags().BoolVar(&f.options.Truncate, "truncate", false, "cut a text that is too long for the model, which is otherwise an error")
}

func (f *pipelineFlags) registerContext(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.options.Context, "context", 0, fmt.Sprintf("the most tokens in a prompt and its reply; by default the model's limit, up to %d", pipeline.DefaultContext))
}

// openPipeline calls one of package pipeline's constructors, and shows its progress.
func openPipeline[T any](cmd *cobra.Command, f *pipelineFlags, model string, open func(context.Context, string, pipeline.Options) (T, error)) (none T, err error) {
	options := f.options
	if options.Target, err = target.Parse(f.target); err != nil {
		return none, err
	}
	if _, err := os.Stat(model); err == nil && f.revision != "" {
		return none, fmt.Errorf("%s is a folder, which has no revisions\n  fix: leave out --revision", model)
	} else if f.revision != "" {
		model += "@" + f.revision
	}
	var label atomic.Value
	label.Store("loading")
	options.Progress = func(file string, done, total int64) {
		if done == total {
			label.Store("loading")
		} else {
			label.Store(fmt.Sprintf("downloading %q, %d of %d MB", file, done/1e6, max(total, done)/1e6))
		}
	}
	defer showChangingProgress(cmd, func() string { return label.Load().(string) })()
	return open(cmd.Context(), model, options)
}

func isTerminal(stream any) bool {
	if watched, ok := stream.(*watchedOutput); ok {
		stream = watched.Writer
	}
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func atLeast(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < count {
			return fmt.Errorf("an argument is missing, as in: trident %s", cmd.Use)
		}
		return nil
	}
}

// textsOf returns the arguments, or if there are none the lines of standard input.
func textsOf(cmd *cobra.Command, args []string) (texts []string, _ error) {
	if len(args) > 0 {
		return args, nil
	}
	var data []byte
	var err error
	if !isTerminal(cmd.InOrStdin()) {
		data, err = io.ReadAll(cmd.InOrStdin())
	}
	if err == nil {
		data, err = text.Decode(data)
	}
	for line := range strings.Lines(string(data)) {
		texts = append(texts, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	if err == nil && texts == nil {
		err = fmt.Errorf("there is no input\n  fix: give it as in trident %s, or as lines on standard input", cmd.Use)
	}
	return texts, err
}

func printJSONLines[T any](cmd *cobra.Command, lines ...T) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, line := range lines {
		if err := encoder.Encode(line); err != nil {
			return err
		}
	}
	return out.Flush()
}

// withTexts reads the texts, opens the model, and gives both to work.
func withTexts[T io.Closer](cmd *cobra.Command, f *pipelineFlags, model string, args []string,
	open func(context.Context, string, pipeline.Options) (T, error), work func(T, []string) error) error {
	texts, err := textsOf(cmd, args)
	if err != nil {
		return err
	}
	opened, err := openPipeline(cmd, f, model, open)
	if err != nil {
		return err
	}
	return errors.Join(work(opened, texts), opened.Close())
}

func embedCommand() *cobra.Command {
	var f pipelineFlags
	return f.register(&cobra.Command{
		Use:     "embed MODEL TEXT...",
		Short:   "Turn texts into vectors, one JSON array a line",
		Example: `  trident embed sentence-transformers/all-MiniLM-L6-v2 "some text"`,
		Args:    atLeast(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withTexts(cmd, &f, args[0], args[1:], pipeline.NewEmbedder, func(e *pipeline.Embedder, texts []string) error {
				stop := showProgress(cmd, "embedding")
				vectors, err := e.Embed(cmd.Context(), texts...)
				if stop(); err != nil {
					return err
				} else if f.json || !isTerminal(cmd.OutOrStdout()) {
					return printJSONLines(cmd, vectors...)
				}
				for _, vector := range vectors {
					printf(cmd, "%7.4f ... %d numbers, which --json shows\n", vector[:min(len(vector), 6)], len(vector))
				}
				return nil
			})
		},
	}, "print whole arrays on a terminal too")
}

func rerankCommand() *cobra.Command {
	var f pipelineFlags
	return f.register(&cobra.Command{
		Use:     "rerank MODEL QUERY DOCUMENT...",
		Short:   "Order documents by how well they answer a query",
		Example: `  trident rerank cross-encoder/ms-marco-MiniLM-L6-v2 "Who wrote Emma?" "Paris is in France." "Emma is by Jane Austen."`,
		Args:    atLeast(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withTexts(cmd, &f, args[0], args[2:], pipeline.NewReranker, func(r *pipeline.Reranker, documents []string) error {
				stop := showProgress(cmd, "reranking")
				matches, err := r.Rerank(cmd.Context(), args[1], documents...)
				stop()
				for i := 0; i < len(matches) && err == nil; i++ {
					if m := matches[i]; f.json {
						err = printJSONLines(cmd, map[string]any{"index": m.Index, "score": m.Score, "text": documents[m.Index]})
					} else {
						printf(cmd, "%.6f\t%d\t%s\n", m.Score, m.Index, oneLine(documents[m.Index]))
					}
				}
				return err
			})
		},
	}, "print a JSON object a line, with the index, score and text")
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func classifyCommand() *cobra.Command {
	var f pipelineFlags
	var top int
	cmd := &cobra.Command{
		Use:     "classify MODEL TEXT|IMAGE...",
		Short:   "Give labels to texts or image files, a line for each",
		Example: `  trident classify distilbert/distilbert-base-uncased-finetuned-sst-2-english "A fine film."` + "\n  trident classify microsoft/resnet-50 cat.jpg --top=3",
		Args:    atLeast(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if top < 0 {
				return errors.New("--top cannot be negative")
			}
			return withTexts(cmd, &f, args[0], args[1:], pipeline.NewClassifier, func(c *pipeline.Classifier, inputs []string) error {
				classify := c.Classify
				if c.TakesImages() {
					classify = c.ClassifyFiles
				}
				stop := showProgress(cmd, "classifying")
				all, err := classify(cmd.Context(), inputs...)
				stop()
				for i := 0; i < len(all) && err == nil; i++ {
					err = printLabels(cmd, all[i], top, f.json)
				}
				return err
			})
		},
	}
	cmd.Flags().IntVar(&top, "top", 1, "how many labels to give each, or 0 for all")
	return f.register(cmd, "print a JSON array a line, of objects with a label and a score")
}

func printLabels(cmd *cobra.Command, labels []pipeline.Label, top int, asJSON bool) error {
	if top > 0 {
		labels = labels[:min(top, len(labels))]
	}
	var objects []map[string]any
	var columns []string
	for _, label := range labels {
		objects = append(objects, map[string]any{"label": label.Name, "score": label.Score})
		columns = append(columns, fmt.Sprintf("%s\t%.6f", oneLine(label.Name), label.Score))
	}
	if asJSON {
		return printJSONLines(cmd, objects)
	}
	printf(cmd, "%s\n", strings.Join(columns, "\t"))
	return nil
}

func tokenizeCommand() *cobra.Command {
	var f pipelineFlags
	var options tokenizer.Options
	cmd := &cobra.Command{
		Use:     "tokenize MODEL TEXT...",
		Short:   "Turn texts into a model's token ids, one JSON array a line",
		Example: `  trident tokenize openai-community/gpt2 "some text"`,
		Args:    atLeast(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			texts, err := textsOf(cmd, args[1:])
			if err != nil {
				return err
			}
			t, err := openPipeline(cmd, &f, args[0], pipeline.NewTokenizer)
			if err != nil {
				return err
			}
			ids := make([][]int, len(texts))
			for i, text := range texts {
				encoding, err := t.Encode(text, options)
				if err = errors.Join(err, cmd.Context().Err()); err != nil {
					return fmt.Errorf("text %d of %d: %w", i+1, len(texts), err)
				}
				ids[i] = encoding.IDs
			}
			return printJSONLines(cmd, ids...)
		},
	}
	cmd.Flags().StringVar(&f.revision, "revision", "", "the branch, tag or commit of a model on the Hub")
	cmd.Flags().BoolVar(&options.Bare, "bare", false, "leave out the special tokens that the model puts around a text")
	cmd.Flags().IntVar(&options.MaxTokens, "max-tokens", 0, "cut each text to so many tokens")
	return cmd
}
