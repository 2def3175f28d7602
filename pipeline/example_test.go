package pipeline_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/pipetest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/pipeline"
)

func ExampleEmbedder() {
	ctx := context.Background()
	embedder, err := pipeline.NewEmbedder(ctx, "sentence-transformers/all-MiniLM-L6-v2", pipeline.Options{})
	if err != nil {
		log.Fatal(err)
	}
	vectors, err := embedder.Embed(ctx, "A cat sat on the mat.", "Kittens like rugs.") // two of 384 numbers
	fmt.Println(len(vectors), len(vectors[0]), err, embedder.Close())
}

func ExampleReranker() {
	ctx := context.Background()
	reranker, err := pipeline.NewReranker(ctx, "cross-encoder/ms-marco-MiniLM-L6-v2", pipeline.Options{Truncate: true})
	if err != nil {
		log.Fatal(err)
	}
	documents := []string{"Paris is in France.", "Emma is by Jane Austen."}
	matches, err := reranker.Rerank(ctx, "Who wrote Emma?", documents...) // the best first
	fmt.Println(documents[matches[0].Index], err, reranker.Close())
}

func ExampleClassifier() {
	ctx := context.Background()
	classifier, err := pipeline.NewClassifier(ctx, "distilbert/distilbert-base-uncased-finetuned-sst-2-english", pipeline.Options{})
	if err != nil {
		log.Fatal(err)
	}
	labels, err := classifier.Classify(ctx, "A fine film.") // for each text, the likeliest first
	fmt.Println(labels[0][0].Name, err, classifier.Close())
}

func ExampleGenerator() {
	ctx := context.Background()
	generator, err := pipeline.NewGenerator(ctx, "HuggingFaceTB/SmolLM2-135M-Instruct", pipeline.Options{})
	if err != nil {
		log.Fatal(err)
	}
	question := []pipeline.Message{{Role: "user", Content: "What is the capital of France?"}}
	reply, err := generator.Chat(ctx, question, pipeline.Sampling{MaxTokens: 50})
	fmt.Println(reply.Text, err, generator.Close())
}

// The examples need the Hub, so they have no output for go test to check.
func TestTheExamplesPrintTheirAnswers(t *testing.T) {
	pipetest.RequireHub(t)
	printed, original := kit.Open(os.Create(filepath.Join(t.TempDir(), "printed")))(t), os.Stdout
	os.Stdout = printed
	defer func() { os.Stdout = original }()
	ExampleEmbedder()
	ExampleReranker()
	ExampleClassifier()
	ExampleGenerator()
	want := "2 384 <nil> <nil>\nEmma is by Jane Austen. <nil> <nil>\nPOSITIVE <nil> <nil>\nThe capital of France is Paris. <nil> <nil>\n"
	if got := string(kit.Must(os.ReadFile(printed.Name()))(t)); got != want {
		t.Errorf("they print\n%s", got)
	}
}
