package manual

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/cmd/trident/internal/cli"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A session runs the commands of one page, in a copy of the example's folder.
type session struct {
	*testing.T
	example []byte // model.onnx
	server  string // the address of the last trident serve
}

func newSession(t *testing.T) *session {
	t.Chdir(t.TempDir())
	kit.OK(t, os.CopyFS(".", os.DirFS(filepath.Join(root, "examples", "classifier"))))
	kit.OK(t, os.Mkdir("samples", 0o700))
	kit.OK(t, os.Link("x.npy", filepath.Join("samples", "x.npy")))
	return &session{T: t, example: kit.Must(os.ReadFile("model.onnx"))(t)}
}

// buildExample makes model.engine, so that a block can use it without building it.
func (s *session) buildExample() {
	kit.OK(s, os.WriteFile("model.onnx", s.example, 0o600))
	if status, printed := run(s.Context(), strings.Fields("build model.onnx --minShapes=x:1x128 --maxShapes=x:32x128 --target=cpu -o model.engine")...); status != 0 {
		s.Fatal(printed)
	}
}

func run(ctx context.Context, args ...string) (status int, printed string) {
	var out bytes.Buffer
	return cli.Main(ctx, args, &out, &out), out.String()
}

// brief holds the flags that keep a command from timing for seconds.
var brief = map[string][]string{"bench": {"--duration=0"}, "exec": {"--duration=0", "--warmUp=0", "--iterations=1"}}

func (s *session) trident(c command) {
	args := c.words[1:]
	switch {
	case c.marked || len(args) == 0:
		s.parse(c)
		return
	case args[0] == "serve":
		s.serve(c)
		return
	}
	s.provideModel(args)
	s.Run(args[0], func(t *testing.T) {
		for _, v := range c.variables {
			name, value, _ := strings.Cut(v, "=")
			t.Setenv(name, value)
		}
		status, printed := run(t.Context(), slices.Concat(args, brief[args[0]])...)
		if fails := len(c.output) > 0 && strings.HasPrefix(c.output[0], "error:"); (status != 0) != fails {
			t.Fatalf("%s\nhas the status %d. If it needs a GPU or other files, end it with a comment \"# needs ...\".\n%s", c.line, status, printed)
		}
		checkOutput(t, c, printed)
	})
}

// parse checks a command's flags and its target, and runs nothing.
func (s *session) parse(c command) {
	if status, printed := run(s.Context(), append(c.words[1:], "--help")...); status != 0 {
		s.Errorf("%s\n%s", c.line, printed)
	}
	if _, err := target.Parse(valueOf(c.words, "--target")); err != nil {
		s.Errorf("%s\n%v", c.line, err)
	}
}

// valueOf returns the value of the first of some flags that is given.
func valueOf(args []string, flags ...string) string {
	for _, flag := range flags {
		for _, arg := range args {
			if value, found := strings.CutPrefix(arg, flag+"="); found {
				return value
			}
		}
	}
	return ""
}

// provideModel writes the ONNX file that a command names: the example's, or one with the command's shapes.
func (s *session) provideModel(args []string) {
	at := slices.IndexFunc(args, func(arg string) bool { return strings.HasSuffix(arg, ".onnx") })
	if at < 0 {
		return
	}
	model, shapes := s.example, valueOf(args, "--minShapes", "--shapes", "--optShapes", "--maxShapes")
	if suits, _ := filepath.Match("x:*x128", shapes); shapes != "" && !suits {
		model = modelFor(shapes, valueOf(args, "--dynamic") != "")
	}
	kit.OK(s, os.WriteFile(strings.TrimPrefix(args[at], "--onnx="), model, 0o600))
}

// modelFor returns a model with inputs such as x:1x3x224x224,mask:1x224, whose axes are all fixed or all dynamic.
func modelFor(shapes string, fixed bool) []byte {
	var parts []onnxtest.Part
	for entry := range strings.SplitSeq(shapes, ",") {
		name, shape, _ := strings.Cut(entry, ":")
		var axes []any
		for text := range strings.SplitSeq(shape, "x") {
			if size, _ := strconv.Atoi(text); fixed {
				axes = append(axes, size)
			} else {
				axes = append(axes, "?")
			}
		}
		parts = append(parts, onnxtest.Input(name, tensor.Float32, axes...), onnxtest.Node("Relu", name, name+"_out"), onnxtest.Outputs(name+"_out"))
	}
	return onnxtest.Model(17, parts...)
}

// serve starts a server on a free port of its own, which lasts as long as the page's test.
func (s *session) serve(c command) {
	reader, writer := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- cli.Main(s.Context(), append(c.words[1:], "--listen=127.0.0.1:0"), writer, writer)
		_ = writer.Close()
	}()
	printed := ""
	s.Cleanup(func() {
		rest, _ := io.ReadAll(reader)
		if got := <-status; got != 0 {
			s.Errorf("%s\nhas the status %d\n%s%s", c.line, got, printed, rest)
		}
	})
	for lines := bufio.NewScanner(reader); lines.Scan(); {
		printed += lines.Text() + "\n"
		if address, listening := strings.CutPrefix(lines.Text(), "serving  http://"); listening {
			s.server = address
			break
		}
	}
	checkOutput(s.T, c, printed)
}

func (s *session) curl(c command) {
	const usual = "localhost:8000"
	args := slices.Clone(c.words[1:])
	at := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, usual+"/") })
	if at < 0 || s.server == "" {
		s.Fatalf("%s\nmust call %s, after a trident serve", c.line, usual)
	}
	args[at] = s.server + strings.TrimPrefix(args[at], usual)
	s.Run("curl", func(t *testing.T) {
		if _, err := exec.LookPath("curl"); err != nil {
			t.Skip(err)
		}
		printed := kit.Must(exec.CommandContext(t.Context(), "curl", append(args, "--fail", "--noproxy", "*")...).Output())(t)
		checkOutput(t, c, string(printed))
	})
}
