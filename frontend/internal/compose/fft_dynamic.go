package compose

import "github.com/trident-compiler/trident/frontend"

// A length that varies takes the first of some fixed ways that has room for it. The choice depends only on a
// call's own length, so that a range changes no bit, and only decides which of the ways are compiled.
const (
	leastPadded = 1 << 8
	mostPadded  = 1 << 28
	paddingStep = 4 // a smaller one would waste less, and compile more
)

// ifAtMost takes one of two ways, by a length.
func ifAtMost(length frontend.Dim, most int, then, otherwise func() value) value {
	return frontend.If(length.Value().LessEqual(most), func() []value { return []value{then()} }, func() []value { return []value{otherwise()} })[0]
}

// ofAnyLength is [DFT] for a length that varies.
func ofAnyLength(x value, t Transform) value {
	return ifAtMost(t.Length, shortEnough, func() value { return byMatrix(x, t) }, func() value {
		axis, points := Position(t.Axis, x.Rank()), t.Length
		z := x.Cast(workingType(x)).MoveAxis(axis, -2).Pad(-1, 0, frontend.DimOf(2).Sub(x.Size(-1)), 0)
		z = z.Pad(-2, 0, points.Sub(z.Size(-2)), 0)
		switch {
		case t.Inverse && t.OneSided: // a bin stands for its mirror image too, unless it is its own
			twice := count(points).Mul(2).Unsqueeze(1)
			z = frontend.Where(twice.Greater(points), 0, frontend.Where(twice.Rem(points).Equal(0), z, z.Mul(2)))
			z = padToFit(conjugate(z), points, leastPadded).Narrow(-1, 0, 1).Div(points)
		case t.Inverse:
			z = conjugate(padToFit(conjugate(z), points, leastPadded)).Div(points)
		case t.OneSided:
			z = padToFit(z, points, leastPadded).Pad(-2, 0, points.Div(2).Add(1).Sub(points), 0)
		default:
			z = padToFit(z, points, leastPadded)
		}
		return z.MoveAxis(-2, axis).Cast(x.DType())
	})
}

// padToFit transforms with the least padded length, from the given one on, that will do.
func padToFit(z value, points frontend.Dim, padded int) value {
	if padded == mostPadded {
		return byChirp(z, points, padded).RequireAtLeast(padded/2, points, "a Fourier transform of at most 2^27 points")
	}
	fitting := func() value { return unlessPowerOfTwo(z, points, padded/2, padded) }
	return ifAtMost(points, padded/2, fitting, func() value { return padToFit(z, points, paddingStep*padded) })
}

// unlessPowerOfTwo is byChirp, but for the powers of two that a padded length serves, from the given one down.
func unlessPowerOfTwo(z value, points frontend.Dim, power, padded int) value {
	if power == padded/2/paddingStep {
		return byChirp(z, points, padded)
	} else if !fitsOp(z.DType(), power) {
		return unlessPowerOfTwo(z, points, power/2, padded)
	}
	unpadded := func() []value {
		return []value{byOp(z.Pad(-2, 0, frontend.DimOf(power).Sub(points), 0), power).Pad(-2, 0, points.Sub(power), 0)}
	}
	return frontend.If(points.Value().Equal(power), unpadded, func() []value { return []value{unlessPowerOfTwo(z, points, power/2, padded)} })[0]
}
