package pipeline

import (
	"math"
	"path"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/pipeline/internal/arch"
	"github.com/trident-compiler/trident/tensor"
)

// A stage is model code that follows the network. The first turns [batch, length, width] into [batch, width].
type stage func(x frontend.Value, text arch.Text) frontend.Value

var poolings = map[string]stage{
	"cls":       func(x frontend.Value, _ arch.Text) frontend.Value { return x.Index(1, 0) },
	"lasttoken": func(x frontend.Value, text arch.Text) frontend.Value { return text.Last(x) },
	"max": func(x frontend.Value, text arch.Text) frontend.Value {
		return frontend.Where(text.Mask.Unsqueeze(2), x, math.Inf(-1)).MaxOf(1)
	},
	"mean": func(x frontend.Value, text arch.Text) frontend.Value {
		return sumTokens(x, text).Div(countTokens(text))
	},
	"mean_sqrt_len_tokens": func(x frontend.Value, text arch.Text) frontend.Value {
		return sumTokens(x, text).Div(countTokens(text).Sqrt())
	},
	"weightedmean": func(x frontend.Value, text arch.Text) frontend.Value {
		weights := frontend.Range(1, x.Size(1).Add(1), 1).Cast(tensor.Float32).Unsqueeze(0, 2)
		return sumTokens(x.Mul(weights), text).Div(sumTokens(weights, text))
	},
}

// poolingFlags are how older files name the poolings, in the order in which their results are joined.
var poolingFlags = [][2]string{
	{"cls_token", "cls"}, {"max_tokens", "max"}, {"mean_tokens", "mean"},
	{"mean_sqrt_len_tokens", "mean_sqrt_len_tokens"}, {"weightedmean_tokens", "weightedmean"}, {"lasttoken", "lasttoken"},
}

func sumTokens(x frontend.Value, text arch.Text) frontend.Value {
	return frontend.Where(text.Mask.Unsqueeze(2), x, 0).Sum(1)
}

func countTokens(text arch.Text) frontend.Value {
	return text.Mask.Cast(tensor.Float32).Sum(1).Unsqueeze(1)
}

// pooling returns nil if the settings name none.
func pooling(settings *arch.Config) stage {
	modes := arch.List[string](settings, "pooling_mode")
	for _, flag := range poolingFlags {
		if !settings.Has("pooling_mode") && arch.Setting(settings, "pooling_mode_"+flag[0], false) {
			modes = append(modes, flag[1])
		}
	}
	if len(modes) == 0 {
		return nil
	}
	for _, mode := range modes {
		if poolings[mode] == nil {
			settings.Refuse("pooling_mode")
		}
	}
	return func(x frontend.Value, text arch.Text) frontend.Value {
		parts := make([]frontend.Value, len(modes))
		for i, mode := range modes {
			parts[i] = poolings[mode](x, text)
		}
		return frontend.Cat(1, parts...)
	}
}

func normalize(x frontend.Value, _ arch.Text) frontend.Value {
	return x.Div(x.Mul(x).Sum(1).Sqrt().Max(1e-12).Unsqueeze(1))
}

// PyTorch's classes, as sentence-transformers names them in its settings.
const (
	torchIdentity = "torch.nn.modules.linear.Identity"
	torchSigmoid  = "torch.nn.modules.activation.Sigmoid"
	torchTanh     = "torch.nn.modules.activation.Tanh"
)

func (s *source) dense(folder string, settings *arch.Config) (stage, error) {
	checkpoint, err := s.checkpoint(folder)
	if err != nil {
		return nil, err
	} else if checkpoint == nil {
		return nil, s.lacks(path.Join(folder, "model.safetensors"), "save it again with sentence-transformers, as a pickle is never read")
	}
	settings.Absent("use_residual")
	arch.OneOf(settings, "module_input_name", "sentence_embedding")
	arch.OneOf(settings, "module_output_name", "sentence_embedding")
	bias, activation := arch.Setting(settings, "bias", true), arch.OneOf(settings, "activation_function", torchTanh, torchIdentity)
	return func(x frontend.Value, _ arch.Text) frontend.Value {
		if x = checkpoint.Weights(arch.Network{}).Project("linear", x, bias); activation == torchTanh {
			return x.Tanh()
		}
		return x
	}, nil
}
