package pt2

import (
	"slices"
	"strings"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// typeAt returns the type that PyTorch recorded for a result. Type promotion, dtype arguments and
// autocast all come down to it.
func (c *call) typeAt(output int) tensor.DType {
	if output >= len(c.outputs) {
		frontend.Failf("the node lacks a result")
	}
	recorded := c.graph.Tensors[c.outputs[output].name()].DType
	if part, isComplex := partTypes[recorded]; isComplex && c.inParts {
		recorded = part
	} else if isComplex {
		refuseComplex()
	}
	dtype, err := recorded.dtype()
	if err != nil {
		frontend.Failf("%v", err)
	}
	if dtype.IsInteger() && output == 0 && !c.has("dtype") && !slices.Contains(givingPositions, operatorName(c.node.Target)) {
		return c.integersOrFloats(recorded, dtype)
	}
	return dtype
}

// givingPositions lists the operators whose first result is integers even for floats.
var givingPositions = strings.Fields("aten.argmax aten.argmin aten.argsort aten.argwhere aten.bucketize aten.count_nonzero " +
	"aten.multinomial aten.nonzero aten.nonzero_numpy aten.nonzero_static aten.searchsorted")

// integersOrFloats returns the type of a result that is recorded as integers. PyTorch records those for a
// bincount with weights, and so for what follows from it, though they are floats.
func (c *call) integersOrFloats(recorded scalarType, integers tensor.DType) tensor.DType {
	for _, input := range c.node.Inputs {
		for _, a := range flatten([]argument{input.Arg}) {
			if v, isTensor := c.values[a.name()].(*variable); isTensor && v.value.DType().IsFloat() && c.graph.Tensors[a.name()].DType == recorded {
				return v.value.DType()
			}
		}
	}
	return integers
}
