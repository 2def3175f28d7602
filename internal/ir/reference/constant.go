package reference

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// Constant evaluates a node that depends on no input and no symbol.
func Constant(n *ir.Node) (*tensor.Tensor, error) {
	args := make([]*tensor.Tensor, len(n.Args))
	for i, arg := range n.Args {
		var err error
		if args[i], err = Constant(arg); err != nil {
			return nil, err
		}
	}
	return Node(n, nil, args...)
}
