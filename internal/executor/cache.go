package executor

import (
	"sync"
	"sync/atomic"
)

// A cache is an engine's backend.Cache. It remembers which entries were used, so that a saved
// engine holds only its own.
type cache struct {
	mutex    sync.Mutex
	loaded   map[string][]byte
	used     map[string][]byte
	produced atomic.Int64
}

func newCache(loaded map[string][]byte) *cache {
	return &cache{loaded: loaded, used: map[string][]byte{}}
}

func (c *cache) Get(key string, produce func() ([]byte, error)) ([]byte, error) {
	c.mutex.Lock()
	value, found := c.used[key]
	if !found {
		value, found = c.loaded[key]
	}
	c.mutex.Unlock()
	if !found {
		var err error
		if value, err = produce(); err != nil {
			return nil, err
		}
		c.produced.Add(1)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if _, taken := c.used[key]; !taken {
		c.used[key] = value
	}
	return c.used[key], nil
}
