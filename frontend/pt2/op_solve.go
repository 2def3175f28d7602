package pt2

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var solvingOperators = map[string]operator{
	"inverse linalg_inv linalg_inv_ex":              func(c *call) any { return c.solved(compose.IdentityLike(c.working(0))) },
	"linalg_solve linalg_solve_ex _linalg_solve_ex": solve,
	"linalg_solve_triangular":                       solveTriangular,
	"cholesky linalg_cholesky linalg_cholesky_ex":   cholesky,
	"cholesky_solve":                                func(c *call) any { return c.solvedByFactor(c.working(1), c.working(0)) },
	"cholesky_inverse":                              func(c *call) any { return c.solvedByFactor(c.working(0), compose.IdentityLike(c.working(0))) },
	"det linalg_det _linalg_det":                    func(c *call) any { return compose.Determinant(c.working(0)) },
	"slogdet linalg_slogdet _linalg_slogdet":        func(c *call) any { return signedLogDeterminant(c.working(0)) },
	"logdet":                                        logDeterminant,
	"_linalg_check_errors":                          checkSolved,
}

// solved returns x with self·x = b. A matrix that has no inverse fails the call, except in the
// forms that end in _ex, which say so in their last result.
func (c *call) solved(b frontend.Value) []frontend.Value {
	x, _, singular := compose.Solve(c.working(0).Expand(b.Shape()[:b.Rank()-2], -1, -1), b)
	if len(c.outputs) == 1 || c.flag("check_errors", false) {
		c.requireNone(singular, "matrices that have an inverse")
	}
	if len(c.outputs) > 2 && (c.node.needed[1] || c.node.needed[2]) {
		frontend.Failf("its LU factors are not supported")
	}
	return []frontend.Value{x, singular, singular, singular}
}

func (c *call) requireNone(failed frontend.Value, needed string) {
	c.require(c.origin(), fromBool(failed.Cast(tensor.Bool).MaxOf(failed.Axes()...).Not()), needed)
}

func checkSolved(c *call) any {
	c.ignore("is_matrix")
	c.requireNone(c.self(), "matrices on which "+c.text("api_name", "it")+" succeeds")
	return nil
}

func solve(c *call) any {
	if !c.flag("left", true) {
		frontend.Failf("left=False is not supported")
	}
	a, b := c.working(0), c.working(1)
	vectors := b.Rank() == 1 || slices.Equal(b.Shape(), a.Shape()[:a.Rank()-1])
	if vectors {
		b = b.Unsqueeze(-1)
	}
	results := c.solved(frontend.Broadcast(b, a.Narrow(-1, 0, 1))[0])
	if vectors {
		results[0] = results[0].Squeeze(-1)
	}
	return results
}

// solution is [compose.Solve] for batches that broadcast.
func solution(a, b frontend.Value) frontend.Value {
	b = frontend.Broadcast(b, a.Narrow(-1, 0, 1))[0]
	x, _, _ := compose.Solve(a.Expand(b.Shape()[:b.Rank()-2], -1, -1), b)
	return x
}

func solveTriangular(c *call) any {
	a, b := compose.Triangle(c.working(0), 0, c.flag("upper", false)), c.working(1)
	if c.flag("unitriangular", false) {
		a = frontend.Where(compose.IdentityLike(a).Cast(tensor.Bool), 1, a)
	}
	if c.flag("left", true) {
		return solution(a, b)
	}
	return solution(a.Transpose(-1, -2), b.Transpose(-1, -2)).Transpose(-1, -2)
}

// asLower transposes a matrix if the operand upper is set.
func (c *call) asLower(x frontend.Value) frontend.Value {
	if c.flag("upper", false) {
		return x.Transpose(-1, -2)
	}
	return x
}

func cholesky(c *call) any {
	factor, failed := compose.Cholesky(c.asLower(c.working(0)))
	if len(c.outputs) == 1 || c.flag("check_errors", false) {
		c.requireNone(failed, "matrices that are positive definite")
	}
	return []frontend.Value{c.asLower(factor), failed}
}

func (c *call) solvedByFactor(factor, b frontend.Value) frontend.Value {
	lower := compose.Triangle(c.asLower(factor), 0, false)
	return solution(lower.Transpose(-1, -2), solution(lower, b))
}

func signedLogDeterminant(a frontend.Value) []frontend.Value {
	pivots := compose.Pivots(a)
	return []frontend.Value{pivots.Sign().Prod(-1), pivots.Abs().Log().Sum(-1)}
}

func logDeterminant(c *call) any {
	parts := signedLogDeterminant(c.working(0))
	return parts[0].Log().Add(parts[1])
}
