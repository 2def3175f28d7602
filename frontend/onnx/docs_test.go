package onnx

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the ONNX tables in docs/operators.md")

func operatorTables() string {
	var all, limits strings.Builder
	fmt.Fprintf(&all, "\nThere are %d operators.\n\n| family | operators |\n|---|---|\n", len(operators()))
	limits.WriteString("\n| operator | limit |\n|---|---|\n")
	for _, family := range families {
		names := slices.Sorted(maps.Keys(family.table))
		fmt.Fprintf(&all, "| %s | %s |\n", family.name, strings.Join(names, ", "))
		for _, name := range names {
			if note := family.table[name].note; note != "" {
				fmt.Fprintf(&limits, "| %s | %s |\n", name, note)
			}
		}
	}
	return all.String() + limits.String() + "\n"
}

func TestDocsListTheOperatorsThatThereAre(t *testing.T) {
	const path, begin, end = "../../docs/operators.md", "<!-- begin: go test ./frontend/onnx -run Docs -update -->\n", "<!-- end -->"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), begin)
	tables, after, found := strings.Cut(rest, end)
	switch {
	case !found:
		t.Fatalf("%s lacks the markers around its ONNX tables", path)
	case *update:
		if err := os.WriteFile(path, []byte(before+begin+operatorTables()+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	case tables != operatorTables():
		t.Errorf("%s is stale: run go test ./frontend/onnx -run Docs -update", path)
	}
}
