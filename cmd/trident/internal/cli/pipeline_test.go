package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/pipetest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

func TestTheCommandsOfPipelinesPrintTheirAnswers(t *testing.T) {
	d := newDesk(t)
	t.Setenv("HF_HUB_OFFLINE", "1")
	kit.OK(t, os.CopyFS("bert", os.DirFS(pipetest.BERT(t, nil))))
	kit.OK(t, os.CopyFS("llama", os.DirFS(pipetest.Llama(t, nil))))
	printed := func(line string) []string {
		var out, errs strings.Builder
		if status := Main(t.Context(), strings.Fields(line), &out, &errs); status != 0 {
			t.Fatalf("%s: %s", line, &errs)
		}
		return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
	}
	if got := strings.Join(printed("tokenize bert ab c"), " "); got != "[1,3,4,2] [1,5,2]" {
		t.Errorf("the ids are %s", got)
	}
	var vector []float32
	if lines := printed("embed bert ab c --json"); len(lines) != 2 || json.Unmarshal([]byte(lines[1]), &vector) != nil || len(vector) != 16 {
		t.Errorf("the vectors are %q", lines)
	}
	d.exits(0, "rerank bert query ab c", "\t0\tab\n", "\t1\tc\n")
	d.exits(0, "classify bert ab --json", `[{"label":"apt","score":0.`)
	chat, raw := printed("generate llama hi --max-tokens=9")[0], printed("generate llama hi --max-tokens=9 --raw")[0]
	if hot := printed("generate llama hi --max-tokens=9 --temperature=9 --seed=1")[0]; chat == raw || chat == hot {
		t.Errorf("the replies are %q, %q raw and %q sampled", chat, raw, hot)
	}
	d.exits(1, "embed bert "+strings.Repeat("a", 500), "too long", "--truncate")
	d.exits(0, "embed bert --truncate "+strings.Repeat("a", 500))
	d.exits(1, "embed bert a --revision=v2", "no revisions")
	d.exits(1, "generate llama", "MODEL PROMPT")
	d.exits(1, "build bert -o bert.engine", "trident embed")
	for model, want := range map[string]bool{"bert": true, "org/model": true, "org/model@refs/pr/1": true, ".": false, "bert/typo": false, "typo": false, "a/b.engine": false} {
		if isPipeline(model) != want {
			t.Errorf("serve takes %s for a pipeline: %v", model, !want)
		}
	}
}
