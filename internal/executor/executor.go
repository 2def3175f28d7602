// Package executor runs a plan: it owns all that a call needs, which is arenas, bindings and control
// flow. It knows devices only through package backend, and nothing of how the plan was made.
package executor

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
)

// A Runtime is a plan that has been compiled for its devices. It is safe for concurrent use, up to Close.
type Runtime struct {
	arrangement
	devices  []backend.Device
	bindings atomic.Int64

	pool     sync.Mutex
	idle     []*caller   // the most recently used last
	trimmer  *time.Timer // nil unless a trim is due
	unused   int         // how many at the start of idle no call has needed since then
	trimming sync.Mutex  // held while callers are closed, and taken before pool
}

// An arrangement is a plan whose temporaries have been given their arenas.
type arrangement struct {
	program *program.Program
	root    *routine
	slicing slicing
}

// Options says how a plan is compiled and run.
type Options struct {
	// Device runs the plan, and Host the bodies of its Calls. They must outlive the Runtime.
	Device, Host backend.Device
	Cache        backend.Cache
	// SliceFor, if not 0, is the number of threads whose caches a large batch is cut to fit.
	// The program's rows must be independent.
	SliceFor int
	Tune     bool
}

// New compiles the plan of a program, whose constants it does not read.
func New(ctx context.Context, p *program.Program, lowered *plan.Plan, options Options) (*Runtime, error) {
	var byDevice [2][]*segment
	r := &Runtime{arrangement: arrangement{program: p, root: newRoutine(lowered, 0, &byDevice)}, devices: []backend.Device{options.Device}}
	if len(byDevice[1]) > 0 {
		r.devices = append(r.devices, options.Host)
	}
	for i, device := range r.devices {
		if err := compile(ctx, device, byDevice[i], options.Cache); err != nil {
			return nil, err
		}
	}
	r.root.each(planArenas)
	r.slicing = r.planSlices(options.SliceFor)
	if options.Tune {
		if err := r.tune(ctx, options.Cache); err != nil {
			return nil, err
		}
	}
	if err := r.bindUsualShapes(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// bindUsualShapes does the work of a first call at each profile's opt shapes, short of running it.
func (r *Runtime) bindUsualShapes() error {
	c, err := r.acquire(0)
	if err != nil {
		return err
	}
	defer r.release(c)
	for _, profile := range r.program.Profiles {
		copy(c.sizes, r.presumed(r.slicing.largest(r.program.SizesAt(profile.Opt))))
		fails := func(check ir.Check) bool { return !check.HoldsAt(c.sizes) }
		// An opt that defaults to an enormous max is no shape that will ever run.
		if !slices.ContainsFunc(r.root.segments[0].Checks, fails) && r.workingBytes(c.sizes) < maxArena>>10 {
			if _, err := c.root.bind(len(r.root.surveys())); err != nil {
				return err
			}
		}
	}
	return nil
}

// Bindings returns the number of times that a segment has been bound to sizes.
func (r *Runtime) Bindings() int { return int(r.bindings.Load()) }

// Close releases the streams and arenas. No call may be in progress.
func (r *Runtime) Close() (err error) {
	r.trimming.Lock()
	defer r.trimming.Unlock()
	r.pool.Lock()
	defer r.pool.Unlock()
	for _, c := range r.idle {
		err = errors.Join(err, c.close())
	}
	if r.idle, r.unused = nil, 0; r.trimmer != nil {
		r.trimmer.Stop()
	}
	return err
}

// Contain, when deferred, turns a bug's panic into an error.
func Contain(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("internal error, please report it: %v\n%s", r, debug.Stack())
	}
}
