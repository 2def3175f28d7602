package onnx

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var lossOperators = table{
	"NegativeLogLikelihoodLoss": inFloat32(negativeLogLikelihood),
	"SoftmaxCrossEntropyLoss":   many(softmaxCrossEntropy),
}

func negativeLogLikelihood(n *node, logProbabilities value) value {
	targets, counted := n.in(1).Cast(tensor.Int64), scalar(true)
	if n.has("ignore_index") {
		counted = targets.NotEqual(n.int("ignore_index", 0))
		targets = frontend.Where(counted, targets, 0)
	}
	targets = compose.FromStart(targets)
	weights := frontend.Full(logProbabilities.DType(), 1, targets.Shape())
	if n.given(2) {
		weights = n.in(2).Take(0, targets).Cast(weights.DType())
	}
	losses := frontend.Where(counted, logProbabilities.TakeAlong(1, targets.Unsqueeze(1)).Squeeze(1).Neg().Mul(weights), 0)
	total := losses.Sum(losses.Axes()...)
	return choice(n, "reduction", "mean", map[string]value{
		"none": losses, "sum": total, "mean": total.Div(frontend.Where(counted, weights, 0).Sum(losses.Axes()...)),
	})
}

func softmaxCrossEntropy(n *node) []value {
	dtype, logProbabilities := n.in(0).DType(), compose.Widen(n.in(0)).LogSoftmax(1)
	return []value{negativeLogLikelihood(n, logProbabilities).Cast(dtype), logProbabilities.Cast(dtype)}
}
