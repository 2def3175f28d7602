package builder

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/lower"
	"github.com/trident-compiler/trident/target"
)

// chooseLayerPrecisions tells the passes which layers are pinned, packed or run in int8, and returns
// the graph in which they can tell layers apart. With no table, a GPU assumes the ranges.
func chooseLayerPrecisions(g *ir.Graph, t target.Target, table quantize.Table, options *lower.Options) (*ir.Graph, error) {
	if bits := map[target.WeightType]int{target.WeightsINT4: 4, target.WeightsINT8: 8}[t.Weights]; bits != 0 {
		options.Packing = ir.Packing{Bits: bits, Block: cmp.Or(t.WeightBlock, 32), RoundsInput: t.RoundActivations}
	}
	if !namesLayers(t) {
		return g, nil
	}
	g, layers := quantize.NameLayers(g)
	pins, err := resolvePins(t.Pin, g, layers)
	if err != nil {
		return nil, err
	}
	options.Pinned, options.Unpacked, options.Ranges = map[string]bool{}, map[string]bool{}, map[string]quantize.Range{}
	for _, l := range layers {
		options.Pinned[l.Origin], options.Unpacked[l.Origin] = pins[l.Name] == target.FP32, pins[l.Name] != ""
		if t.Precision != target.INT8 || !l.Weighted || pins[l.Name] != "" {
			continue
		}
		r, calibrated := table[l.Name]
		if table == nil {
			r = quantize.Assumed
		} else if !calibrated {
			return nil, fmt.Errorf("the calibration cache has no range for %s, so it was made for another model\n  fix: %s", l.Origin, quantize.HowToCalibrate)
		}
		options.Ranges[l.Origin] = r
	}
	return g, nil
}

func namesLayers(t target.Target) bool { return t.Precision == target.INT8 || t.Pin != "" }

// resolvePins returns the precision of each layer that a valid list of pins names. A later pin wins.
// A pin on any other node, such as a norm, holds already, since those compute in float32.
func resolvePins(list string, g *ir.Graph, layers []quantize.Layer) (map[string]target.Precision, error) {
	pins := map[string]target.Precision{}
	for pin := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		colon := strings.LastIndexByte(pin, ':')
		matching := quantize.Matching(layers, pin[:colon])
		if len(matching) == 0 && len(quantize.Matching(quantize.OtherNodes(g), pin[:colon])) == 0 {
			return nil, fmt.Errorf("-pin: no layer is named %q%s", pin[:colon], nearestLayer(pin[:colon], layers))
		}
		for _, l := range matching {
			pins[l.Name] = target.Precision(pin[colon+1:])
		}
	}
	return pins, nil
}

func nearestLayer(name string, layers []quantize.Layer) string {
	if len(layers) == 0 {
		return ", since the model has none"
	}
	names := make([]string, len(layers))
	for i, l := range layers {
		names[i] = l.Name
	}
	return fmt.Sprintf("\n  fix: the nearest is %q", text.Nearest(name, names)[0])
}
