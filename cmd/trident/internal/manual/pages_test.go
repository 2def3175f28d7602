package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

// root is absolute, since the commands run in other folders.
var root, _ = filepath.Abs("../../../..")

// A page is what the tests look at in one Markdown file.
type page struct {
	path    string
	blocks  []block
	links   []string
	anchors []string
}

// A block is some code. One that is indented, and not fenced, has no language.
type block struct{ language, code string }

func eachPage(t *testing.T, test func(t *testing.T, p page)) {
	paths := kit.Must(filepath.Glob(filepath.Join(root, "docs", "*.md")))(t)
	if len(paths) == 0 {
		t.Fatal("the manual has no pages")
	}
	for _, path := range append(paths, filepath.Join(root, "README.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, readPage(t, path)) })
	}
}

func readPage(t *testing.T, path string) page {
	p, source := page{path: path}, kit.Must(os.ReadFile(path))(t)
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	kit.OK(t, ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, block{string(n.Language(source)), string(n.Lines().Value(source))})
		case *ast.CodeBlock:
			p.blocks = append(p.blocks, block{"", string(n.Lines().Value(source))})
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.Heading:
			p.anchors = append(p.anchors, anchorOf(string(n.Lines().Value(source))))
		}
		return ast.WalkContinue, nil
	}))
	return p
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// anchorOf names a heading as GitHub does.
func anchorOf(heading string) string {
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func TestLinksLeadSomewhere(t *testing.T) {
	eachPage(t, func(t *testing.T, p page) {
		for _, link := range p.links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			path := filepath.Join(filepath.Dir(p.path), file)
			if file == "" {
				path = p.path
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: there is no such file", link)
			} else if anchor != "" && !slices.Contains(readPage(t, path).anchors, anchor) {
				t.Errorf("%s: there is no such heading", link)
			}
		}
	})
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := readPage(t, filepath.Join(root, "README.md"))
	eachPage(t, func(t *testing.T, p page) {
		if p.path != readme.path && !slices.Contains(readme.links, "docs/"+filepath.Base(p.path)) {
			t.Error("README.md does not link to it")
		}
	})
}
