// Package diag holds the errors that Trident returns about models, shapes and files. Each says
// what is wrong, where, and what to do. Find them with errors.As.
package diag

import (
	"fmt"
	"strconv"
	"strings"
)

// A ShapeKind says which rule a [ShapeError] reports.
type ShapeKind string

// The kinds of [ShapeError].
const (
	BadRequest  ShapeKind = "bad request"  // the ranges are malformed, missing, or name no input
	StaticAxis  ShapeKind = "static axis"  // a range was given for an axis that the model fixes
	Pinned      ShapeKind = "pinned"       // the model works at only one size of a dynamic axis
	RangeCut    ShapeKind = "range cut"    // the model does not work at an end of the range
	OutOfRange  ShapeKind = "out of range" // a call's size is outside what was compiled
	Unsatisfied ShapeKind = "unsatisfied"  // a call's sizes break a relation that the model needs
	WrongInput  ShapeKind = "wrong input"  // a call has the wrong count, type or rank of tensors
)

// A ShapeError reports shapes or ranges that do not suit a model.
type ShapeError struct {
	Kind    ShapeKind
	Input   string // the input at fault, if there is one
	Axis    int    // its axis, or -1
	Node    string // the node or source line that makes the demand, if there is one
	Problem string
	Fix     string
	// Min and Max are the sizes of the axis that would work, for Pinned, RangeCut and OutOfRange.
	Min, Max int
	// Limits holds, for Pinned and RangeCut, the sizes that work for every axis that has to change.
	Limits []Limit
}

// A Limit is the sizes, both ends included, at which a model works along one axis of an input.
type Limit struct {
	Input    string
	Axis     int
	Min, Max int
}

func (e *ShapeError) Error() string { return withFix(e.Problem, e.Fix) }

// A ModelError reports a mistake in a model, found while tracing it.
type ModelError struct {
	Node    string // the imported node's name, or the author's file and line
	Op      string
	Problem string
	Fix     string
}

func (e *ModelError) Error() string {
	var parts []string
	for _, part := range []string{e.Node, e.Op, e.Problem} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return withFix(strings.Join(parts, ": "), e.Fix)
}

// An UnsupportedError lists every operator of a model that Trident does not have.
type UnsupportedError struct {
	Operators []string
	Fix       string
}

func (e *UnsupportedError) Error() string {
	names := strconv.Quote(strings.Join(e.Operators, ", ")) // they come from the model's file
	return withFix("the model uses operators that Trident does not support: "+strings.ReplaceAll(names[1:len(names)-1], `\"`, `"`), e.Fix)
}

// A WeightError reports a tensor that cannot replace one of an engine's weights.
type WeightError struct {
	Name    string
	Problem string
	Fix     string
	Known   []string // the weights that the engine has, if Name is not one of them
}

func (e *WeightError) Error() string {
	return withFix(fmt.Sprintf("weight %q: %s", e.Name, e.Problem), e.Fix)
}

// A FileError reports a file that is missing, damaged, or not what it was taken for.
type FileError struct {
	Path    string
	Problem string
	Fix     string
	Err     error // the cause, if there is one
}

func (e *FileError) Error() string { return withFix(e.Path+": "+e.Problem, e.Fix) }

// Unwrap returns the cause.
func (e *FileError) Unwrap() error { return e.Err }

// An IndexError reports an index, found in the data during a run, that is outside its axis.
type IndexError struct {
	Node  string
	Index int64
	Size  int64 // of the axis
}

func (e *IndexError) Error() string {
	return withFix(fmt.Sprintf("%s: index %d is out of range for an axis of size %d", e.Node, e.Index, e.Size),
		"check the input that holds the indices, such as token ids beyond the vocabulary, or a position beyond a cache's capacity")
}

// A MemoryError reports that a device could not give the memory that a build or a call needs.
type MemoryError struct {
	Device string
	Needed int64 // bytes
	Free   int64 // bytes
	Fix    string
}

func (e *MemoryError) Error() string {
	return withFix(fmt.Sprintf("%s is out of memory: %.1f MiB are needed and %.1f MiB are free",
		e.Device, float64(e.Needed)/(1<<20), float64(e.Free)/(1<<20)), e.Fix)
}

func withFix(problem, fix string) string {
	if fix == "" {
		return problem
	}
	return problem + "\n  fix: " + fix
}
