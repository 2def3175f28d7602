package pt2

import (
	"encoding/json"
	"fmt"
	"strings"
)

// A nesting is PyTorch's description of the tuples, lists and dicts that a module returns.
type nesting struct {
	Type     string // empty for a leaf
	Context  any
	Children []nesting `json:"children_spec"`
}

// resultPaths returns the keys that lead to each of the program's results, joined by dots. One that
// only positions lead to has none. So have all if the nesting is of a kind that it does not know.
func (p *program) resultPaths() []string {
	var versioned [2]json.RawMessage
	var root nesting
	if calls := p.GraphModule.Calls; len(calls) == 0 || json.Unmarshal([]byte(calls[0].Signature.Results), &versioned) != nil || json.Unmarshal(versioned[1], &root) != nil {
		return nil
	}
	return p.pathsIn(root, "", false)
}

func (p *program) pathsIn(n nesting, path string, keyed bool) (paths []string) {
	if n.Type == "" {
		return []string{map[bool]string{true: strings.TrimPrefix(path, ".")}[keyed]}
	}
	context, _ := n.Context.(string)
	keys := p.GraphModule.Tuples[context].Fields
	if keys == nil && json.Unmarshal([]byte(context), &keys) != nil {
		keys = nil
	}
	for i, child := range n.Children {
		if len(keys) == len(n.Children) {
			paths = append(paths, p.pathsIn(child, path+"."+keys[i], true)...)
		} else {
			paths = append(paths, p.pathsIn(child, fmt.Sprint(path, ".", i), keyed)...)
		}
	}
	return paths
}
