// Package arch holds the architectures of transformers' checkpoints. Each is one file, and one row of a table.
package arch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/frontend"
)

type value = frontend.Value

var architectures = map[string]struct {
	base  string // the prefix of the body's weights, in a checkpoint that has a head too
	build func(*Config) Network
}{
	"bert":        {"bert", bert},
	"roberta":     {"roberta", roberta},
	"xlm-roberta": {"roberta", roberta},
	"camembert":   {"roberta", roberta},
	"distilbert":  {"distilbert", distilBERT},
	"mpnet":       {"mpnet", mpnet},
	"gpt2":        {"transformer", gpt2},
	"llama":       {"model", llama},
	"mistral":     {"model", mistral},
	"qwen2":       {"model", qwen2},
	"qwen3":       {"model", qwen3},
	"vit":         {"vit", vit},
	"resnet":      {"resnet", resnet},
}

// A Text is a batch of token sequences, padded on the right. All three are [batch, length].
type Text struct {
	IDs, Types value
	Mask       value // bools: true for a token, false for padding
}

// Last picks from [batch, length, ...] the position of each sequence's last token.
func (t Text) Last(x value) value {
	return x.TakeAt(frontend.Range(0, x.Size(0), 1), t.Mask.Cast(t.IDs.DType()).Sum(1).Sub(1))
}

// A Network is an architecture with its settings. A function is nil for a job that it cannot do.
// The functions are model code, and read the weights that they need.
type Network struct {
	// Positions is the length of the longest text.
	Positions int
	// Encode gives [batch, length, width].
	Encode func(Weights, Text) value
	// ClassifyText and ClassifyImage give logits, [batch, labels].
	ClassifyText  func(Weights, Text) value
	ClassifyImage func(w Weights, pixels value) value
	Decoder       *Decoder

	base string
}

// New reads a configuration. Any setting that would change the result is followed, or is an error.
func New(c *Config) (Network, error) {
	name := Setting(c, "model_type", "")
	row, known := architectures[name]
	if name == "" {
		return Network{}, errors.New("config.json has no model_type, so transformers did not save it; timm's layout is not read")
	} else if !known {
		return Network{}, fmt.Errorf("the model_type %.64q is not one of %s", name, strings.Join(slices.Sorted(maps.Keys(architectures)), ", "))
	}
	c.Absent("auto_map", "quantization_config", "pruned_heads", "add_cross_attention", "is_encoder_decoder", "per_layer_config")
	network := row.build(c)
	network.base = row.base
	return network, c.Err()
}
