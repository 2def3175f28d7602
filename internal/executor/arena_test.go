package executor

import (
	"math/rand/v2"
	"testing"

	"github.com/trident-compiler/trident/internal/sym"
)

func TestTenantsThatAreAliveTogetherNeverOverlap(t *testing.T) {
	source := rand.New(rand.NewPCG(1, 2))
	for _, longest := range []int{1, 10, 6 * maxPacked} {
		a := &arena{}
		for i := range 1500 {
			a.tenants = append(a.tenants, tenant{bytes: sym.Int(300 * source.IntN(9)), first: i / 2, last: i/2 + source.IntN(longest)})
		}
		a.findRivals()
		offsets, total := a.place(nil)
		peak := int64(0)
		for i, x := range a.tenants {
			live := x.size(nil)
			for j, y := range a.tenants[:i] {
				if y.last < x.first {
					continue
				}
				if live += y.size(nil); max(offsets[i], offsets[j]) < min(offsets[i]+x.size(nil), offsets[j]+y.size(nil)) {
					t.Fatalf("tenants %d and %d overlap", i, j)
				}
			}
			if peak = max(peak, live); offsets[i] < 0 || offsets[i]+x.size(nil) > total {
				t.Fatalf("tenant %d is outside the arena", i)
			}
		}
		if a.peak(nil) != peak || total > peak*3/2 || (a.stalls > 0) != (longest > maxPacked) {
			t.Errorf("with lives up to %d: %d bytes and %d stalls for a peak of %d, reported as %d", longest, total, a.stalls, peak, a.peak(nil))
		}
	}
}
