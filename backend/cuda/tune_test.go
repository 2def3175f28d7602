package cuda

import (
	"bytes"
	"os"
	"testing"

	"github.com/trident-compiler/trident/backend/cuda/internal/kernel"
)

func TestTimingsOfTheFirstFormatStillChoose(t *testing.T) {
	entry, err := os.ReadFile("testdata/v1.timings")
	if err != nil {
		t.Fatal(err)
	}
	stage := &kernel.Stage{Variants: []*kernel.Kernel{{Name: "wgmma 64x32"}, {Name: "wgmma 64x64"}, {Name: "wgmma 128x64 alone"}, {Name: "wgmma 128x64"}}}
	if times := readTimings(entry); len(times) != 2 || fastest(stage, times[0]) != 2 || fastest(stage, times[1]) != 1 {
		t.Errorf("got %v", times)
	}
	if times := readTimings(bytes.Replace(entry, []byte(`"version":1`), []byte(`"version":2`), 1)); times != nil {
		t.Errorf("a later version was read as %v", times)
	}
}
