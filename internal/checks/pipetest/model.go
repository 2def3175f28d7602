package pipetest

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/tensor"
)

// Settings are the contents of a JSON file.
type Settings = map[string]any

// Positions is the length of the longest text that the models take.
const Positions = 400

const (
	width    = 16
	alphabet = "abcdefghijklmnopqrstuvwxyz .:é"
	specials = 3
	words    = specials + len(alphabet) - 1 // é has two bytes
)

// Write puts a file in a folder: bytes as they are, and anything else as JSON.
func Write(t testing.TB, folder, name string, contents any) {
	t.Helper()
	data, raw := contents.([]byte)
	if !raw {
		data = testkit.Must(json.Marshal(contents))(t)
	}
	path := filepath.Join(folder, name)
	testkit.OK(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.OK(t, os.WriteFile(path, data, 0o600))
}

// BERT writes a model of one layer, whose head has one label, and returns its folder. Its tokens are characters.
func BERT(t testing.TB, changes Settings) string {
	shapes := map[string][]int{
		"embeddings.word_embeddings.weight": {words, width}, "embeddings.position_embeddings.weight": {Positions, width},
		"embeddings.token_type_embeddings.weight": {2, width}, "classifier.weight": {1, width}, "classifier.bias": {1},
	}
	const layer = "encoder.layer.0."
	for _, name := range []string{"pooler.dense", layer + "attention.self.query", layer + "attention.self.key", layer + "attention.self.value",
		layer + "attention.output.dense", layer + "intermediate.dense", layer + "output.dense"} {
		shapes[name+".weight"], shapes[name+".bias"] = []int{width, width}, []int{width}
	}
	for _, name := range []string{"embeddings", layer + "attention.output", layer + "output"} {
		shapes[name+".LayerNorm.gamma"], shapes[name+".LayerNorm.beta"] = []int{width}, []int{width}
	}
	config := Settings{"model_type": "bert", "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": Positions, "id2label": Settings{"0": "apt"}}
	return write(t, config, changes, shapes, Settings{"type": "BertProcessing", "cls": []any{"<s>", 1}, "sep": []any{"</s>", 2}})
}

// Llama writes a language model of one layer, with a chat template and no token that ends a reply.
func Llama(t testing.TB, changes Settings) string {
	shapes := map[string][]int{"model.embed_tokens.weight": {words, width}, "lm_head.weight": {words, width}, "model.norm.weight": {width}}
	for _, name := range []string{"self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"} {
		shapes["model.layers.0."+name+"_proj.weight"] = []int{width, width}
	}
	for _, name := range []string{"input", "post_attention"} {
		shapes["model.layers.0."+name+"_layernorm.weight"] = []int{width}
	}
	config := Settings{
		"model_type": "llama", "architectures": []string{"LlamaForCausalLM"}, "hidden_size": width,
		"num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": Positions,
	}
	folder := write(t, config, changes, shapes, nil)
	Write(t, folder, "tokenizer_config.json", Settings{"bos_token": Settings{"content": "<s>"}, "chat_template": `{{ bos_token }}
{%- for m in messages %}
  {% if m.role == 'system' and not loop.first %}{{ raise_exception('a system message must come first') }}{% endif %}
{{ m.role }}: {{ m.content | trim }}.{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}`})
	return folder
}

func write(t testing.TB, config, changes Settings, shapes map[string][]int, postProcessor Settings) string {
	folder := t.TempDir()
	maps.Copy(config, changes)
	Write(t, folder, "config.json", config)

	vocabulary := map[string]int{"<unk>": 0, "<s>": 1, "</s>": 2}
	for _, r := range alphabet {
		vocabulary[string(r)] = len(vocabulary)
	}
	Write(t, folder, "tokenizer.json", Settings{
		"added_tokens": []Settings{{"id": 1, "content": "<s>", "special": true}, {"id": 2, "content": "</s>", "special": true}},
		"model":        Settings{"type": "BPE", "vocab": vocabulary, "unk_token": "<unk>"}, "post_processor": postProcessor, "decoder": Settings{"type": "Fuse"},
	})

	header, data := Settings{}, []byte{}
	for i, name := range slices.Sorted(maps.Keys(shapes)) {
		weight := testkit.Must(tensor.Random(uint64(i), tensor.Float32, shapes[name]...))(t)
		values := testkit.Must(tensor.Data[float32](weight))(t)
		for j := range values {
			values[j] /= 2
		}
		header[name] = Settings{"dtype": "F32", "shape": shapes[name], "data_offsets": []int{len(data), len(data) + len(weight.Bytes())}}
		data = append(data, weight.Bytes()...)
	}
	text := testkit.Must(json.Marshal(header))(t)
	Write(t, folder, "model.safetensors", slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, data))
	return folder
}
