package pipeline

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/pipeline/internal/arch"
	"github.com/trident-compiler/trident/tensor"
)

// findONNX returns the path of the model's ONNX file, with its external data beside it, or "".
func (s *source) findONNX() (string, error) {
	for _, name := range []string{"model.onnx", "onnx/model.onnx", "decoder_model_merged.onnx", "onnx/decoder_model_merged.onnx"} {
		found, err := s.find(name)
		if found != "" {
			_, err = s.find(name+"_data", name+".data")
		}
		if found != "" || err != nil {
			return found, err
		}
	}
	return "", nil
}

// importONNX gives a network the jobs of its ONNX file, if it has one.
func (s *source) importONNX(n *network) error {
	if n.exported == "" {
		return nil
	}
	module, err := onnx.Load(n.exported)
	if err != nil {
		return err
	}
	onText := func(outputs ...string) func(arch.Weights, arch.Text) frontend.Value {
		return func(_ arch.Weights, text arch.Text) frontend.Value {
			return callONNX(module, outputs, map[string]frontend.Value{
				"input_ids": text.IDs, "attention_mask": text.Mask, "token_type_ids": text.Types,
				"position_ids": frontend.Range(0, text.IDs.Size(1), 1).Expand(text.IDs.Shape()),
			})
		}
	}
	n.Network = arch.Network{
		Positions: s.exportedPositions(), Encode: onText("last_hidden_state", "token_embeddings"), ClassifyText: onText("logits"),
		ClassifyImage: func(_ arch.Weights, pixels frontend.Value) frontend.Value {
			return callONNX(module, []string{"logits"}, map[string]frontend.Value{"pixel_values": pixels})
		},
	}
	return nil
}

func (s *source) exportedPositions() int {
	return s.config.Size("max_position_embeddings", s.config.Size("n_positions", 512))
}

// callONNX passes a module the inputs that it names. It returns the output that has one of some names, or else the first.
func callONNX(module frontend.Module, outputs []string, given map[string]frontend.Value) frontend.Value {
	signature := module.Signature()
	inputs := make([]frontend.Value, len(signature.Inputs))
	for i, in := range signature.Inputs {
		if inputs[i] = given[in.Name]; inputs[i].IsZero() {
			frontend.Failf("the ONNX file takes the input %q, which this job does not have", in.Name)
		} else if in.DType != 0 {
			inputs[i] = inputs[i].Cast(in.DType)
		}
	}
	chosen := slices.IndexFunc(signature.Outputs, func(name string) bool { return slices.Contains(outputs, name) })
	if chosen < 0 && slices.Contains(signature.Outputs, "logits") {
		frontend.Failf("the ONNX file gives %q, but this job needs one of %q", signature.Outputs, outputs)
	}
	results := module.Trace(inputs)
	return results[max(chosen, 0)].Cast(tensor.Float32).After(results...)
}
