package cuda

import (
	"errors"
	"slices"

	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
)

// maxRecordings bounds the graphs that one stream keeps for loops.
const maxRecordings = 64

// A recording is captured when its key comes a second time, like the graph of a binding.
type recording struct {
	owner any
	key   []int64
	graph
}

func (s *stream) Replay(owner any, key []int64, work func() error) (err error) {
	s.recording = true
	defer func() { s.recording = false }()
	at := slices.IndexFunc(s.recordings, func(r recording) bool { return r.owner == owner && slices.Equal(r.key, key) })
	if at < 0 {
		if len(s.recordings) == maxRecordings {
			err, s.recordings = s.recordings[0].close(), s.recordings[1:]
		}
		s.recordings = append(s.recordings, recording{owner: owner, key: slices.Clone(key)})
		return errors.Join(err, work())
	}
	return s.launchGraph(&s.recordings[at].graph, work)
}

// A graph is work that is captured when it is first launched. The host program spoils a capture
// if it synchronises its context meanwhile, and one that does so often is left in peace.
type graph struct {
	captured driver.Graph
	attempts int
}

const maxCaptureAttempts = 3

func (g graph) close() error { return g.captured.Close() }

// launchGraph has the effect of work, which puts launches and copies in the active stream.
func (s *stream) launchGraph(g *graph, work func() error) error {
	if caller := s.active; g.captured == 0 && g.attempts < maxCaptureAttempts {
		g.attempts++
		s.active = s.own
		g.captured, _ = s.capture(work) // a failure that is not the capture's comes again below
		s.active = caller
	}
	if g.captured == 0 {
		return work()
	}
	return g.captured.Launch(s.active)
}
