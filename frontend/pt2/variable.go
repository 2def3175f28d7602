package pt2

import (
	"github.com/trident-compiler/trident/frontend"
)

// A variable is a PyTorch tensor. Unlike a Value it can be written to, and so can the views of it.
// A write goes up to the variable that owns the storage, and a view that has fallen behind is
// derived again when it is next read.
type variable struct {
	value frontend.Value
	view  *view     // nil for an owner
	owner *variable // nil for an owner
	// version counts an owner's writes. A view holds the count at which its value was right.
	version int
}

// A view is an operator's result that shares the storage of an operand.
type view struct {
	base *variable
	// derive only moves elements, whatever their type.
	derive func(base frontend.Value) frontend.Value
	// merge returns the base with the view's elements replaced. If it is nil, they are scattered.
	merge func(base, part frontend.Value) frontend.Value
}

func (v view) variable() *variable {
	owner := v.base
	if owner.owner != nil {
		owner = owner.owner
	}
	return &variable{value: v.derive(v.base.read()), view: &v, owner: owner, version: owner.version}
}

// replaced returns the base as it would be after writing part to the view.
func (v view) replaced(part frontend.Value) frontend.Value {
	base := v.base.read()
	part = part.Cast(base.DType()).Expand(v.derive(base).Shape())
	if v.merge != nil {
		return v.merge(base, part)
	}
	positions := v.derive(frontend.Range(0, base.Len(), 1).Reshape(base.Shape()))
	return base.Flatten(0, -1).PutAt(frontend.MergeReplace, part, positions).Reshape(base.Shape())
}

func (v *variable) read() frontend.Value {
	if v.view != nil && v.version != v.owner.version {
		v.value, v.version = v.view.derive(v.view.base.read()), v.owner.version
	}
	return v.value
}

func (v *variable) write(value frontend.Value) {
	if v.view == nil {
		v.value, v.version = value, v.version+1
		return
	}
	v.view.base.write(v.view.replaced(value))
	v.value, v.version = value, v.owner.version
}
