package onnx

import (
	"fmt"
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// A forest holds the nodes of all trees in flat lists. Every sample goes down every tree at once,
// one level a step, and a leaf leads to itself.
type forest struct {
	positions map[[2]int]int // by tree and node
	roots     []int64
	depth     int
	next      []int64 // for each node, where each of the four outcomes of its comparison leads
}

// The outcomes of comparing a feature with a threshold.
const (
	below = iota
	level
	above
	missing
	outcomes
)

// treeTests holds the outcomes for which each kind of node takes its true branch.
var treeTests = map[string][]int{
	"BRANCH_LEQ": {below, level}, "BRANCH_LT": {below}, "BRANCH_GTE": {level, above}, "BRANCH_GT": {above},
	"BRANCH_EQ": {level}, "BRANCH_NEQ": {below, above, missing},
}

func (f *forest) position(tree, id int) int {
	at, found := f.positions[[2]int{tree, id}]
	if !found {
		frontend.Failf("tree %d has no node %d", tree, id)
	}
	return at
}

func (n *node) forest() *forest {
	n.numbers("nodes_hitrates")
	trees, modes := n.ints("nodes_treeids"), n.attribute("nodes_modes").Strings
	needLength(modes, len(trees), "nodes_modes")
	column := func(name string) []int { return n.perAxis(name, len(trees), 0) }
	ids, yes, no, missingIsTrue := column("nodes_nodeids"), column("nodes_truenodeids"), column("nodes_falsenodeids"), column("nodes_missing_value_tracks_true")
	f := &forest{positions: map[[2]int]int{}}
	for i, tree := range trees {
		if f.positions[[2]int{tree, ids[i]}] = i; i == 0 || tree != trees[i-1] {
			f.roots = append(f.roots, int64(i))
		}
	}
	for i, mode := range modes {
		test, branches := treeTests[mode]
		n.refuse(!branches && mode != "LEAF", fmt.Sprintf("the mode %q", mode))
		for outcome := range outcomes {
			switch {
			case !branches:
				f.next = append(f.next, int64(i))
			case slices.Contains(test, outcome) || outcome == missing && missingIsTrue[i] != 0:
				f.next = append(f.next, int64(f.position(trees[i], yes[i])))
			default:
				f.next = append(f.next, int64(f.position(trees[i], no[i])))
			}
		}
	}
	for reached := f.roots; ; f.depth++ {
		var children []int64
		for _, i := range reached {
			if modes[i] != "LEAF" {
				children = append(children, f.next[outcomes*i:][:outcomes]...)
			}
		}
		if slices.Sort(children); len(children) == 0 {
			return f
		}
		if reached = slices.Compact(children); f.depth > min(len(modes), maxTreeDepth) {
			frontend.Failf("a tree has a cycle, or is deeper than the limit of %d", maxTreeDepth)
		}
	}
}

const maxTreeDepth = 1 << 10

// leaves returns the leaf that each sample reaches in each tree.
func (n *node) leaves(f *forest) value {
	x, values := n.samples(), n.numbers("nodes_values")
	needLength(values, len(f.next)/outcomes, "nodes_values")
	ids := n.perAxis("nodes_featureids", len(values), 0)
	features := make([]int64, len(ids))
	for i, id := range ids {
		features[i] = int64(max(id, 0)) // a leaf's means nothing
	}
	thresholds, next := vector(values).Cast(x.DType()), vector(f.next)
	final, _ := frontend.Loop(f.depth, value{}, []value{vector(f.roots).Expand(x.Size(0), -1)}, func(_ value, state []value) frontend.Step {
		at := state[0]
		feature, threshold := x.TakeAlong(1, vector(features).Take(0, at)), thresholds.Take(0, at)
		outcome := feature.GreaterEqual(threshold).Cast(tensor.Int64).Add(feature.Greater(threshold).Cast(tensor.Int64))
		return frontend.Step{State: []value{next.Take(0, at.Mul(outcomes).Add(frontend.Where(feature.IsNaN(), missing, outcome)))}}
	})
	return final[0]
}

// votes returns [samples, trees, count]: what the leaves add to each target or class, or else none.
func (n *node) votes(prefix string, count int, none float64) value {
	f, weights := n.forest(), n.numbers(prefix+"_weights")
	column := func(name string) []int { return n.perAxis(prefix+name, len(weights), 0) }
	trees, ids, targets := column("_treeids"), column("_nodeids"), column("_ids")
	rows, columns := make([]int64, len(weights)), make([]int64, len(weights))
	for i := range rows {
		if rows[i], columns[i] = int64(f.position(trees[i], ids[i])), int64(targets[i]); count == 1 {
			columns[i] = 0
		}
	}
	merge, dtype := frontend.MergeAdd, n.samples().DType()
	if none != 0 {
		merge = frontend.MergeReplace
	}
	table := frontend.Full(dtype, none, len(f.next)/outcomes, count).PutAt(merge, vector(weights).Cast(dtype), vector(rows), vector(columns))
	return table.Take(0, n.leaves(f))
}

func (n *node) plusBase(scores value) value {
	if base := n.numbers("base_values"); len(base) > 0 {
		return scores.Add(vector(base).Cast(scores.DType()))
	}
	return scores
}

func treeRegressor(n *node) value {
	type aggregate struct {
		reduce func(value, ...int) value
		none   float64
	}
	a := choice(n, "aggregate_function", "SUM", map[string]aggregate{
		"SUM": {value.Sum, 0}, "AVERAGE": {value.Mean, 0}, "MIN": {value.MinOf, math.Inf(1)}, "MAX": {value.MaxOf, math.Inf(-1)},
	})
	scores := a.reduce(n.votes("target", n.positive("n_targets"), a.none), 1)
	return n.transformed(n.plusBase(frontend.Where(scores.Equal(a.none), 0, scores)))
}

func treeClassifier(n *node) []value {
	labels, classes := n.labels("classlabels_int64s"), n.ints("class_ids")
	count := fixed(labels.Len(), "the number of labels")
	if count != 2 || len(slices.Compact(classes)) != 1 {
		scores := n.plusBase(n.votes("class", count, 0).Sum(1))
		return []value{labels.Take(0, scores.ArgMax(1)), n.transformed(scores)}
	}
	// Two classes may share one score: the second's probability if no weight is negative, and else its margin.
	score := n.votes("class", 1, 0).Sum(1)
	if base := n.numbers("base_values"); len(base) > 0 {
		score = score.Add(base[len(base)-1])
	}
	other := score.Neg()
	if slices.Min(n.numbers("class_weights")) >= 0 && n.string("post_transform", "NONE") == "NONE" {
		other = other.Add(1)
	}
	return []value{labels.Take(0, score.Greater(other).Squeeze(1).Cast(tensor.Int64)), n.transformed(frontend.Cat(1, other, score))}
}
