package arch

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/tensor"
)

// A Checkpoint reads each of a model's tensors when a trace first asks for it.
type Checkpoint struct {
	files *nn.Safetensors
	names []string // sorted

	mu   sync.Mutex // traces may run at once
	read map[string]value
}

// OpenCheckpoint opens a safetensors file, or the index of several.
func OpenCheckpoint(path string) (*Checkpoint, error) {
	files, err := nn.OpenSafetensors(path)
	if err != nil {
		return nil, err
	}
	return &Checkpoint{files: files, names: files.Names(), read: map[string]value{}}, nil
}

// Close closes the files, and lets go of what was read.
func (c *Checkpoint) Close() error {
	clear(c.read)
	return c.files.Close()
}

func (c *Checkpoint) has(name string) bool {
	_, found := slices.BinarySearch(c.names, name)
	return found
}

var (
	inFirstLayer = regexp.MustCompile(`\b(layer|layers|h)\.0\.`)
	buffer       = regexp.MustCompile(`\.(attn\.bias|masked_bias|inv_freq|num_batches_tracked)$`)
)

// CheckAllUsed reports a layer's weight that no trace has read, which shows a variant of the architecture
// that the configuration did not.
func (c *Checkpoint) CheckAllUsed() error {
	for _, name := range c.names {
		if c.read[name].IsZero() && inFirstLayer.MatchString(name) && !buffer.MatchString(name) {
			return fmt.Errorf("the checkpoint has the weight %.200q, for which config.json gives no use", name)
		}
	}
	return nil
}

// Weights are the part of a checkpoint under some prefix.
type Weights struct {
	checkpoint   *Checkpoint
	base, prefix string
}

// Weights returns all of a checkpoint, for a network.
func (c *Checkpoint) Weights(n Network) Weights { return Weights{checkpoint: c, base: n.base + "."} }

func (w Weights) at(name string) Weights {
	w.prefix += name + "."
	return w
}

func (w Weights) item(list string, i int) Weights { return w.at(list).at(strconv.Itoa(i)) }

var olderNames = strings.NewReplacer("LayerNorm.weight", "LayerNorm.gamma", "LayerNorm.bias", "LayerNorm.beta")

// get returns a weight as float32. The cast is left to the compiler, so 16-bit weights are not held twice.
func (w Weights) get(name string) value {
	c, name := w.checkpoint, w.prefix+name
	spellings := []string{w.base + name, name, w.base + olderNames.Replace(name), olderNames.Replace(name)}
	found := slices.IndexFunc(spellings, c.has)
	if found < 0 {
		frontend.Failf("the checkpoint lacks the weight %s", name)
	}
	name = spellings[found]
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.read[name].IsZero() {
		t, err := c.files.Read(name)
		if err != nil {
			frontend.Failf("%v", err)
		} else if !t.DType().IsFloat() {
			frontend.Failf("the weight %s is %v, and quantized checkpoints are not supported", name, t.DType())
		}
		c.read[name] = frontend.Weight(name, t)
	}
	return c.read[name].Cast(tensor.Float32)
}
