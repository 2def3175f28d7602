package pt2

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

// Models give losses at inference too: as scores of sequences and of anomalies, and beside a codec's results.
var lossOperators = map[string]operator{
	"mse_loss":       ofGap(func(_ *call, gap frontend.Value) frontend.Value { return square(gap) }),
	"l1_loss":        ofGap(func(_ *call, gap frontend.Value) frontend.Value { return gap }),
	"smooth_l1_loss": ofGap(func(c *call, gap frontend.Value) frontend.Value { return smoothed(gap, c.floatOr("beta", 1)) }),
	"huber_loss": ofGap(func(c *call, gap frontend.Value) frontend.Value {
		return smoothed(gap, c.floatOr("delta", 1)).Mul(c.floatOr("delta", 1))
	}),
	"binary_cross_entropy":             binaryCrossEntropy,
	"binary_cross_entropy_with_logits": logisticLoss,
	"kl_div":                           divergence,
	"nll_loss nll_loss2d nll_loss_nd":  func(c *call) any { return c.classLoss(c.working(0)) },
	"cross_entropy_loss":               func(c *call) any { return c.classLoss(c.working(0).LogSoftmax(classAxis(c.self()))) },
}

// total reduces losses as the operand reduction says. A mean divides by count.
func (c *call) total(losses frontend.Value, count frontend.Operand) frontend.Value {
	const none, mean = 0, 1
	switch c.integerOr("reduction", mean) {
	case none:
		return losses
	case mean:
		return losses.Sum(losses.Axes()...).Div(count)
	}
	return losses.Sum(losses.Axes()...)
}

// weightedTotal is total for a loss of each element.
func (c *call) weightedTotal(losses frontend.Value) frontend.Value {
	if c.has("weight") {
		losses = losses.Mul(c.number("weight", 1))
	}
	return c.total(losses, losses.Len())
}

func ofGap(loss func(c *call, gap frontend.Value) frontend.Value) operator {
	return func(c *call) any { return c.weightedTotal(loss(c, c.working(0).Sub(c.working(1)).Abs())) }
}

func smoothed(gap frontend.Value, width float64) frontend.Value {
	return frontend.Where(gap.Less(width), square(gap).Div(2*width), gap.Sub(width/2))
}

func binaryCrossEntropy(c *call) any {
	const leastLogarithm = -100
	p, target := c.working(0), c.working(1)
	return c.weightedTotal(target.Sub(1).Mul(p.Neg().Log1p().Max(leastLogarithm)).Sub(target.Mul(p.Log().Max(leastLogarithm))))
}

func logisticLoss(c *call) any {
	x, target := c.working(0), c.working(1)
	surprise := x.Neg().Relu().Add(x.Abs().Neg().Exp().Log1p()) // at a positive
	return c.weightedTotal(x.Sub(x.Mul(target)).Add(c.number("pos_weight", 1).Sub(1).Mul(target).Add(1).Mul(surprise)))
}

func divergence(c *call) any {
	x, target := c.working(0), c.working(1)
	if c.flag("log_target", false) {
		return c.weightedTotal(target.Exp().Mul(target.Sub(x)))
	}
	return c.weightedTotal(timesLogarithm(target, target, frontend.Value.Log).Sub(target.Mul(x)))
}

func classAxis(x frontend.Value) int { return min(x.Rank()-1, 1) }

// classLoss takes targets that are classes, or a probability for each class.
func (c *call) classLoss(logProbabilities frontend.Value) frontend.Value {
	axis, targets := classAxis(logProbabilities), c.tensor("target")
	classes, smoothing, ignored := logProbabilities.Size(axis), c.floatOr("label_smoothing", 0), c.sizeOr("ignore_index", -100)
	weights := c.number("weight", 1).Expand(classes)
	each := logProbabilities.Neg().Mul(compose.Along(weights, axis, logProbabilities))
	smooth := func(losses frontend.Value) frontend.Value {
		if smoothing == 0 {
			return losses
		}
		return losses.Mul(1 - smoothing).Add(each.Mean(axis).Mul(smoothing))
	}
	if targets.DType().IsFloat() {
		losses := smooth(each.Mul(c.working(1)).Sum(axis))
		return c.total(losses, losses.Len())
	}
	targets = targets.Cast(tensor.Int64)
	counted := targets.NotEqual(ignored)
	targets = compose.FromStart(frontend.Where(counted, targets, 0))
	weights = frontend.Where(counted, weights.Take(0, targets), 0)
	losses := logProbabilities.TakeAlong(axis, targets.Unsqueeze(axis)).Squeeze(axis).Neg().Mul(weights)
	return c.total(frontend.Where(counted, smooth(losses), 0), weights.Sum(weights.Axes()...))
}
