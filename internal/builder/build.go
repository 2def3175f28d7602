// Package builder turns a traced program and a target into an engine, for all entry points: it settles
// the target, opens the device, lowers, and keeps what saving, refitting and calibrating need.
// Package executor runs the result, and package engine is the public face of both.
package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cpu"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/rows"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// Options holds what a build may use besides the program and the target.
type Options struct {
	// Saved is the engine file that the program comes from, if there is one.
	Saved *store.Contents
	// SavedTarget says that the target is that file's, and not the caller's. A GPU that only a file
	// asks for may be missing: the CPU is then taken.
	SavedTarget bool
	// Observe sees the graph after each pass.
	Observe func(pass string, g *ir.Graph)
	// WeightsStay says that the caller goes on holding the program's weights, so that the engine
	// would gain nothing by moving its own to disk.
	WeightsStay bool

	sameTarget bool // as that of Saved, which comes from a running engine
}

func (o Options) settle(t target.Target) (Settled, error) {
	if o.SavedTarget {
		return settle(t, fromFile)
	}
	return Settle(t)
}

// A build is what compiling makes. Nothing in it leads back to the Engine, so that the collector
// can find an engine that was dropped without Close, and release it.
type build struct {
	Settled // with the device that was taken
	report  Report

	traced      *program.Program // as it is saved, or nil if that is on disk
	saved       *savedFile       // nil while the original weights are in memory
	calibration quantize.Table
	cache       *cache

	device  backend.Device
	runtime *executor.Runtime
}

var builds atomic.Int64

// Builds returns the number of engines that this process has compiled.
func Builds() int { return int(builds.Load()) }

// Build compiles a program, once for all of its range.
func Build(ctx context.Context, p *program.Program, t target.Target, options Options) (*Engine, error) {
	settled, err := options.settle(t)
	if err != nil {
		return nil, err
	}
	e, err := newEngine(ctx, p, settled, options)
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
func (b *build) returnMemory() {
	if b.saved != nil {
		start := time.Now()
		debug.FreeOSMemory()
		b.report.BuildTime += time.Since(start)
	}
}

func newEngine(ctx context.Context, p *program.Program, settled Settled, options Options) (*Engine, error) {
	start := time.Now()
	e := &Engine{build: &build{Settled: settled, traced: p, report: Report{Originals: constantBytes(p)}}}
	options.WeightsStay = options.WeightsStay || e.report.Originals < largeWeights
	if err := e.compile(ctx, options); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	if err := e.cache.persist(); err != nil {
		e.notef("the disk cache was not written, so the next build will compile again: %v", err)
	}
	e.cache.seal()
	if !options.WeightsStay {
		e.moveOriginalsToDisk()
	}
	runtime.AddCleanup(e, func(b *build) { _ = b.close() }, e.build) // nobody is left to tell of a failure
	e.report.BuildTime = time.Since(start)
	builds.Add(1)
	return e, nil
}

// DTypeOf returns the 16-bit type of a precision, or 0 if it stores float32.
func DTypeOf(p target.Precision) tensor.DType {
	return map[target.Precision]tensor.DType{target.FP16: tensor.Float16, target.BF16: tensor.BFloat16, target.INT8: tensor.Float16, target.FP8: tensor.Float16}[p]
}

// storedFor returns a program with the types in which a target holds its inputs, outputs and state.
func storedFor(p *program.Program, t target.Target) *program.Program {
	if t.Device == target.CUDA && t.Pin == "" {
		p = p.WithNarrowCaches(DTypeOf(t.Precision))
	}
	return p.WithIO(DTypeOf(t.IO))
}

func (e *Engine) compile(ctx context.Context, options Options) (err error) {
	defer executor.Contain(&err)
	host, err := cpu.New(e.Target) // it holds nothing that needs closing
	if err != nil {
		return err
	}
	if err := e.openDevice(host); err != nil {
		return err
	}
	if err := e.findCalibration(ctx, options); err != nil {
		return err
	}
	e.cache = newCache(e.request(), cmp.Or(options.Saved, &store.Contents{}).Cache, e.disk)
	e.program = storedFor(e.traced, e.Target)
	t := e.Target
	if e.rehearsal != nil {
		t.Precision = target.FP16
	}
	var lowered *plan.Plan
	if lowered, e.report.Detours, err = Lower(ctx, e.program, t, e.calibration, options.Observe); err != nil {
		return err
	}
	run := executor.Options{Device: e.device, Host: host, Cache: e.cache, Tune: t.Tune}
	if e.report.RowsMayMix = rows.WhyTheyMayMix(e.program.Graph); len(e.program.State) > 0 {
		e.report.RowsMayMix = "the model has state"
	}
	e.recalled, e.recalls = e.program.Recalled()
	if t.Device == target.CPU && e.report.RowsMayMix == "" {
		run.SliceFor = cmp.Or(t.Threads, runtime.GOMAXPROCS(0))
	}
	if !options.WeightsStay {
		borrow(lowered)
		e.program = outlineOf(e.program)
	}
	if e.runtime, err = executor.New(ctx, e.program, lowered, run); !options.WeightsStay {
		letGo(lowered)
	}
	return err
}

func (b *build) notef(format string, args ...any) {
	b.report.Notes = append(b.report.Notes, fmt.Sprintf(format, args...))
}

// request returns all that a build depends on.
func (b *build) request() *store.Contents {
	return &store.Contents{Program: b.traced, Target: b.Target.String(), Device: b.device.Name(), Compiler: Version(), Calibration: b.calibration}
}

func (b *build) close() (err error) {
	if b.runtime != nil {
		err = b.runtime.Close()
	}
	if b.device != nil {
		err = errors.Join(err, b.device.Close())
	}
	if b.saved != nil {
		err = errors.Join(err, b.saved.Close())
	}
	b.runtime, b.device, b.saved = nil, nil, nil
	return err
}
