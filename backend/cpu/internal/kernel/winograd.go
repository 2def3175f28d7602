package kernel

// Winograd's F(4x4, 3x3) gets 4x4 outputs from 6x6 inputs with 36 products where the plain sum has
// 144. Inputs and weights are taken as polynomials and evaluated at six points, the values are
// multiplied, and the outputs are interpolated. With these points, rather than the usual small
// integers, the transforms magnify rounding errors several times less. Infinity is the sixth.
const (
	near = 0.625
	far  = 1.5
)

var points = [5]float64{0, near, -near, far, -far}

// TransformFilter returns the 6x6 weights that stand for a 3x3 filter, in row-major order.
func TransformFilter(filter *[3][3]float64) (out [36]float32) {
	var columns [3][6]float64
	for x := range columns {
		columns[x] = evaluateFilter(filter[0][x], filter[1][x], filter[2][x])
	}
	for y := range 6 {
		for x, weight := range evaluateFilter(columns[0][y], columns[1][y], columns[2][y]) {
			out[6*y+x] = float32(weight)
		}
	}
	return out
}

// lagrange holds, for each point, one over the product of its distances from the others.
var lagrange = func() (scales [5]float64) {
	for i, p := range points {
		product := 1.0
		for _, q := range points {
			if q != p {
				product *= p - q
			}
		}
		scales[i] = 1 / product
	}
	return scales
}()

func evaluateFilter(g0, g1, g2 float64) (values [6]float64) {
	for i, p := range points {
		values[i] = (g0 + p*(g1+p*g2)) * lagrange[i]
	}
	values[5] = g2
	return values
}

// Select chooses which of the six rows is computed.
func (f *FilterRow) Select(row int) {
	f.Top, f.Middle, f.Bottom = float32(evaluateFilter(1, 0, 0)[row]), float32(evaluateFilter(0, 1, 0)[row]), float32(evaluateFilter(0, 0, 1)[row])
}

func widen(f *FilterRow) {
	var dst [6][]float32
	var src [9][]float32
	for i := range src {
		dst[i%6], src[i] = floats(f.Dst.At(i%6, 0).P, f.Len), floats(f.Src.At(i, 0).P, f.Len)
	}
	atZero, atNear, atFar := float32(lagrange[0]), float32(lagrange[1]), float32(lagrange[3])
	for c := range f.Len {
		g0 := f.Top*src[0][c] + f.Middle*src[3][c] + f.Bottom*src[6][c]
		g1 := f.Top*src[1][c] + f.Middle*src[4][c] + f.Bottom*src[7][c]
		g2 := f.Top*src[2][c] + f.Middle*src[5][c] + f.Bottom*src[8][c]
		nearEven, farEven := g0+near*near*g2, g0+far*far*g2
		dst[0][c], dst[5][c] = atZero*g0, g2
		dst[1][c], dst[2][c] = atNear*(nearEven+near*g1), atNear*(nearEven-near*g1)
		dst[3][c], dst[4][c] = atFar*(farEven+far*g1), atFar*(farEven-far*g1)
	}
}

func spread(p *Patch)  { transform(p, 6) }
func collect(p *Patch) { transform(p, 4) }

// transform maps 6 pixels to size pixels down each column, and then along each row.
func transform(p *Patch, size int) {
	const chunk = 32
	var between [6][6][chunk]float32
	for first := 0; first < p.Channels; first += chunk {
		channels := min(chunk, p.Channels-first)
		var dst, src [6][]float32
		apply := func() {
			if size == 6 {
				spreadLine(&dst, &src)
			} else {
				collectLine(&dst, &src)
			}
		}
		for x := range 6 {
			for y := range 6 {
				dst[y], src[y] = between[y][x][:channels], floats(p.Src.At(y, x).P, p.Channels)[first:][:channels]
			}
			apply()
		}
		for y := range size {
			for x := range 6 {
				dst[x], src[x] = floats(p.Dst.At(y, min(x, size-1)).P, p.Channels)[first:], between[y][x][:channels]
			}
			apply()
		}
	}
}

func spreadLine(out, in *[6][]float32) {
	const n2, f2 = near * near, far * far
	for c, d0 := range in[0] {
		d1, d2, d3, d4, d5 := in[1][c], in[2][c], in[3][c], in[4][c], in[5][c]
		nearEven, nearOdd := d4-f2*d2, near*(d3-f2*d1)
		farEven, farOdd := d4-n2*d2, far*(d3-n2*d1)
		out[0][c], out[5][c] = d4-(n2+f2)*d2+n2*f2*d0, d5-(n2+f2)*d3+n2*f2*d1
		out[1][c], out[2][c] = nearEven+nearOdd, nearEven-nearOdd
		out[3][c], out[4][c] = farEven+farOdd, farEven-farOdd
	}
}

func collectLine(out, in *[6][]float32) {
	for c, m0 := range in[0] {
		m1, m2, m3, m4, m5 := in[1][c], in[2][c], in[3][c], in[4][c], in[5][c]
		nearSum, nearGap, farSum, farGap := m1+m2, m1-m2, m3+m4, m3-m4
		out[0][c] = nearSum + farSum + m0
		out[1][c] = near*nearGap + far*farGap
		out[2][c] = near*near*nearSum + far*far*farSum
		out[3][c] = near*near*near*nearGap + far*far*far*farGap + m5
	}
}
