package api

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

// callable matches a function or a type with methods, unless it is generic.
var callable = regexp.MustCompile(`(?m)^pkg ([\w/]+), (?:func (\w+)\(|method \(\*?(\w+)\))`)

// TestNothingPanicsOnZeroValues writes a program that names all of the recorded API, and runs it
// with testdata/zeros.go.
func TestNothingPanicsOnZeroValues(t *testing.T) {
	var imports, entries strings.Builder
	seen := map[string]bool{}
	for _, match := range callable.FindAllStringSubmatch(string(kit.Must(os.ReadFile(record))(t)), -1) {
		alias := strings.ReplaceAll(match[1], "/", "_")
		if !seen[alias] {
			fmt.Fprintf(&imports, "import %s %q\n", alias, module+match[1])
		}
		name := alias + "." + match[2] + match[3]
		if value := name; !seen[name] {
			if match[3] != "" {
				value = "new(" + name + ")"
			}
			fmt.Fprintf(&entries, "%q: %s,\n", name, value)
		}
		seen[alias], seen[name] = true, true
	}
	folder := t.TempDir()
	list, caller, program := filepath.Join(folder, "list.go"), filepath.Join(folder, "zeros.go"), filepath.Join(folder, "zeros.exe")
	kit.OK(t, os.WriteFile(list, fmt.Appendf(nil, "package main\n%svar api = map[string]any{\n%s}\n", &imports, &entries), 0o600))
	kit.OK(t, os.WriteFile(caller, kit.Must(os.ReadFile("testdata/zeros.go"))(t), 0o600))
	run := exec.CommandContext(t.Context(), program)
	run.Dir, run.Env = folder, append(os.Environ(), "HF_HUB_OFFLINE=1")
	for _, cmd := range []*exec.Cmd{exec.CommandContext(t.Context(), "go", "build", "-o", program, list, caller), run} {
		if printed, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, printed)
		}
	}
}
