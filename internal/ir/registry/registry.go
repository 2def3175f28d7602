// Package registry holds the operators that users have registered, in the form that devices run.
package registry

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// Attributes holds each attribute's values as text, which a file can store whatever they are.
type Attributes = map[string][]string

// An Operator is what runs a Custom node. Go and Kernel may be nil.
type Operator struct {
	Definition any // what the user registered
	Go         func(ctx context.Context, outputs, inputs []*tensor.Tensor, attributes Attributes) error
	Kernel     *Kernel
}

// A Kernel is an operator's CUDA source.
type Kernel struct {
	Source, Entry string
	Threads       int
	Launch        func(outputs, inputs [][]int, attributes Attributes) (blocks int, args []int64)
}

var operators sync.Map

// Add registers an operator, and reports whether its name was free.
func Add(name string, op Operator) bool {
	_, taken := operators.LoadOrStore(name, op)
	return !taken
}

// Lookup returns the operator with a name, or the zero Operator.
func Lookup(name string) Operator {
	stored, _ := operators.Load(name)
	op, _ := stored.(Operator)
	return op
}

// Encode returns attributes as the Data of a Custom node.
func Encode(attributes Attributes) *tensor.Tensor {
	text, _ := json.Marshal(attributes) // a map of strings always marshals
	t, _ := tensor.Of(text, len(text))
	return t
}

// AttributesOf returns the attributes of a Custom node.
func AttributesOf(attr *ir.Attr) (attributes Attributes, err error) {
	if attr.Data == nil {
		return nil, nil
	}
	err = json.Unmarshal(attr.Data.Bytes(), &attributes)
	return attributes, err
}
