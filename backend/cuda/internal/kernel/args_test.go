package kernel

import (
	"math/bits"
	"math/rand/v2"
	"testing"
)

func TestReciprocalsGiveExactQuotients(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100000 {
		d := max(random.Uint64()>>(1+random.IntN(63)), 1)
		if random.IntN(2) == 0 {
			d = max(1<<random.IntN(63)+random.Uint64N(3)-1, 1)
		}
		words := appendDivisor(nil, d)
		narrow, shift := words[2]&(1<<32-1), words[2]>>32
		// The largest number below a multiple is where a reciprocal that is too large first shows.
		for _, n := range []uint64{0, d - 1, d, (1<<63-1)/d*d - 1, (1<<63 - 1) / d * d, 1<<63 - 1, (1<<31-1)/d*d - 1, (1<<31 - 1) / d * d, 1<<31 - 1} {
			if high, _ := bits.Mul64(2*n, words[1]); n < 1<<63 && high>>shift != n/d {
				t.Fatalf("in 64 bits %d / %d gives %d", n, d, high>>shift)
			}
			if got := n * narrow >> (31 + shift); max(n, d) < 1<<31 && got != n/d {
				t.Fatalf("in 32 bits %d / %d gives %d", n, d, got)
			}
		}
	}
}
