package capture

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
)

// A defaulter is a module with inputs that its signature leaves out, since they have defaults.
type defaulter interface {
	Defaults() []string
	Given(names ...string) (frontend.Module, error)
}

// including returns a model that also takes those of its inputs with defaults which a caller names,
// or all of them if the caller has count tensors, one for each input that there is.
func including(model frontend.Model, count int, names ...string) (frontend.Model, error) {
	module, _ := model.(frontend.Module)
	d, has := module.(defaulter)
	if !has {
		return model, nil
	}
	wanted := d.Defaults()
	if count != len(module.Signature().Inputs)+len(wanted) {
		wanted = slices.DeleteFunc(wanted, func(name string) bool { return !slices.Contains(names, name) })
	}
	if len(wanted) == 0 {
		return model, nil
	}
	return d.Given(wanted...)
}

// OpenFor is Open, with the inputs that have defaults and that the caller means to give.
func OpenFor(model frontend.Model, count int, names ...string) (frontend.Module, frontend.Signature, error) {
	model, err := including(model, count, names...)
	if err != nil {
		return nil, frontend.Signature{}, err
	}
	return Open(model)
}
