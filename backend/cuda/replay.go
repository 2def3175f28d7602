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
	graph driver.Graph
}

func (s *stream) Replay(owner any, key []int64, work func() error) (err error) {
	s.recording = true
	defer func() { s.recording = false }()
	at := slices.IndexFunc(s.recordings, func(r recording) bool { return r.owner == owner && slices.Equal(r.key, key) })
	if at < 0 {
		if len(s.recordings) == maxRecordings {
			err, s.recordings = s.recordings[0].graph.Close(), s.recordings[1:]
		}
		s.recordings = append(s.recordings, recording{owner: owner, key: slices.Clone(key)})
		return errors.Join(err, work())
	}
	r, caller := &s.recordings[at], s.active
	if r.graph == 0 {
		s.active = s.own
		r.graph, err = s.capture(work)
		if s.active = caller; err != nil {
			return err
		}
	}
	return r.graph.Launch(caller)
}
