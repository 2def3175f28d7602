package ir

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// Masking says which keys the queries of an Attention see. A key that is hidden does not reach
// the result, even if it or its value is NaN.
type Masking struct {
	// Causal lets query i see only the keys up to i + Sizes[0].
	Causal bool `json:"causal,omitempty"`
	// Window, if not 0, keeps only the last so many of those. With Sizes[0] it can make any band.
	Window int `json:"window,omitempty"`
	// Filler, if not 0, is the negative score that the mask operand gives a key in place of -Inf.
	// A query whose mask is all false then takes the mean of the values, as in its source.
	Filler float64 `json:"filler,omitempty"`
	// ZeroIfBlind makes a query that sees no key give zeros rather than NaN.
	ZeroIfBlind bool `json:"zeroIfBlind,omitempty"`
	// Cap, if not 0, makes each scaled score s into Cap * tanh(s / Cap), before the bias and the mask. Only a pass sets it.
	Cap float64 `json:"-"`
}

// MaskedScore returns the score of a key for which the mask operand is false.
func (m Masking) MaskedScore() float64 {
	if m.Filler == 0 {
		return math.Inf(-1)
	}
	return m.Filler
}

// InBand reports whether a key is within what Causal and Window let a query see.
func (m Masking) InBand(query, key, offset int) bool {
	behind := query + offset - key
	return !m.Causal || behind >= 0 && (m.Window == 0 || behind < m.Window)
}

// Attending is the parts of an Attention.
type Attending struct {
	// Q is [batch, heads, queries, depth]. K and V may have fewer heads, each serving a run of Q's.
	Q, K, V *Node
	// Bias is added to the scaled scores, and Mask, of bools, then selects among them.
	// Each is nil or [batch, heads, queries, keys].
	Bias, Mask *Node
	Scale      float64
	Masking
	Offset sym.Expr // of a causal band

	// Starts, if not nil, makes it ragged: Q, K, V and the result have a batch of 1, in which sequences of up to
	// Longest tokens lie end to end, and each attends to itself alone. Starts is a result of a Survey, and holds
	// where each begins and where the last ends, unless all are of that length: it is then not read.
	// Bias and Mask are [sequences, heads, Longest, Longest].
	Starts  *Node
	Longest sym.Expr
}

// Node returns the Attention.
func (a Attending) Node(result tensor.DType) *Node {
	attr := Attr{Scalar: a.Scale, Masking: a.Masking}
	if a.Causal {
		attr.Sizes = []sym.Expr{a.Offset}
	}
	if a.Starts != nil {
		attr.Sizes = append(attr.Sizes, a.Longest)
	}
	args := slices.DeleteFunc([]*Node{a.Q, a.K, a.V, a.Bias, a.Mask, a.Starts}, func(n *Node) bool { return n == nil })
	return New(Attention, Type{result, WithSize(a.Q.Shape, 3, a.V.Shape[3])}, attr, args...)
}

// Attending returns the parts of n, which is an Attention.
func (n *Node) Attending() Attending {
	a := Attending{Q: n.Args[0], K: n.Args[1], V: n.Args[2], Scale: n.Scalar, Masking: n.Masking}
	if n.Causal {
		a.Offset = n.Sizes[0]
	}
	for _, arg := range n.Args[3:] {
		switch arg.DType {
		case tensor.Bool:
			a.Mask = arg
		case tensor.Int64:
			a.Starts, a.Longest = arg, n.Sizes[len(n.Sizes)-1]
		default:
			a.Bias = arg
		}
	}
	return a
}

func inferAttention(n *Node) (Type, bool) {
	a := n.Attending()
	q, k, v, rebuilt := a.Q, a.K, a.V, a.Node(n.DType)
	heads, known := q.Shape[1].Const()
	shared, alsoKnown := k.Shape[1].Const()
	fits := slices.Equal(rebuilt.Args, n.Args) && q.Rank() == 4 && q.DType == k.DType && q.DType == v.DType &&
		(!known || !alsoKnown || heads == shared || heads%shared == 0) && compatible(k.Shape[:3], v.Shape[:3]) &&
		compatible([]sym.Expr{q.Shape[0], k.Shape[1], k.Shape[2], q.Shape[3]}, k.Shape) &&
		a.Window >= 0 && a.Filler <= 0 && a.Cap >= 0 && (a.Causal || a.Window == 0)
	scores := WithSize(q.Shape, 3, k.Shape[2])
	if a.Starts != nil {
		scores = []sym.Expr{a.Starts.Count().Sub(sym.One), q.Shape[1], a.Longest, a.Longest}
		fits = fits && a.Starts.Op == Result && a.Starts.Args[0].Op == Survey && q.Shape[0] == sym.One && q.Shape[2] == k.Shape[2]
	}
	for _, arg := range []*Node{a.Bias, a.Mask} {
		fits = fits && (arg == nil || compatible(arg.Shape, scores))
	}
	return rebuilt.Type, fits
}
