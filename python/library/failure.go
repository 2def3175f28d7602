package main

import (
	"errors"

	"github.com/trident-compiler/trident/diag"
)

// A failure is an error in the form from which Python raises it.
type failure struct {
	Kind, Message string
	Operators     []string // that Trident lacks
	Node          string   // that it cannot trace
}

// An optionError is a setting that the target refuses.
type optionError struct{ error }

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func explain(err error) *failure {
	f := &failure{Message: err.Error()}
	if e, found := errors.AsType[*diag.UnsupportedError](err); found {
		f.Kind, f.Operators = "unsupported", e.Operators
	} else if e, found := errors.AsType[*diag.ModelError](err); found {
		f.Kind, f.Node = "unsupported", e.Node
	}
	switch {
	case is[optionError](err):
		f.Kind = "option"
	case is[*diag.ShapeError](err):
		f.Kind = "shape"
	case is[*diag.IndexError](err):
		f.Kind = "index"
	case is[*diag.FileError](err):
		f.Kind = "file"
	case is[*diag.MemoryError](err):
		f.Kind = "memory"
	}
	return f
}
