package architecture

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEachGoSnippetOfTheManualIsPartOfAnExample(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	flat := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	paths, _ := filepath.Glob("../../*/example_test.go")
	var examples string
	for _, path := range paths {
		examples += flat(read(path))
	}
	for _, page := range []string{"dynamic-shapes.md", "engines.md", "target.md"} {
		snippets := regexp.MustCompile("(?s)```go(.*?)```").FindAllStringSubmatch(read("../../docs/"+page), -1)
		if len(snippets) == 0 {
			t.Errorf("no snippet was found in %s", page)
		}
		for _, snippet := range snippets {
			if !strings.Contains(examples, flat(snippet[1])) {
				t.Errorf("%s has a snippet that no Example runs:%s", page, snippet[1])
			}
		}
	}
}
