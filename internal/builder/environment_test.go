package builder

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
)

func setOnly(t *testing.T, assignments string) {
	for _, v := range append(variables(), variable{name: "TRIDENT_CACHE_DIR"}, variable{name: "TVM_TENSORRT_CACHE_DIR"}) {
		t.Setenv(v.name, "")
	}
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
}

func TestTheStrongestSourceWinsAndIsNamed(t *testing.T) {
	for _, c := range []struct {
		given, variables string
		want             Setting
	}{
		{"", "", Setting{"precision", "", FromDefault}},
		{"-precision=tf32", "", Setting{"precision", "tf32", FromTarget}},
		{"-precision=tf32", "TVM_TENSORRT_USE_FP16=1", Setting{"precision", "fp16", "TVM_TENSORRT_USE_FP16"}},
		{"-precision=tf32", "TVM_TENSORRT_USE_FP16=0", Setting{"precision", "tf32", FromTarget}},
		{"-precision=fp16", "TVM_TENSORRT_USE_FP16=0", Setting{"precision", "fp32", "TVM_TENSORRT_USE_FP16"}},
		{"-precision=tf32", "TVM_TENSORRT_USE_FP16=1 TRIDENT_PRECISION=bf16", Setting{"precision", "bf16", "TRIDENT_PRECISION"}},
		{"-workspace=1G", "TVM_TENSORRT_MAX_WORKSPACE_SIZE=1048576", Setting{"workspace", "1M", "TVM_TENSORRT_MAX_WORKSPACE_SIZE"}},
		{"", "TVM_TENSORRT_MULTI_ENGINE=1", Setting{"specialize", "true", "TVM_TENSORRT_MULTI_ENGINE"}},
		{"-tune", "TRIDENT_TUNE=0", Setting{"tune", "", "TRIDENT_TUNE"}},
		{"cuda", "TRIDENT_DEVICE=cpu", Setting{"device", "cpu", "TRIDENT_DEVICE"}},
		{"", "TRIDENT_IO=fp16", Setting{"io", "", FromDefault}},
		{"", "TVM_TENSORRT_USE_INT8=0 TENSORRT_NUM_CALI_INT8=10", Setting{"precision", "", FromDefault}},
		{"", "TVM_TENSORRT_USE_FP16=1 TVM_TENSORRT_USE_INT8=1", Setting{"precision", "int8", "TVM_TENSORRT_USE_INT8"}},
		{"", "TVM_TENSORRT_USE_INT8=1 TENSORRT_NUM_CALI_INT8=10", Setting{"calibration_calls", "10", "TENSORRT_NUM_CALI_INT8"}},
	} {
		setOnly(t, c.variables)
		given, err := target.Parse(c.given)
		if err != nil {
			t.Fatal(err)
		}
		if _, settings, err := override(given, FromTarget); err != nil || !slices.Contains(settings, c.want) {
			t.Errorf("%q under %q: got %v, %v; want %v", c.given, c.variables, settings, err, c.want)
		}
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	for _, assignment := range []string{"TVM_TENSORRT_USE_INT8=maybe", "TRIDENT_PRECISION=int4", "TRIDENT_WORKSPACE=lots", "TRIDENT_DEVICE=tpu"} {
		setOnly(t, assignment)
		_, _, err := override(target.Target{}, FromTarget)
		if err == nil || !strings.Contains(err.Error(), assignment) {
			t.Errorf("%s: got %v", assignment, err)
		}
	}
}

func TestVariablesMoveTheCacheOrTurnItOff(t *testing.T) {
	users := testkit.Must(os.UserCacheDir())(t)
	for assignments, want := range map[string]string{
		"":                         filepath.Join(users, "trident"),
		"TVM_TENSORRT_CACHE_DIR=a": "a",
		"TVM_TENSORRT_CACHE_DIR=a TRIDENT_CACHE_DIR=b":   "b",
		"TVM_TENSORRT_CACHE_DIR=a TRIDENT_CACHE_DIR=off": "",
	} {
		if setOnly(t, assignments); cacheFolder() != want {
			t.Errorf("under %q the folder is %q, not %q", assignments, cacheFolder(), want)
		}
	}
}
