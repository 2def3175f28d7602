package serve

import (
	"runtime/debug"

	"github.com/trident-compiler/trident/engine"
)

const platform = "trident"

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}

func (s *Server) extensions() []string {
	extensions := []string{"binary_tensor_data", "model_configuration"}
	if s.config.Repository != nil {
		extensions = append(extensions, "model_repository")
	}
	return extensions
}

func (m *model) metadata() map[string]any {
	describe := func(ports []engine.Port) []wireTensor {
		tensors := make([]wireTensor, len(ports))
		for i, port := range ports {
			tensors[i] = wireTensor{Name: port.Name, Datatype: datatypes[port.DType], Shape: append([]int{}, port.Shape...)}
		}
		return tensors
	}
	return map[string]any{"name": m.name, "versions": []string{onlyVersion}, "platform": platform, "inputs": describe(m.inputs), "outputs": describe(m.outputs)}
}

// A modelConfig is the part of Triton's that a model has here.
type modelConfig struct {
	Name     string `json:"name"`
	Platform string `json:"platform"`
	// MaxBatch is 0 for a model that is not batched. Otherwise Dims leave the batch's axis out.
	MaxBatch int             `json:"max_batch_size"`
	Inputs   []portConfig    `json:"input"`
	Outputs  []portConfig    `json:"output"`
	Batching *batchingConfig `json:"dynamic_batching,omitempty"`
}

type portConfig struct {
	Name     string `json:"name"`
	DataType string `json:"data_type"`
	Dims     []int  `json:"dims"`
}

type batchingConfig struct {
	Delay int64 `json:"max_queue_delay_microseconds"`
}

func (s *Server) configOf(m *model) modelConfig {
	c, first := modelConfig{Name: m.name, Platform: platform}, 0
	if m.whyAlone == "" {
		c.MaxBatch, c.Batching, first = m.maxRows, &batchingConfig{s.config.MaxDelay.Microseconds()}, 1
	}
	describe := func(ports []engine.Port) []portConfig {
		configs := make([]portConfig, len(ports))
		for i, port := range ports {
			configs[i] = portConfig{port.Name, "TYPE_" + datatypes[port.DType], append([]int{}, port.Shape[first:]...)}
		}
		return configs
	}
	c.Inputs, c.Outputs = describe(m.inputs), describe(m.outputs)
	return c
}
