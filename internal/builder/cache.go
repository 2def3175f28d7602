package builder

import (
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/trident-compiler/trident/internal/format/diskcache"
	"github.com/trident-compiler/trident/internal/format/store"
)

// A cache is an engine's backend.Cache. It looks in what the engine was loaded with, and then on
// disk. It remembers which entries were used, so that a saved engine holds only its own.
type cache struct {
	loaded map[string][]byte
	disk   diskcache.Cache // with no Folder if there is none
	// key reads every weight, so it is worked out only when something has to be looked up.
	key    func() (diskcache.Key, error)
	stored func() map[string][]byte

	mutex    sync.Mutex
	used     map[string][]byte
	produced atomic.Int64
}

// newCache returns the cache for a request, which is the contents of an engine that has no kernels yet.
func newCache(request *store.Contents, loaded map[string][]byte, disk diskcache.Cache) *cache {
	c := &cache{disk: disk, loaded: loaded, used: map[string][]byte{}}
	c.key = sync.OnceValues(func() (diskcache.Key, error) { return store.Fingerprint(request) })
	c.stored = sync.OnceValue(func() map[string][]byte {
		if c.disk.Folder == "" {
			return nil
		}
		key, err := c.key()
		if err != nil {
			return nil
		}
		return c.disk.Read(key)
	})
	return c
}

func (c *cache) Get(key string, produce func() ([]byte, error)) ([]byte, error) {
	c.mutex.Lock()
	value, found := c.used[key]
	c.mutex.Unlock()
	if !found {
		value, found = c.loaded[key]
		value = slices.Clone(value) // it shares memory with the weights in its file
	}
	if !found {
		value, found = c.stored()[key]
	}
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

func (c *cache) values() map[string][]byte {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return maps.Clone(c.used)
}

// persist writes to disk what the build used, if it had to make any of that.
func (c *cache) persist() error {
	if c.disk.Folder == "" || c.produced.Load() == 0 {
		return nil
	}
	key, err := c.key()
	if err != nil {
		return err
	}
	return c.disk.Write(key, c.values())
}

// seal lets go of all that only a build needs, the request's weights among it.
func (c *cache) seal() {
	c.loaded, c.key, c.disk.Folder = nil, nil, ""
	c.stored = func() map[string][]byte { return nil }
}

// Version returns the version of this module that the Go tool recorded. Where it recorded
// none, stale kernels are still never used, since each value's own key covers the kernel's source.
var Version = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == "github.com/trident-compiler/trident" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
})
