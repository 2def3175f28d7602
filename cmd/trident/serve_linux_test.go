package main

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	ot "github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

func TestAServedFolderIsLoadedAgainAndABadFileChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	kit.OK(t, os.Mkdir("models", 0o700))
	save := func(path, op string) {
		write(t, path, ot.Model(18, ot.Input("x", tensor.Float32, 1), ot.Node(op, "x", "y"), ot.Outputs("y")))
	}
	save("models/a.ONNX", "Neg")
	save("outside.onnx", "Neg")
	url, hangUp := startServer(t, caps, "models --model-control")
	expect := func(path, phrase string) {
		t.Helper()
		body := `{"inputs":[{"name":"x","datatype":"FP32","shape":[1],"data":[4]}]}`
		answer := kit.Must(http.Post(url+"/v2/"+path, "application/json", strings.NewReader(body)))(t)
		if got := string(kit.Must(io.ReadAll(answer.Body))(t)); !strings.Contains(got, phrase) {
			t.Errorf("%s gave %s", path, got)
		}
	}
	expect("models/a/infer", "[-4]")
	save("models/a.ONNX", "Sqrt")
	save("models/b.onnx", "Abs")
	hangUp(`"b"`)
	expect("models/a/infer", "[2]")
	expect("models/b/infer", "[4]")

	write(t, "models/a.ONNX", []byte("half a file"))
	expect("repository/models/b/unload", "{}")
	hangUp("goes on serving")
	expect("repository/models/a/load", "error")
	expect("models/a/infer", "[2]")
	expect("models/b/infer", "no model")
	expect("repository/models/..%2Foutside/load", "no model")
	expect("repository/models/b/load", "{}")
	expect("models/b/infer", "[4]")
}
