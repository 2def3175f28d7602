package cli

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

func TestServeListensOnLoopbackByDefault(t *testing.T) {
	if address := serveCommand().Flag("listen").DefValue; !strings.HasPrefix(address, "127.0.0.1:") {
		t.Error(address)
	}
}

func TestServeExplainsWhatItCannotServe(t *testing.T) {
	d := newDesk(t)
	kit.OK(t, os.Mkdir("empty", 0o700))
	d.write("token", []byte("\ufeff\r\n"))
	d.exits(1, "serve empty", "holds no engine")
	d.exits(1, "serve m.onnx --token-file=token", "holds no token")
	d.write("token", []byte("secret\n# made in May\n"))
	d.exits(1, "serve m.onnx --token-file=token", "more than one line")
	d.exits(1, "serve m.onnx --token-file=", "is empty")
	d.exits(1, "serve m.onnx --listen=", "is empty")
	d.exits(1, "serve m.onnx --independent-rows=n", "not a model")
	d.exits(1, "serve m.onnx", `model "m"`, "--minShapes")
	d.write("n.onnx", nil)
	d.exits(1, "serve . --name=m", "holds 2 models")
}

func TestTheServingRuntimesArgumentsServeAFolder(t *testing.T) {
	type probe struct {
		Get struct{ Path string } `yaml:"httpGet"`
	}
	var runtime struct {
		Spec struct {
			Containers []struct {
				Args    []string
				Started probe `yaml:"startupProbe"`
				Ready   probe `yaml:"readinessProbe"`
				Live    probe `yaml:"livenessProbe"`
			}
		}
	}
	kit.OK(t, yaml.Unmarshal(kit.Must(os.ReadFile("../../../../deploy/servingruntime.yaml"))(t), &runtime))
	container, d := runtime.Spec.Containers[0], newDesk(t)
	kit.OK(t, os.Mkdir("models", 0o700))
	d.exits(0, "build m.onnx --target=cpu -o models/model.engine"+deskRanges)
	line := strings.NewReplacer("/mnt/models", "models", "{{.Name}}", "bert", "--target=cuda", "--target=cpu", ":8080", "127.0.0.1:0").Replace(strings.Join(container.Args, " "))

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	reader, writer := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- Main(ctx, strings.Fields(line), writer, &d.stderr)
		_ = writer.Close()
	}()
	printed := ""
	for lines := bufio.NewScanner(reader); lines.Scan(); {
		printed += lines.Text()
		if base, serving := strings.CutPrefix(lines.Text(), "serving  "); serving {
			for _, path := range []string{container.Started.Get.Path, container.Ready.Get.Path, container.Live.Get.Path, "/v2/models/bert/ready"} {
				response := kit.Must(http.Get(base + path))(t)
				if kit.OK(t, response.Body.Close()); response.StatusCode != http.StatusOK {
					t.Errorf("%s gave %s", path, response.Status)
				}
			}
			stop()
		}
	}
	if got := <-status; got != 0 || !strings.Contains(printed, `"bert", in batches of up to 8 rows`) {
		t.Errorf("the status is %d, after %s\n%s", got, printed, &d.stderr)
	}
}
