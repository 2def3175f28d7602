package trace

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
)

const (
	modulePrefix   = "github.com/trident-compiler/trident/"
	frontendPrefix = modulePrefix + "frontend"
)

// failure unwinds a trace from the first mistake to the entry point.
type failure struct {
	error
	scoped bool
	misfit bool // the sizes do not suit an op
	final  bool // Attempt does not stop it
}

// Fail stops the trace with an error.
func Fail(err error) { panic(&failure{error: err}) }

// FailForGood is Fail for an error that names its node, and that refuses the model wherever that is.
func FailForGood(err error) { panic(&failure{error: err, scoped: true, final: true}) }

// Failf stops the trace with a ModelError that names the op and the author's line.
func Failf(format string, args ...any) { FailWithFix(fmt.Sprintf(format, args...), "") }

// FailWithFix is Failf with advice.
func FailWithFix(problem, fix string) {
	origin, op := caller()
	Fail(&diag.ModelError{Node: origin, Op: op, Problem: problem, Fix: fix})
}

// Catch, when deferred, turns whatever stopped a trace into an error, a panic in a model included.
func Catch(err *error) {
	if r := recover(); r != nil {
		*err = asFailure(r).error
	}
}

// Intercept runs build, and returns the error of type E that stopped it, if one did.
func Intercept[E error](build func()) (stop E, stopped bool) {
	return intercept[E](build, func(*failure) bool { return true })
}

// Attempt runs build, and returns what stopped it if other inputs might not have: sizes that do not
// fit, or a fault in an imported node. A Go author's other mistakes go on unwinding.
func Attempt(build func()) *diag.ModelError {
	stop, _ := intercept[*diag.ModelError](build, func(f *failure) bool { return !f.final && (f.misfit || f.scoped) })
	return stop
}

func intercept[E error](build func(), accept func(*failure) bool) (stop E, stopped bool) {
	defer func() {
		if r := recover(); r != nil {
			f := asFailure(r)
			if stop, stopped = errors.AsType[E](f.error); !stopped || !accept(f) {
				panic(f)
			}
		}
	}()
	build()
	return stop, false
}

// Resume goes on unwinding with an error that Attempt returned.
func Resume(err *diag.ModelError) { panic(&failure{error: err, scoped: err.Op == "", misfit: true}) }

func asFailure(recovered any) *failure {
	if f, ok := recovered.(*failure); ok {
		return f
	}
	origin, op := caller()
	return &failure{error: &diag.ModelError{Node: origin, Op: op, Problem: fmt.Sprint(recovered)}}
}

// caller returns the innermost line on the stack that is the author's, and the op that it called.
func caller() (origin, op string) {
	var counters [24]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(3, counters[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		name := frame.Function
		ours := strings.HasPrefix(name, frontendPrefix) || strings.HasPrefix(name, modulePrefix+"internal/trace.")
		switch {
		case strings.HasPrefix(name, "runtime."):
		case strings.HasPrefix(name, modulePrefix+"internal/builder/capture."): // an importer, outside any node
			return "the model", ""
		case !ours || strings.HasSuffix(frame.File, "_test.go"):
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line), op
		case strings.HasPrefix(name, frontendPrefix+"."):
			if last := name[strings.LastIndexByte(name, '.')+1:]; last[0] >= 'A' && last[0] <= 'Z' {
				op = last
			}
		}
	}
	return "", op
}

// Scope gives a name to the nodes that build makes, and to its mistakes. An inner name wins.
func Scope(name string, build func() []*ir.Node) {
	defer func() {
		if r := recover(); r != nil {
			f := asFailure(r)
			if e, ok := errors.AsType[*diag.ModelError](f.error); ok && !f.scoped {
				e.Node, e.Op, f.scoped = name, "", true
			}
			panic(f)
		}
	}()
	start := ir.NextSerial()
	reach(build(), func(n *ir.Node) bool { return n.Serial > start }, func(n *ir.Node) {
		if info := notesOf(n); !info.scoped {
			n.Origin, info.scoped = name, true
		}
	})
}
