package manual

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

// flat ignores layout, so that a snippet need not have its source's indentation.
func flat(code string) string { return strings.Join(strings.Fields(code), " ") }

// testedCode returns, by language, the code that tests run or whose results they check.
func testedCode(t *testing.T) map[string]string {
	files, code := os.DirFS(root), map[string][]string{}
	kit.OK(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		var language string
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case strings.HasSuffix(name, "_test.go"), strings.HasPrefix(name, "examples/") && path.Ext(name) == ".go":
			language = "go"
		case path.Ext(name) == ".py":
			language = "python"
		default:
			return nil
		}
		source, err := fs.ReadFile(files, name)
		code[language] = append(code[language], flat(string(source)))
		return err
	}))
	return map[string]string{"go": strings.Join(code["go"], "\n"), "python": strings.Join(code["python"], "\n")}
}

func TestEachSnippetIsPartOfTestedCode(t *testing.T) {
	tested := testedCode(t)
	eachPage(t, func(t *testing.T, p page) {
		for _, b := range p.blocks {
			if code, checked := tested[b.language]; checked && !strings.Contains(code, flat(b.code)) {
				t.Errorf("no test, example or script holds this:\n%s", b.code)
			}
		}
	})
}
