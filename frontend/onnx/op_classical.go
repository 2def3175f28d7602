package onnx

import (
	"cmp"
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// These are what converters make of scikit-learn's models and of boosted trees.
var classicalOperators = table{
	"ai.onnx.ml.ArrayFeatureExtractor":  one(extractFeatures),
	"ai.onnx.ml.Binarizer":              one(binarize),
	"ai.onnx.ml.FeatureVectorizer":      one(vectorizeFeatures),
	"ai.onnx.ml.Imputer":                one(impute),
	"ai.onnx.ml.LabelEncoder":           one(encodeLabels).noting("lists of numbers"),
	"ai.onnx.ml.LinearClassifier":       many(linearClassifier).noting("integer labels"),
	"ai.onnx.ml.LinearRegressor":        one(linearRegressor),
	"ai.onnx.ml.Normalizer":             one(normalizeRows),
	"ai.onnx.ml.OneHotEncoder":          one(encodeOneHot).noting("integer categories"),
	"ai.onnx.ml.Scaler":                 one(scaleFeatures),
	"ai.onnx.ml.TreeEnsembleClassifier": many(treeClassifier).noting("integer labels"),
	"ai.onnx.ml.TreeEnsembleRegressor":  one(treeRegressor),
	"ai.onnx.ml.ZipMap":                 one(zipMap).noting("gives the plain tensor, with a column for each label"),
}

// numbers returns a list of floats, which may come as a tensor under a longer name.
func (n *node) numbers(name string) []float64 {
	if t := n.attribute(name + "_as_tensor").Tensor; t != nil && t.Data != nil {
		return asDoubles(t.Data)
	}
	floats := n.attribute(name).Floats
	wide := make([]float64, len(floats))
	for i, x := range floats {
		wide[i] = float64(x)
	}
	return wide
}

// perFeature returns a list of floats as a float32 vector, which has one element if the list is empty.
func (n *node) perFeature(name string, fallback float32) value {
	if floats := n.attribute(name).Floats; len(floats) > 0 {
		return vector(floats)
	}
	return vector([]float32{fallback})
}

// samples returns the input as [samples, features].
func (n *node) samples() value {
	x := n.in(0)
	if x.DType() != tensor.Float64 {
		x = x.Cast(tensor.Float32)
	}
	if x.Rank() == 1 {
		return x.Unsqueeze(0)
	}
	return x
}

func zipMap(n *node) value {
	n.attribute("classlabels_int64s")
	n.attribute("classlabels_strings")
	return n.in(0)
}

func extractFeatures(n *node) value {
	picked := n.in(0).Take(-1, compose.FromStart(n.in(1)).Flatten(0, -1))
	if picked.Rank() == 1 {
		return picked.Unsqueeze(0)
	}
	return picked
}

func binarize(n *node) value {
	return asFloat(n.in(0)).Greater(n.float("threshold", 0)).Cast(n.in(0).DType())
}

func vectorizeFeatures(n *node) value {
	parts, widths := n.from(0), n.ints("inputdimensions")
	needLength(widths, len(parts), "inputdimensions")
	for i, x := range parts {
		if x.Rank() < 2 {
			x = x.Reshape(1, x.Len())
		}
		x = x.Flatten(1, -1).Cast(tensor.Float32)
		parts[i] = x.Pad(1, 0, frontend.DimOf(widths[i]).Sub(x.Size(1)), 0)
	}
	return frontend.Cat(1, parts...)
}

func impute(n *node) value {
	x, missing, missingInteger := n.in(0), n.float("replaced_value_float", 0), n.int("replaced_value_int64", 0)
	floats, integers := n.attribute("imputed_value_floats").Floats, n.attribute("imputed_value_int64s").Ints
	switch {
	case !x.DType().IsFloat():
		return frontend.Where(x.Equal(missingInteger), vector(integers).Cast(x.DType()), x)
	case math.IsNaN(missing):
		return frontend.Where(x.IsNaN(), vector(floats).Cast(x.DType()), x)
	}
	return frontend.Where(x.Equal(missing), vector(floats).Cast(x.DType()), x)
}

func scaleFeatures(n *node) value {
	x := n.samples().Reshape(n.in(0).Shape())
	return x.Sub(n.perFeature("offset", 0).Cast(x.DType())).Mul(n.perFeature("scale", 1).Cast(x.DType())).Cast(tensor.Float32)
}

func normalizeRows(n *node) value {
	x := n.in(0).Cast(tensor.Float32)
	norm := choice(n, "norm", "MAX", map[string]func(value, ...int) value{"MAX": value.MaxOf, "L1": sumOfMagnitudes, "L2": euclideanNorm})(x, -1).Unsqueeze(-1)
	return frontend.Where(norm.Equal(0), x, x.Div(norm))
}

func encodeOneHot(n *node) value {
	n.refuse(n.has("cats_strings"), "a category that is a string")
	hot := n.in(0).Cast(tensor.Int64).Unsqueeze(-1).Equal(vector(n.attribute("cats_int64s").Ints))
	if n.int("zeros", 1) == 0 {
		hot = hot.RequireEqual(hot.MaxOf(-1).Flatten(0, -1).MinOf(0).Measure(0, 1), 1, "every value to be one of its categories")
	}
	return hot.Cast(tensor.Float32)
}

func encodeLabels(n *node) value {
	list := func(name string) value {
		if n.has(name + "_floats") {
			return vector(n.attribute(name + "_floats").Floats)
		}
		n.refuse(!n.has(name+"_int64s"), "anything but a list of numbers for its "+name)
		return vector(n.attribute(name + "_int64s").Ints)
	}
	keys, values := list("keys"), list("values")
	n.attribute("default_string")
	fallback := map[bool]frontend.Operand{true: n.float("default_float", 0), false: n.int("default_int64", -1)}[values.DType().IsFloat()]
	x := n.in(0).Unsqueeze(-1)
	found := frontend.Where(x.Equal(keys).Or(x.IsNaN().And(keys.IsNaN())), compose.Positions(keys, 0), keys.Len()).MinOf(-1)
	return values.Pad(0, 0, 1, fallback).Take(0, found)
}

// transformed turns a model's scores into what post_transform asks for.
func (n *node) transformed(scores value) value {
	return choice(n, "post_transform", "NONE", map[string]func(value) value{
		"NONE": func(x value) value { return x }, "LOGISTIC": value.Sigmoid, "SOFTMAX": func(x value) value { return x.Softmax(-1) },
		"SOFTMAX_ZERO": func(x value) value { // a score of 0 takes no part
			zero := x.Abs().LessEqual(1e-7)
			return frontend.Where(zero, 0, frontend.Where(zero, math.Inf(-1), x).Softmax(-1))
		},
	})(scores).Cast(tensor.Float32)
}

// labels returns a classifier's labels, from the attribute for integers.
func (n *node) labels(name string) value {
	if len(n.attribute("classlabels_strings").Strings) > 0 {
		trace.FailWithFix("its labels are strings, which are not supported", "fit the model on integer labels, such as a LabelEncoder gives")
	}
	return vector(n.attribute(name).Ints)
}

func (n *node) linearScores(count int) value {
	x := n.samples().Cast(tensor.Float32)
	return x.MatMul(vector(n.attribute("coefficients").Floats).Reshape(count, -1).Transpose(0, 1)).Add(n.perFeature("intercepts", 0))
}

func linearRegressor(n *node) value { return n.transformed(n.linearScores(n.int("targets", 1))) }

func linearClassifier(n *node) []value {
	n.attribute("multi_class") // it says how the model was fitted, and post_transform what follows from that
	labels := n.labels("classlabels_ints")
	scores := n.linearScores(cmp.Or(len(n.attribute("intercepts").Floats), fixed(labels.Len(), "the number of labels")))
	if scores.Size(1) != dimOne || labels.Len() != frontend.DimOf(2) {
		return []value{labels.Take(0, scores.ArgMax(1)), n.transformed(scores)}
	}
	n.refuse(n.string("post_transform", "NONE") != "NONE", "a post_transform of one score for two classes")
	return []value{labels.Take(0, scores.Squeeze(1).Greater(0).Cast(tensor.Int64)), frontend.Cat(1, scores.Neg().Add(1), scores)}
}
