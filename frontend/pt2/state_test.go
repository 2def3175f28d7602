package pt2

import (
	"testing"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend/internal/modeltest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
)

// afterThreeCalls returns the last results of a session, and then its input.
func afterThreeCalls(t *testing.T, d draft) string {
	lazy := kit.Open(jit.Compile(d.load(t), jit.WithTarget(target.Target{Device: target.CPU})), nil)(t)
	session, x := kit.Open(lazy.NewSession())(t), modeltest.Tensor(t, "float32[2] 1 2")
	for range 2 {
		kit.Must(session.Run(t.Context(), x))(t)
	}
	return modeltest.Format(append(kit.Must(session.Run(t.Context(), x))(t), x)...)
}

func TestWritesOutliveTheCall(t *testing.T) {
	weights := map[string]string{"w": "float32[2] 10 20", "v": "float32[2] 10 20"}
	listed := func(mutation string) func(map[string][]byte) {
		return replacing(programPath, `"output_specs":[`, `"output_specs":[`+mutation+`,`)
	}
	for name, c := range map[string]struct {
		source, want string
		edit         func(map[string][]byte)
	}{
		"a buffer":         {source: "y = add_.Tensor(self=w, other=x)", want: "float32[2] 13 26; float32[2] 1 2"},
		"after it is read": {source: "y = mul.Tensor(self=w, other=2); z = add_.Tensor(self=w, other=x)", want: "float32[2] 24 48; float32[2] 1 2"},
		"through a view": {source: "a = select.int(self=w, dim=0, index=1); b = add_.Tensor(self=a, other=1); y = add.Tensor(self=w, other=x)",
			want: "float32[2] 11 25; float32[2] 1 2"},
		"under another name": {source: "z = add_.Tensor(self=w, other=x); y = neg.default(self=v)", want: "float32[2] -13 -26; float32[2] 1 2",
			edit: replacing(weightsPath, `"path_name":"v"`, `"path_name":"w"`)},
		"not to a copy": {source: "z = clone.default(self=w); y = add_.Tensor(self=z, other=x)", want: "float32[2] 11 22; float32[2] 1 2"},
		"an input":      {source: "y = neg.default(self=x); z = add_.Tensor(self=x, other=1)", want: "float32[2] -3 -4; float32[2] 4 5"},
		"a listed buffer": {source: "y = add.Tensor(self=w, other=x)", want: "float32[2] 13 26; float32[2] 1 2",
			edit: listed(`{"buffer_mutation":{"arg":{"name":"y"},"buffer_name":"net.w"}}`)},
		"a listed input": {source: "y = add.Tensor(self=w, other=x)", want: "float32[2] 31 62; float32[2] 31 62",
			edit: listed(`{"user_input_mutation":{"arg":{"name":"y"},"user_input_name":"x"}}`)},
	} {
		if got := afterThreeCalls(t, draft{source: "input x[2];" + c.source + "; return y", weights: weights, edit: c.edit}); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAWriteToPartlySharedMemoryIsRefused(t *testing.T) {
	d := draft{source: "input x[2]; z = add_.Tensor(self=w, other=x); y = neg.default(self=v); return y",
		weights: map[string]string{"w": "float32[2]", "v": "float32[1]"}, edit: replacing(weightsPath, `"path_name":"v"`, `"path_name":"w"`)}
	_, err := modeltest.Run(t, d.load(t), "float32[2]")
	modeltest.ErrorAs[*diag.ModelError](t, err, `changes "net.w", which shares part of its memory with "net.v"`)
}
