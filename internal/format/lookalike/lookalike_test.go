package lookalike

import (
	"strings"
	"testing"
)

func zipOf(member string) string {
	return "PK\x03\x04" + strings.Repeat("\x00", 26) + member + "\x00\x01"
}

func TestAFileIsNamedForWhatItHolds(t *testing.T) {
	for file, want := range map[string]string{
		"": "an empty file",
		"version https://git-lfs.github.com/spec/v1\r\n": "a Git LFS pointer",
		"\ufeff\r\n<!DOCTYPE html>":                      "an HTML page",
		"\xff\xfe<\x00p\x00>\x00":                        "an HTML page",
		"<\n ir_version: 10\n>":                          "text",
		`{"error":"Repository not found"}`:               "text",
		"ftrt\x00\x00":                                   "a TensorRT engine",
		"\x09\x00\x00\x00{\"a\": 10}ftrt\x00":            "a TensorRT engine",
		zipOf("best/data.pkl"):                           "a PyTorch checkpoint",
		zipOf("net/model.onnx"):                          "an archive",
		zipOf("x.npy"):                                   "a NumPy file",
		"\x07\x00\x00\x00\x00\x00\x00\x00{\"a\":1}":      "a safetensors file",
		"\xff\xd8\xff\xe0":                               "an image",
	} {
		if got := Refuse("f", strings.NewReader(file), "a model", ""); got == nil || !strings.HasPrefix(got.Problem, "this is "+want) || got.Fix == "" {
			t.Errorf("%q: got %v, want %s", file, got, want)
		}
	}
}

func TestAFileThatMayBeOfTheWantedKindIsLeftToItsReader(t *testing.T) {
	for _, file := range []string{"\x93NUMPY\x01", "\x08\x0a\x12\x07pytorch", zipOf("model.pt2/data/weights/w")} {
		if got := Refuse("f", strings.NewReader(file), NumPy, ""); got != nil {
			t.Errorf("%q: got %v", file, got)
		}
	}
}

func TestTheReadersAdviceHoldsUnlessTheFileOnlyWrapsTheRightOne(t *testing.T) {
	for file, want := range map[string]string{"1,2,3\n": "use numpy.save", "\x1f\x8b": "unpack it"} {
		if got := Refuse("f", strings.NewReader(file), NumPy, "use numpy.save"); got == nil || got.Fix != want {
			t.Errorf("%q: got %v, want the fix %q", file, got, want)
		}
	}
}
