package target_test

import (
	"strings"
	"testing"

	"github.com/trident-compiler/trident/target"
)

var spellings = map[string]string{
	"":                                   "auto",
	"cuda -precision=fp16 -workspace=1G": "cuda -precision=fp16 -workspace=1G",
	" CUDA\t--tune  -precision=BF16 ":    "cuda -precision=bf16 -tune",
	"-threads=10 -gpu=0 -tune=false":     "auto -threads=10",
	"cuda -workspace=1.5GiB":             "cuda -workspace=1536M",
	"cuda -workspace=4096":               "cuda -workspace=4K",
	"cuda -workspace=1000b":              "cuda -workspace=1000",
	"tensorrt -use_int8=1 -use_fp16=1":   "cuda -precision=int8",
	`-pin="a:1:fp32,b*:fp16" -tune`:      "auto -pin=a:1:fp32,b*:fp16 -tune",
	`-calibration="C:\my ""x"",cpu"`:     `auto -calibration="C:\my ""x"",cpu"`,
	"llvm":                               "cpu",
	"tensorrt -use_fp16=True -implicit_batch_mode=False":      "cuda -precision=fp16",
	"tensorrt -max_workspace_size=1073741824 -use_fp16=False": "cuda -workspace=1G",
}

func TestEachSpellingPrintsInOneForm(t *testing.T) {
	for text, want := range spellings {
		if got, err := target.Parse(text); err != nil || got.String() != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAMistakeIsToldWhatToWrite(t *testing.T) {
	for text, want := range map[string]string{
		"cuda -precisoin=fp16":        "the nearest is -precision;",
		"cuda -work=1G":               "the nearest is -workspace;",
		"cuda --fp16":                 "the nearest is -precision=fp16;",
		"tensorrt -usefp16=True":      "the nearest is -use_fp16;",
		"gpu":                         "auto, cpu or cuda",
		"cuda -precision=half":        "[fp32 tf32 fp16 bf16 int8 fp8]",
		"cuda -pin=conv1":             "NAME:fp32, NAME:fp16 or NAME:fp8",
		"cuda -calibration":           "it needs a value",
		"cuda -workspace=-1":          "number of bytes",
		"cuda -workspace=9999999999T": "number of bytes",
		"cpu -threads=-2":             "whole number",
	} {
		if _, err := target.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q in it", text, err, want)
		}
	}
}

func TestValidateRefusesWhatParseWould(t *testing.T) {
	for _, bad := range []target.Target{{Device: "cpu -tune"}, {Precision: "fp4"}, {IO: target.TF32}, {Workspace: -1}, {GPU: -1}} {
		if bad.Validate() == nil {
			t.Errorf("%#v is taken as valid", bad)
		}
	}
}

func FuzzParsedTargetsSurviveTheirText(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := target.Parse(text)
		if err != nil {
			return
		}
		again, err := target.Parse(parsed.String())
		if err != nil || again.String() != parsed.String() || parsed.Validate() != nil {
			t.Errorf("%q prints as %q, which reads as %q, %v", text, parsed, again, err)
		}
	})
}
