package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

// A command is one line for the shell.
type command struct {
	line      string
	variables []string // NAME=value
	words     []string
	marked    bool     // a comment says that it needs more than a test has
	output    []string // lines that it must print, in this order
}

var (
	word     = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)
	variable = regexp.MustCompile(`^[A-Z][A-Z0-9_]*=`)
	unquote  = strings.NewReplacer(`"`, "", `'`, "")
)

func parseCommand(line string) command {
	text, comment, _ := strings.Cut(line, " # ")
	c := command{line: line, marked: strings.HasPrefix(comment, "needs ")}
	for _, w := range word.FindAllString(text, -1) {
		if w == "&" || w == "|" || w == ">" {
			break
		}
		if w = unquote.Replace(w); c.words == nil && variable.MatchString(w) {
			c.variables = append(c.variables, w)
		} else {
			c.words = append(c.words, w)
		}
	}
	if len(c.words) >= 3 && slices.Equal(c.words[:3], []string{"go", "run", "./cmd/trident"}) {
		c.words = slices.Replace(c.words, 0, 3, "trident")
	}
	return c
}

// commandsOf reads a block as a script, or as a session if its first line has a prompt.
func commandsOf(b block) (commands []command) {
	if !slices.Contains([]string{"", "sh", "bash", "console"}, b.language) {
		return nil
	}
	session := strings.HasPrefix(b.code, "$ ")
	for line := range strings.Lines(strings.ReplaceAll(b.code, "\\\n", " ")) {
		if line, prompted := strings.CutPrefix(strings.TrimSpace(line), "$ "); session && !prompted {
			last := &commands[len(commands)-1]
			last.output = append(last.output, line)
		} else if c := parseCommand(line); c.words != nil {
			commands = append(commands, c)
		}
	}
	return commands
}

func TestTheCommandsOfEachPageWork(t *testing.T) {
	eachPage(t, func(t *testing.T, p page) {
		s := newSession(t)
		for _, b := range p.blocks {
			s.buildExample()
			for _, c := range commandsOf(b) {
				switch c.words[0] {
				case "trident":
					s.trident(c)
				case "curl":
					s.curl(c)
				default:
					checkPaths(t, c)
				}
			}
		}
	})
}

// checkPaths is all that can be asked of a command that runs the tests, a benchmark or another tool.
func checkPaths(t *testing.T, c command) {
	for _, w := range c.words {
		if first, _, nested := strings.Cut(w, "/"); nested && slices.Contains([]string{".", ".ci", "bench", "deploy"}, first) {
			if _, err := os.Stat(filepath.Join(root, strings.TrimSuffix(w, "..."))); err != nil {
				t.Errorf("%s\nthere is no %s", c.line, w)
			}
		}
	}
}

func checkOutput(t *testing.T, c command, printed string) {
	var lines []string
	for _, line := range c.output {
		lines = append(lines, strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*"))
	}
	if !regexp.MustCompile(strings.Join(lines, "(?s:.*)")).MatchString(printed) {
		t.Errorf("%s\nprints\n%s\nbut the manual shows\n%s", c.line, printed, strings.Join(c.output, "\n"))
	}
}

func TestTheManualListsEveryCommand(t *testing.T) {
	_, help := run(t.Context(), "--help")
	names := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(help, -1)
	if len(names) == 0 {
		t.Fatalf("no command was found in\n%s", help)
	}
	page := string(kit.Must(os.ReadFile(filepath.Join(root, "docs", "command-line.md")))(t))
	for _, name := range names {
		if cobras := name[1] == "help" || name[1] == "completion"; !cobras && !strings.Contains(page, "`trident "+name[1]+"`") {
			t.Errorf("command-line.md lacks trident %s", name[1])
		}
	}
}
