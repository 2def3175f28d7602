package onnx

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/internal/format/text"
)

func signatureOf(g *onnxproto.Graph) (frontend.Signature, error) {
	signature := frontend.Signature{Outputs: g.Outputs}
	for _, in := range g.Inputs {
		what := ""
		switch {
		case in.Kind != "tensor" && in.Kind != "":
			what = "it is a " + in.Kind + ", not a tensor"
		case in.Element != 0 && in.Element.DType() == 0:
			what = fmt.Sprintf("its element type, %v, is not supported", in.Element)
		}
		if what != "" {
			return signature, &diag.ModelError{Node: fmt.Sprintf("input %q", in.Name), Problem: what, Fix: "export the model with tensors of numbers as its inputs"}
		}
		input := frontend.Input{Name: in.Name, DType: in.Element.DType(), AnyRank: !in.Ranked}
		for _, dim := range in.Shape {
			input.Shape = append(input.Shape, axisOf(dim))
		}
		signature.Inputs = append(signature.Inputs, input)
	}
	return signature, nil
}

// affineName matches "h", "4*h", "h*4", "2*d+1", "1+d" and "d-1".
var affineName = regexp.MustCompile(`^(?:(\d{1,9})\+)?(?:([1-9]\d{0,8})\*)?([A-Za-z_]\w*)(?:\*([1-9]\d{0,8}))?([+-]\d{1,9})?$`)

var spacedOperator = regexp.MustCompile(`\s*([*+-])\s*`)

func axisOf(dim onnxproto.Dim) frontend.Axis {
	if dim.Size >= 0 {
		return frontend.Axis{Size: int(dim.Size)}
	}
	name := strings.TrimSpace(dim.Name)
	if name == "?" || name == "-1" || name == "None" { // converters write these for unrelated axes
		name = ""
	}
	parts := affineName.FindStringSubmatch(spacedOperator.ReplaceAllString(name, "$1"))
	if parts == nil {
		return frontend.Axis{Dynamic: true, Name: text.Line(name)}
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(parts[i])
		return n
	}
	return frontend.Axis{Dynamic: true, Name: text.Line(parts[3]), Scale: cmp.Or(number(2), 1) * cmp.Or(number(4), 1), Offset: number(1) + number(5)}
}
