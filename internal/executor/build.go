// Package executor is the builder that all entry points share, and the engine that it makes.
// Package engine is its public face.
package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cpu"
	"github.com/trident-compiler/trident/internal/environment"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/quantize"
	"github.com/trident-compiler/trident/internal/rows"
	"github.com/trident-compiler/trident/internal/store"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/lower"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// An Engine is a program compiled for a device. What it computes never changes.
type Engine struct {
	*resources
	traced    *program.Program // as it is saved, or nil if that is on disk
	program   *program.Program // with the target's input and output types
	target    target.Target    // with the device that was taken
	settings  []environment.Setting
	root      *routine
	cache     *cache
	buildTime time.Duration
	notes     []string
	fallbacks []lower.Fallback
	originals int64 // bytes of the traced program's constants
	rowsMix   string
	slicing   slicing

	calibration quantize.Table
	rehearsal   *rehearsal // nil unless the engine calibrates itself, which is the one way that it changes

	life    sync.RWMutex // calls hold it for reading, and Close for writing
	refusal error        // what any use gets, once the engine is closed

	runs, bindings atomic.Int64
}

// resources is what has to be released. Nothing in it leads back to the Engine, so that the
// collector can find an engine that was dropped without Close, and release them.
type resources struct {
	devices []backend.Device // the target's, and then the CPU if some steps run on the host
	saved   *savedFile       // nil while the original weights are in memory
	pool    sync.Mutex
	idle    []*caller
}

// absent stands in for an engine that was never built. It has no inputs, and refuses all work.
var absent = &Engine{resources: &resources{}, program: &program.Program{Graph: &ir.Graph{}}, cache: &cache{},
	refusal: errors.New("the Engine is nil, or did not come from Compile or Load")}

// OrAbsent returns e, or for a nil or zero Engine one whose methods return errors.
func (e *Engine) OrAbsent() *Engine {
	if e == nil || e.resources == nil {
		return absent
	}
	return e
}

// A routine is a plan with its compiled segments.
type routine struct {
	*plan.Plan
	device   int // in Engine.devices
	segments []*segment
	blocks   []int // by buffer ID: the block that holds it, or -1 for a constant
	arenas   int   // the block of the first segment's arena; the others follow it
}

type segment struct {
	*plan.Segment
	executable backend.Executable
	bodies     []*routine
	arena      *arena
	symbols    []int // those that its layout depends on
}

// Options holds what a build may use besides the program and the target.
type Options struct {
	// Saved is the engine file that the program comes from, if there is one.
	Saved *store.Contents
	// Source says where the target comes from, if not from the caller. A GPU that only an engine
	// file asks for may be missing: the CPU is then taken.
	Source string
	// Observe sees the graph after each pass.
	Observe func(pass string, g *ir.Graph)
	// WeightsStay says that the caller goes on holding the program's weights, so that the engine
	// would gain nothing by moving its own to disk.
	WeightsStay bool

	sameTarget bool // as that of Saved, which comes from a running engine
}

var builds atomic.Int64

// Builds returns the number of engines that this process has compiled.
func Builds() int { return int(builds.Load()) }

// contain, when deferred, turns a bug's panic into an error.
func contain(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("internal error, please report it: %v\n%s", r, debug.Stack())
	}
}

// Build compiles a program, once for all of its range.
func Build(ctx context.Context, p *program.Program, t target.Target, options Options) (*Engine, error) {
	t, settings, err := environment.Override(t, cmp.Or(options.Source, environment.FromTarget))
	if err != nil {
		return nil, err
	}
	e, err := newEngine(ctx, p, t, settings, options)
	if err != nil {
		return nil, err
	}
	if options.Saved != nil {
		e.noteChanges(options.Saved)
	}
	e.returnMemory()
	return e, nil
}

// returnMemory gives the system the memory of weights that went to disk, unless the user holds them.
// Calls allocate nothing, so the collector would take minutes to come round by itself.
func (e *Engine) returnMemory() {
	if e.saved != nil {
		start := time.Now()
		debug.FreeOSMemory()
		e.buildTime += time.Since(start)
	}
}

func newEngine(ctx context.Context, p *program.Program, t target.Target, settings []environment.Setting, options Options) (*Engine, error) {
	start := time.Now()
	e := &Engine{resources: &resources{}, traced: p, program: p, target: t, settings: settings, originals: constantBytes(p)}
	options.WeightsStay = options.WeightsStay || e.originals < largeWeights
	if err := e.build(ctx, options); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	if err := e.cache.persist(); err != nil {
		e.notef("the disk cache was not written, so the next build will compile again: %v", err)
	}
	e.cache.seal()
	if !options.WeightsStay {
		e.moveOriginalsToDisk()
	}
	runtime.AddCleanup(e, func(r *resources) { _ = r.close() }, e.resources) // nobody is left to tell of a failure
	e.buildTime = time.Since(start)
	builds.Add(1)
	return e, nil
}

// DTypeOf returns the 16-bit type of a precision, or 0 if it stores float32.
func DTypeOf(p target.Precision) tensor.DType {
	return map[target.Precision]tensor.DType{target.FP16: tensor.Float16, target.BF16: tensor.BFloat16, target.INT8: tensor.Float16}[p]
}

func (e *Engine) build(ctx context.Context, options Options) (err error) {
	defer contain(&err)
	if err := e.openDevice(); err != nil {
		return err
	}
	if err := e.findCalibration(options); err != nil {
		return err
	}
	if e.cache, err = newCache(e.request(), cmp.Or(options.Saved, &store.Contents{}).Cache); err != nil {
		return err
	}
	e.program = e.traced.WithIO(DTypeOf(e.target.IO))
	t := e.target
	if e.rehearsal != nil {
		t.Precision = target.FP16
	}
	p, fallbacks, err := Lower(ctx, e.program, t, e.calibration, options.Observe)
	if e.fallbacks = fallbacks; err != nil {
		return err
	}
	if !options.WeightsStay {
		borrow(p)
	}
	var byDevice [2][]*segment
	e.root = newRoutine(p, 0, &byDevice)
	if len(byDevice[1]) > 0 {
		host, err := cpu.New(e.target)
		if err != nil {
			return err
		}
		e.devices = append(e.devices, host)
	}
	for i, device := range e.devices {
		if err := compile(ctx, device, byDevice[i], e.cache); err != nil {
			return err
		}
	}
	e.root.each(planArenas)
	e.rowsMix = rows.WhyTheyMayMix(e.program.Graph)
	e.slicing = e.planSlices()
	if e.target.Tune {
		if err := e.tune(ctx); err != nil {
			return err
		}
	}
	return e.bindUsualShapes()
}

func newRoutine(p *plan.Plan, device int, byDevice *[2][]*segment) *routine {
	r := &routine{Plan: p, device: device}
	for _, planned := range p.Segments {
		s := &segment{Segment: planned}
		r.segments, byDevice[device] = append(r.segments, s), append(byDevice[device], s)
		if planned.Then == nil {
			continue
		}
		for _, body := range planned.Then.Bodies {
			bodyDevice := device
			if planned.Then.Node.Op == ir.Call {
				bodyDevice = 1
			}
			s.bodies = append(s.bodies, newRoutine(body, bodyDevice, byDevice))
		}
	}
	return r
}

// each visits r and the routines within it.
func (r *routine) each(visit func(*routine)) {
	visit(r)
	for _, s := range r.segments {
		for _, body := range s.bodies {
			body.each(visit)
		}
	}
}

func compile(ctx context.Context, device backend.Device, segments []*segment, cache backend.Cache) error {
	runs := make([][]*plan.Step, len(segments))
	for i, s := range segments {
		runs[i] = s.Steps
	}
	executables, err := device.Compile(ctx, runs, cache)
	for i, executable := range executables {
		segments[i].executable = executable
	}
	return err
}

// bindUsualShapes does the work of a first call at each profile's opt shapes, short of running it.
func (e *Engine) bindUsualShapes() error {
	c, err := e.acquire(0)
	if err != nil {
		return err
	}
	defer e.release(c)
	for _, profile := range e.program.Profiles {
		copy(c.sizes, e.slicing.largest(e.program.SizesAt(profile.Opt)))
		fails := func(check ir.Check) bool { return !check.HoldsAt(c.sizes) }
		// An opt that defaults to an enormous max is no shape that will ever run.
		if !slices.ContainsFunc(e.root.segments[0].Checks, fails) && e.workingBytes(c.sizes) < maxArena>>10 {
			if _, err := c.root.bind(0); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close waits for the calls in progress, and releases the engine's memory.
func (e *Engine) Close() error {
	err := e.rehearsal.close()
	e.life.Lock()
	defer e.life.Unlock()
	if e.refusal != nil {
		return nil
	}
	e.refusal, e.root = ErrClosed, nil
	return errors.Join(err, e.close())
}

func (r *resources) close() (err error) {
	r.pool.Lock()
	defer r.pool.Unlock()
	for _, c := range r.idle {
		err = errors.Join(err, c.close())
	}
	for _, device := range r.devices {
		err = errors.Join(err, device.Close())
	}
	if r.saved != nil {
		err = errors.Join(err, r.saved.Close())
	}
	r.idle, r.devices, r.saved = nil, nil, nil
	return err
}

// Refusal returns the error that any use of the engine gets, or nil while it is open.
func (e *Engine) Refusal() error {
	e.life.RLock()
	defer e.life.RUnlock()
	return e.refusal
}

func symbolIDs(exprs []sym.Expr) []int {
	var ids []int
	for _, s := range sym.Symbols(exprs...) {
		ids = append(ids, s.ID)
	}
	return ids
}
