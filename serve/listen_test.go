package serve

import (
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFullDoorClosesOnlyAConnectionThatHasStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &door{limit: 2, open: map[*connection]bool{}}
		arrive := func() (*connection, bool) {
			end, _ := net.Pipe()
			c := &connection{Conn: end, door: d}
			c.moved()
			return c, d.admit(c)
		}
		computing, _ := arrive()
		computing.kept.Add(1)
		stalled, _ := arrive()
		if _, admitted := arrive(); admitted {
			t.Fatal("a third connection was let in at once")
		}
		time.Sleep(stallTime + time.Millisecond)
		if _, admitted := arrive(); !admitted || !d.open[computing] || d.open[stalled] {
			t.Errorf("admitted: %v; still open: the busy one %v, the stalled one %v", admitted, d.open[computing], d.open[stalled])
		}
	})
}
