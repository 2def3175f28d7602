package backend

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
)

// A Tactic is one way in which a device runs an op. W is how the device writes the step.
type Tactic[W any] struct {
	Op   ir.Op
	Name string
	// Accepts returns why the tactic does not suit a node, as a clause for the report, or nil. The
	// answer may not depend on the bounds of symbols. Without the function it suits every node.
	Accepts func(*ir.Node) error
	Write   W
}

// Tactics is a device's table. An op's rows go from the most particular to the most general.
type Tactics[W any] []Tactic[W]

// Choose names the first tactic that accepts a node. If none does, it returns the objection of the
// most general, and lowering spells the op out or sends it to the host.
func (table Tactics[W]) Choose(n *ir.Node) (name string, objection error) {
	objection = errors.New("the device has no kernel for it")
	for _, t := range table {
		if t.Op != n.Op {
			continue
		}
		if t.Accepts == nil {
			return t.Name, nil
		}
		if objection = t.Accepts(n); objection == nil {
			return t.Name, nil
		}
	}
	return "", objection
}

// For returns the tactic that lowering chose for a step, or the most general if the step names none.
func (table Tactics[W]) For(step *plan.Step) (Tactic[W], error) {
	for _, t := range slices.Backward(table) {
		if t.Op == step.Op && (step.Tactic == "" || step.Tactic == t.Name) {
			return t, nil
		}
	}
	return Tactic[W]{}, fmt.Errorf("%s: the device has no kernel for %s", step.Origin, step.Kind())
}
