package serve_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/serve"
)

var soakRequests = flag.Int("requests", 5000, "how many requests the soak test sends")

type soak struct {
	client                      *http.Client
	base                        string
	badBodies                   []string
	right, refused, interrupted atomic.Int64
}

func (s *soak) send(ctx context.Context, random *rand.Rand) error {
	q := question{rows: 1 + random.IntN(3), binary: random.IntN(2) == 0}
	for range q.rows * (1 + random.IntN(2)) {
		q.ids = append(q.ids, random.Int64N(vocabulary))
	}
	kind := random.IntN(10)
	if kind == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(random.IntN(1500))*time.Microsecond)
		defer cancel()
	}
	request := q.request(ctx, s.base)
	if kind == 1 {
		request, _ = http.NewRequestWithContext(ctx, http.MethodPost, s.base+inferPath, strings.NewReader(s.badBodies[random.IntN(len(s.badBodies))]))
	}
	response, err := s.client.Do(request)
	var body []byte
	if err == nil {
		body, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
	}
	switch {
	case err != nil && kind == 0:
		s.interrupted.Add(1)
		return nil
	case err != nil:
		return err
	case kind == 1 && response.StatusCode != http.StatusBadRequest:
		return fmt.Errorf("a malformed body gave %s", response.Status)
	case kind == 1:
		s.refused.Add(1)
		return nil
	}
	s.right.Add(1)
	response.Body = io.NopCloser(strings.NewReader(string(body)))
	return q.check(response)
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}

func TestASoakGivesNoWrongAnswerAndKeepsNoMemory(t *testing.T) {
	const clients, rounds = 32, 5
	r := newRig(t, serve.Config{MaxDelay: 200 * time.Microsecond}, lookup(t, cpu))
	base, stop := r.listen()
	defer stop()
	s := &soak{base: base, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}, badBodies: slices.Sorted(maps.Values(malformed))}
	var kibibytes []int
	for round := range uint64(rounds) {
		var group errgroup.Group
		for client := range uint64(clients) {
			group.Go(func() (err error) {
				random := rand.New(rand.NewPCG(round, client))
				for i := 0; i < *soakRequests/clients/rounds && err == nil; i++ {
					err = s.send(t.Context(), random)
				}
				return err
			})
		}
		kit.OK(t, group.Wait())
		s.client.CloseIdleConnections()
		kibibytes = append(kibibytes, liveHeap()>>10)
	}
	t.Logf("%d right, %d refused and %d cancelled, in %d engine calls; KiB in use after each fifth: %v",
		s.right.Load(), s.refused.Load(), s.interrupted.Load(), r.engine.Stats().Runs, kibibytes)
	if growth := kibibytes[rounds-1] - kibibytes[0]; growth > 2048 {
		t.Errorf("memory grew by %d KiB", growth)
	}
}
