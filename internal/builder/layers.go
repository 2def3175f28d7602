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

// chooseLayerPrecisions tells the passes which layers are pinned, packed or run in 8 bits, and returns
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
	var ends map[string]bool
	if options.Float8 = t.Precision == target.FP8; options.Float8 {
		ends = quantize.Ends(layers)
	}
	for _, l := range layers {
		pin := pins[l.Name]
		options.Pinned[l.Origin], options.Unpacked[l.Origin] = pin == target.FP32, pin == target.FP32 || pin == target.FP16
		if !NeedsCalibration(t.Precision) || !l.Weighted || options.Unpacked[l.Origin] || ends[l.Origin] && pin != target.FP8 {
			continue
		}
		r, calibrated := table[l.Name]
		if table == nil {
			r = quantize.Assumed
		} else if !calibrated || len(r.Centres) > 0 && len(r.Centres) != 2*l.Channels() {
			return nil, fmt.Errorf("the calibration cache has no range for %s, so it was made for another model\n  fix: %s", l.Origin, quantize.HowToCalibrate)
		}
		if !options.Float8 {
			r.Centres = nil
		}
		options.Ranges[l.Origin] = r
	}
	return g, nil
}

func namesLayers(t target.Target) bool { return NeedsCalibration(t.Precision) || t.Pin != "" }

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
