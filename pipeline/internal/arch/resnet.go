package arch

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
)

func resnet(c *Config) Network {
	OneOf(c, "num_channels", 3)
	activation, depths := c.activation("hidden_act", "relu"), Setting(c, "depths", []int{3, 4, 6, 3})
	halveFirstStage := Setting(c, "downsample_in_first_stage", false)
	convolutions, strided := 3, 1 // in a block, and which of them has its stride
	if early := Setting(c, "downsample_in_bottleneck", false); OneOf(c, "layer_type", "bottleneck", "basic") == "basic" {
		convolutions, strided = 2, 0
	} else if early {
		strided = 0
	}
	block := func(w Weights, x value, stride int) value {
		y := x
		for i := range convolutions {
			if i > 0 {
				y = y.Relu() // whatever hidden_act says, as in transformers
			}
			if i == strided {
				y = convolveAndNormalize(w.item("layer", i), y, stride)
			} else {
				y = convolveAndNormalize(w.item("layer", i), y, 1)
			}
		}
		if stride != 1 || x.Size(1) != y.Size(1) {
			x = convolveAndNormalize(w.at("shortcut"), x, stride)
		}
		return activation(y.Add(x))
	}
	return Network{ClassifyImage: func(w Weights, pixels value) value {
		x := activation(convolveAndNormalize(w.at("embedder.embedder"), pixels, 2))
		x = x.MaxPool([]int{3}, frontend.Window{Strides: []int{2}, Pads: []int{1}})
		for stage, depth := range depths {
			for i := range depth {
				stride := 1
				if i == 0 && (stage > 0 || halveFirstStage) {
					stride = 2
				}
				x = block(w.item("encoder.stages", stage).item("layers", i), x, stride)
			}
		}
		return w.linear("classifier.1", nn.GlobalAvgPool{}.Forward(x))
	}}
}

func convolveAndNormalize(w Weights, x value, stride int) value {
	weight, norm := w.get("convolution.weight"), w.at("normalization")
	kernel, _ := weight.Size(-1).Static()
	return nn.Sequential{
		nn.Conv{Weight: weight, Window: frontend.Window{Strides: []int{stride}, Pads: []int{kernel / 2}}},
		nn.BatchNorm{Weight: norm.get("weight"), Bias: norm.get("bias"), RunningMean: norm.get("running_mean"), RunningVar: norm.get("running_var")},
	}.Forward(x)
}
