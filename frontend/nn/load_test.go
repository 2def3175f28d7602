package nn_test

import (
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/modeltest"
	"github.com/trident-compiler/trident/frontend/nn"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

func safetensors(header string, data ...byte) []byte {
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), data...)
}

// counting returns a file of 1 by 1 matrices that hold 1, 2, and so on.
func counting(names ...string) []byte {
	entries, data := []string{`"__metadata__":{"format":"pt"}`}, []byte{}
	for i, name := range names {
		entries = append(entries, fmt.Sprintf(`%q:{"dtype":"U8","shape":[1,1],"data_offsets":[%d,%d]}`, name, i, i+1))
		data = append(data, byte(i+1))
	}
	return safetensors("{"+strings.Join(entries, ",")+"}", data...)
}

func load(tb testing.TB, file []byte, model any) error {
	path := filepath.Join(tb.TempDir(), "model.safetensors")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		tb.Fatal(err)
	}
	return nn.LoadSafetensors(path, model)
}

type shared struct{ ClassToken frontend.Value }

type network struct {
	shared
	QKVProj nn.Linear
	BN1     *nn.LayerNorm
	Blocks  nn.Sequential  `nn:"encoder.layer"`
	Table   frontend.Value `nn:"-"`
	Absent  *nn.Linear
	Parent  *network
}

func TestWeightsLoadByTheirPyTorchNames(t *testing.T) {
	last := &nn.Linear{}
	n := &network{BN1: &nn.LayerNorm{}, Blocks: nn.Sequential{nn.Func(frontend.Value.Relu), last}}
	n.Parent = n
	if err := load(t, counting("class_token", "qkv_proj.weight", "bn1.weight", "encoder.layer.1.weight", "encoder.layer.1.bias", "table"), n); err != nil {
		t.Fatal(err)
	}
	modeltest.Expect(t, "uint8[1 6] 0 1 2 3 4 5", func(x frontend.Value) frontend.Value {
		return frontend.Cat(1, x, n.ClassToken, n.QKVProj.Weight, n.BN1.Weight, last.Weight, last.Bias)
	}, "uint8[1 1]")
	if !n.Table.IsZero() || !n.QKVProj.Bias.IsZero() {
		t.Errorf("the skipped field is %v, and the absent bias is %v", n.Table, n.QKVProj.Bias)
	}
}

func TestAllMissingWeightsAreReportedAndNoneIsSet(t *testing.T) {
	n := &network{BN1: &nn.LayerNorm{}}
	err := load(t, counting("class_token", "qkv.weight"), n)
	modeltest.ErrorAs[*diag.FileError](t, err, "lacks the weights qkv_proj.weight, bn1.weight", "such as qkv.weight")
	if !n.ClassToken.IsZero() {
		t.Error("a load that failed changed the model")
	}
}

func TestALayerHeldByValueIsRefused(t *testing.T) {
	err := load(t, counting("0.weight"), nn.Sequential{nn.Embedding{}})
	modeltest.ErrorAs[*diag.ModelError](t, err, "at 0.weight", "by pointer")
}

func TestDamagedSafetensorsAreRefused(t *testing.T) {
	entry := func(dtype, shape, offsets string) []byte {
		return safetensors(fmt.Sprintf(`{"weight":{"dtype":%q,"shape":%s,"data_offsets":%s}}`, dtype, shape, offsets), 1, 2)
	}
	for want, file := range map[string][]byte{
		"not a safetensors file": []byte("<!DOCTYPE html>"),
		"header is damaged":      safetensors("{"),
		"cut short":              entry("U8", "[1000000000000]", "[0,1000000000000]"),
		"needs 3 elements":       entry("U8", "[3]", "[0,2]"),
		"a Git LFS pointer":      []byte("version https://git-lfs.github.com/spec/v1\n"),
		`"F8_E4M3"`:              entry("F8_E4M3", "[2]", "[0,2]"),
	} {
		modeltest.ErrorAs[*diag.FileError](t, load(t, file, &nn.Embedding{}), want)
	}
}

func FuzzLoadSafetensors(f *testing.F) {
	f.Add(counting("weight", "bias"))
	f.Add(safetensors(`{"weight":{"dtype":"BF16","shape":[2,1],"data_offsets":[0,4]},"bias":{"dtype":"F32","shape":[0],"data_offsets":[4,4]}}`, 0, 1, 2, 3))
	stored := kit.Open(os.Create(filepath.Join(f.TempDir(), "model.safetensors")))(f) // a new file for each input is far slower
	f.Fuzz(func(t *testing.T, file []byte) {
		kit.Must(stored.WriteAt(file, 0))(t)
		kit.OK(t, stored.Truncate(int64(len(file))))
		var layer nn.Linear
		kit.InProportion(t, len(file), func() {
			if err := nn.LoadSafetensors(stored.Name(), &layer); err != nil {
				modeltest.ErrorAs[*diag.FileError](t, err)
			}
		})
	})
}

func ExampleLoadSafetensors() {
	type block struct {
		Attention nn.MultiHeadAttention `nn:"self_attn"` // layers.0.self_attn.in_proj_weight, ...
		Norm1     nn.LayerNorm          // layers.0.norm1.weight, ...
	}
	model := struct{ Layers []block }{make([]block, 12)}
	if err := nn.LoadSafetensors("encoder.safetensors", &model); err != nil {
		log.Fatal(err)
	}
}

func TestAShardedCheckpointLoadsWholeOrNotAtAll(t *testing.T) {
	folder := t.TempDir()
	for name, data := range map[string][]byte{
		"m-00001-of-00002.safetensors": safetensors(`{"weight":{"dtype":"BF16","shape":[1,1],"data_offsets":[0,2]}}`, 0x40, 0x40),
		"m-00002-of-00002.safetensors": safetensors(`{"bias":{"dtype":"BF16","shape":[1],"data_offsets":[0,2]}}`, 0x80, 0x3f),
		"m.safetensors.index.json":     []byte(`{"weight_map":{"weight":"m-00001-of-00002.safetensors","bias":"m-00002-of-00002.safetensors"}}`),
	} {
		kit.OK(t, os.WriteFile(filepath.Join(folder, name), data, 0o600))
	}
	for _, path := range []string{folder, filepath.Join(folder, "m.safetensors.index.json")} {
		layer := &nn.Linear{}
		kit.OK(t, nn.LoadSafetensors(path, layer))
		modeltest.Expect(t, "float32[1 1] 7", layer, "float32[1 1] 2")
	}
	kit.Refused[*diag.FileError](t, nn.LoadSafetensors(filepath.Join(folder, "m-00001-of-00002.safetensors"), &nn.Linear{}), "one of 2 shards")
	kit.OK(t, os.Remove(filepath.Join(folder, "m-00002-of-00002.safetensors")))
	kit.Refused[*diag.FileError](t, nn.LoadSafetensors(folder, &nn.Linear{}), "m-00002-of-00002")
}
