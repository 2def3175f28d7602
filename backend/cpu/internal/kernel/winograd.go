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

func spread(p *Patch) {
	transform(p, 6, func(d [6]float32) [6]float32 {
		const n2, f2 = near * near, far * far
		nearEven, nearOdd := d[4]-f2*d[2], near*(d[3]-f2*d[1])
		farEven, farOdd := d[4]-n2*d[2], far*(d[3]-n2*d[1])
		return [6]float32{
			d[4] - (n2+f2)*d[2] + n2*f2*d[0],
			nearEven + nearOdd, nearEven - nearOdd, farEven + farOdd, farEven - farOdd,
			d[5] - (n2+f2)*d[3] + n2*f2*d[1],
		}
	})
}

func collect(p *Patch) {
	transform(p, 4, func(m [6]float32) [6]float32 {
		nearSum, nearGap, farSum, farGap := m[1]+m[2], m[1]-m[2], m[3]+m[4], m[3]-m[4]
		return [6]float32{
			nearSum + farSum + m[0],
			near*nearGap + far*farGap,
			near*near*nearSum + far*far*farSum,
			near*near*near*nearGap + far*far*far*farGap + m[5],
		}
	})
}

// transform applies a map from 6 values to size values down each column, and then along each row.
func transform(p *Patch, size int, apply func([6]float32) [6]float32) {
	for c := range p.Channels {
		var rows [6][6]float32
		for x := range 6 {
			var column [6]float32
			for y := range column {
				column[y] = floats(p.Src.At(y, x).P, p.Channels)[c]
			}
			for y, value := range apply(column) {
				rows[y][x] = value
			}
		}
		for y, row := range rows[:size] {
			row = apply(row)
			for x, value := range row[:size] {
				floats(p.Dst.At(y, x).P, p.Channels)[c] = value
			}
		}
	}
}
