package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/pipeline"
)

type generateFlags struct {
	pipelineFlags
	sampling pipeline.Sampling
	seed     uint64
	raw      bool
	system   string
}

func generateCommand() *cobra.Command {
	var f generateFlags
	cmd := &cobra.Command{
		Use:     "generate MODEL PROMPT",
		Short:   "Answer a prompt with a language model, or continue it",
		Example: `  trident generate HuggingFaceTB/SmolLM2-135M-Instruct "What is the capital of France?"`,
		Args:    cobra.MatchAll(atLeast(2), cobra.MaximumNArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			g, err := openPipeline(cmd, &f.pipelineFlags, args[0], pipeline.NewGenerator)
			if err != nil {
				return err
			}
			return errors.Join(f.generate(cmd, g, args[1]), g.Close())
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&f.sampling.MaxTokens, "max-tokens", 256, "the most tokens in the reply, or 0 to fill the context")
	flags.Float64Var(&f.sampling.Temperature, "temperature", 0, "how freely to sample, or 0 for the likeliest token; by default the model's own")
	flags.IntVar(&f.sampling.TopK, "top-k", 0, "sample from so many of the likeliest tokens; by default the model's own")
	flags.Float64Var(&f.sampling.TopP, "top-p", 0, "sample from the likeliest tokens that add up to this probability; by default the model's own")
	flags.Float64Var(&f.sampling.RepetitionPenalty, "repetition-penalty", 0, "above 1, make tokens that have come before less likely; by default the model's own")
	flags.Uint64Var(&f.seed, "seed", 0, "make sampling repeatable")
	flags.StringArrayVar(&f.sampling.Stop, "stop", nil, "a text that ends the reply; may be given again")
	flags.BoolVar(&f.raw, "raw", false, "continue the prompt as it is, without the model's chat template")
	flags.StringVar(&f.system, "system", "", "a system message to put before the prompt")
	cmd.MarkFlagsMutuallyExclusive("raw", "system")
	f.registerContext(cmd)
	return f.register(cmd, "print one JSON object, with the text and its token ids")
}

// over returns a model's sampling, changed by the flags that were given.
func (f *generateFlags) over(cmd *cobra.Command, s pipeline.Sampling) pipeline.Sampling {
	s.MaxTokens, s.Stop = f.sampling.MaxTokens, append(s.Stop, f.sampling.Stop...)
	for name, set := range map[string]func(){
		"temperature":        func() { s.Temperature = f.sampling.Temperature },
		"top-k":              func() { s.TopK = f.sampling.TopK },
		"top-p":              func() { s.TopP = f.sampling.TopP },
		"repetition-penalty": func() { s.RepetitionPenalty = f.sampling.RepetitionPenalty },
		"seed":               func() { s.Seed = &f.seed },
	} {
		if cmd.Flags().Changed(name) {
			set()
		}
	}
	return s
}

func (f *generateFlags) generate(cmd *cobra.Command, g *pipeline.Generator, prompt string) (err error) {
	sampling := f.over(cmd, g.Defaults())
	if !f.json {
		sampling.Stream = func(text string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), text)
			return err
		}
	}
	var reply pipeline.Reply
	switch user := (pipeline.Message{Role: "user", Content: prompt}); {
	case f.system != "":
		reply, err = g.Chat(cmd.Context(), []pipeline.Message{{Role: "system", Content: f.system}, user}, sampling)
	case g.Chats() && !f.raw:
		reply, err = g.Chat(cmd.Context(), []pipeline.Message{user}, sampling)
	default:
		reply, err = g.Complete(cmd.Context(), prompt, sampling)
	}
	if err != nil {
		return err
	} else if f.json {
		return printJSONLines(cmd, map[string]any{"text": reply.Text, "ids": reply.IDs, "prompt_tokens": reply.PromptTokens, "finished": reply.Finished})
	}
	printf(cmd, "\n")
	if !reply.Finished && len(reply.IDs) != sampling.MaxTokens {
		cmd.PrintErrln("note: the reply was cut off by the end of the context")
	} else if !reply.Finished && !cmd.Flags().Changed("max-tokens") {
		cmd.PrintErrf("note: the reply was cut off at %d tokens, which --max-tokens changes\n", sampling.MaxTokens)
	}
	return nil
}
