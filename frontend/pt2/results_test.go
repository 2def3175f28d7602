package pt2

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestResultsAreNamedForTheirKeys(t *testing.T) {
	leaf := object{"type": nil}
	nest := func(kind, context string, children ...object) object {
		return object{"type": kind, "context": context, "children_spec": children}
	}
	root := nest("builtins.dict", `["logits", "more"]`, leaf, nest("builtins.list", "null", leaf, nest("collections.namedtuple", "m.P", leaf, leaf)))
	for _, c := range []struct {
		root object
		want []string
	}{
		{root, []string{"logits", "more.0", "more.1.box", "more.1.score"}},
		{nest("builtins.tuple", "null", leaf, nest("m.Output", `["loss"]`, leaf)), []string{"", "1.loss"}},
	} {
		var p program
		module := object{"module_call_graph": []object{{"signature": object{"out_spec": string(mustJSON([]any{1, c.root}))}}},
			"treespec_namedtuple_fields": object{"m.P": object{"field_names": []string{"box", "score"}}}}
		if err := json.Unmarshal(mustJSON(object{"graph_module": module}), &p); err != nil || !slices.Equal(p.resultPaths(), c.want) {
			t.Errorf("got %q and %v, want %q", p.resultPaths(), err, c.want)
		}
	}
}
