// Command embed times package pipeline on a JSON list of texts, for bench/embed.py. It prints, as JSON, the
// seconds to the first embedding, those of each round over all the texts, and the vectors.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"os"
	"time"

	"github.com/trident-compiler/trident/pipeline"
	"github.com/trident-compiler/trident/target"
)

func main() {
	var options pipeline.Options
	flag.TextVar(&options.Target, "target", target.Target{}, "the device and its options")
	rounds := flag.Int("rounds", 3, "how many times to embed all the texts")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: embed [-target=TARGET] [-rounds=N] MODEL < texts.json")
	}
	if err := run(context.Background(), flag.Arg(0), options, *rounds); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, model string, options pipeline.Options, rounds int) (err error) {
	var texts []string
	if err := json.NewDecoder(os.Stdin).Decode(&texts); err != nil {
		return err
	}
	start := time.Now()
	embedder, err := pipeline.NewEmbedder(ctx, model, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, embedder.Close()) }()
	if _, err := embedder.Embed(ctx, "The first text."); err != nil {
		return err
	}
	result := struct {
		First   float64
		Rounds  []float64
		Tokens  int
		Vectors [][]float32
	}{First: time.Since(start).Seconds()}
	for range rounds {
		start = time.Now()
		if result.Vectors, result.Tokens, err = embedder.EmbedAndCount(ctx, texts...); err != nil {
			return err
		}
		result.Rounds = append(result.Rounds, time.Since(start).Seconds())
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}
