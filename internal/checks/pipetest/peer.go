// Package pipetest has what the tests of pipelines share: the peers in Python, and small models that need none.
package pipetest

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/testkit"
)

// RequireHub skips a test unless TRIDENT_TEST_PYTHON is set, which allows downloads and names the peers' interpreter.
func RequireHub(t *testing.T) (python string) {
	t.Helper()
	if python = os.Getenv("TRIDENT_TEST_PYTHON"); python == "" {
		t.Skip("this test needs the Hub, and TRIDENT_TEST_PYTHON set to a Python that has sentence-transformers and openai")
	}
	return python
}

// Python runs a script, in a test that needs the Hub.
func Python(t *testing.T, script string, args ...string) {
	t.Helper()
	python := RequireHub(t)
	if out, err := exec.CommandContext(t.Context(), python, append([]string{script}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out[max(len(out)-4000, 0):])
	}
}

// ReadJSON returns the contents of a file.
func ReadJSON[T any](t testing.TB, path string) (contents T) {
	t.Helper()
	testkit.OK(t, json.Unmarshal(testkit.Must(os.ReadFile(path))(t), &contents))
	return contents
}
