package pipeline

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/pipetest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
)

func TestAGPUSeesFewSizes(t *testing.T) {
	sizes := map[int]bool{}
	for size := 1; size <= maxRows; size++ {
		padded := gpuBatching.pad(size, 1)
		if sizes[padded] = true; padded < size || 2*padded > 3*size || padded > maxRows {
			t.Errorf("%d is padded to %d", size, padded)
		}
	}
	if len(sizes) > 18 {
		t.Errorf("there are %d sizes", len(sizes))
	}
}

func TestTheBatchesOfAGPUGiveTheSameAnswers(t *testing.T) {
	e := kit.Open(NewEmbedder(t.Context(), pipetest.BERT(t, nil), Options{Target: target.Target{Device: target.CPU}}))(t)
	var texts []string
	for i := range 50 {
		texts = append(texts, strings.Repeat(string(rune('a'+i%26)), 1+i*37%90))
	}
	want := slices.Concat(kit.Must(e.Embed(t.Context(), texts...))(t)...)
	e.encoder.batching = gpuBatching
	e.encoder.batching.window, e.encoder.batching.tokens = 21, 1000
	got := slices.Concat(kit.Must(e.Embed(t.Context(), texts...))(t)...)
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 }) {
		t.Error("the embeddings differ")
	}
	kit.Refused[error](t, kit.Err(e.Embed(t.Context(), append(texts, "caf\xe9")...)), "text 51 of 51")
}
