package schedule

import (
	"slices"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// takesEpilogue reports whether a step still stores its own op's results as they are.
func takesEpilogue(step *plan.Step) bool {
	return step != nil && step.Op != plan.Map && step.Epilogue != nil && len(step.Epilogue.Code) == 1 && fillsTemporary(step)
}

// fillsTemporary reports whether a step writes the whole of a temporary, in order.
func fillsTemporary(step *plan.Step) bool {
	return step.Output.Buffer.Role == plan.Temporary && step.Output.Offset == sym.Zero &&
		step.Output.Buffer.Count == sym.Product(step.Output.Shape) && step.Output.IsDense(step.Output.Shape)
}

// fuseEpilogues makes a Map the epilogue of the step whose results only it reads, once each.
// The fused step takes the Map's place, since the Map's other inputs may be computed in between.
func fuseEpilogues(p *plan.Plan, onGPU bool) {
	fuseMaps(p, func(producer, m *plan.Step) bool { return takesEpilogue(producer) && absorb(producer, m, onGPU) })
}

// fuseMaps offers each Map to the steps whose results only it reads, the latest first.
func fuseMaps(p *plan.Plan, fuse func(producer, m *plan.Step) bool) {
	readers, writers := map[*plan.Buffer]map[*plan.Step]bool{}, map[*plan.Buffer]int{}
	note := func(b *plan.Buffer, reader *plan.Step) {
		if readers[b] == nil {
			readers[b] = map[*plan.Step]bool{}
		}
		readers[b][reader] = true
	}
	for _, segment := range p.Segments {
		for _, step := range segment.Steps {
			step.Reads(func(b *plan.Buffer) { note(b, step) })
			writers[step.Output.Buffer]++
		}
		if segment.Then != nil {
			for _, in := range segment.Then.Inputs {
				note(in.Buffer, nil)
			}
		}
	}
	for _, segment := range p.Segments {
		steps, position := segment.Steps, map[*plan.Buffer]int{}
		for i, step := range steps {
			var candidates []int
			step.Reads(func(b *plan.Buffer) {
				if at, ok := position[b]; ok && step.Op == plan.Map && len(readers[b]) == 1 && writers[b] == 1 && steps[at] != nil {
					candidates = append(candidates, at)
				}
			})
			slices.Sort(candidates)
			for _, at := range slices.Backward(candidates) {
				if passed := steps[at+1 : i+1]; !overwritten(steps[at], passed) && !awaited(steps[at], passed) && fuse(steps[at], step) {
					steps[i], steps[at] = steps[at], nil
					break
				}
			}
			position[step.Output.Buffer] = i
		}
		segment.Steps = slices.DeleteFunc(steps, func(step *plan.Step) bool { return step == nil })
	}
}

// awaited reports whether any of the steps reads one of producer's other outputs.
func awaited(producer *plan.Step, steps []*plan.Step) bool {
	return slices.ContainsFunc(producer.MoreOutputs, func(o plan.Operand) bool {
		return slices.ContainsFunc(steps, func(step *plan.Step) bool { return step != nil && reads(step, o.Buffer) })
	})
}

func reads(step *plan.Step, wanted *plan.Buffer) (found bool) {
	step.Reads(func(b *plan.Buffer) { found = found || b == wanted })
	return found
}

// absorb makes the Map m the epilogue of producer, if its views can follow the producer's order.
func absorb(producer, m *plan.Step, onGPU bool) bool {
	result, p, output := producer.Output.Buffer, m.Epilogue.Clone(), m.Output
	var view *plan.View
	for i, instr := range m.Epilogue.Code {
		if instr.Kind != plan.Load || instr.Buffer != result {
			continue
		}
		if view != nil || len(instr.Args)+len(instr.Guards) > 0 || instr.Offset != sym.Zero {
			return false
		}
		view, p.Code[i] = &instr.View, plan.Instr{Kind: plan.Produced, DType: instr.DType}
	}
	order, ok := denseOrder(*view, p.Shape)
	if !ok || sym.Product(p.Shape) != result.Count {
		return false
	}
	from, columns := plan.Permuted(p.Shape, order), producer.Shape[len(producer.Shape)-1]
	if p.Shape, ok = endingIn(from, columns); !ok {
		return false
	}
	for _, v := range append(p.Views(), &output.View) {
		if *v, ok = v.Permute(order).Reshape(from, p.Shape); !ok {
			return false
		}
	}
	if last := len(p.Shape) - 1; columns == sym.One {
		output.Strides[last] = sym.One
	} else if output.Strides[last] != sym.One && (!onGPU || !storesAcross(producer, output.View, p.Shape)) {
		return false
	}
	output.Shape = p.Shape
	producer.Epilogue, producer.Output = p, output
	return true
}

// storesAcross reports whether a GPU's kernel for a step can store whole sectors where its rows are neighbours, not its columns.
func storesAcross(step *plan.Step, to plan.View, shape []sym.Expr) bool {
	const longestRow = 1024
	rows := len(shape) - 2
	for rows > 0 && shape[rows] == sym.One {
		rows--
	}
	return step.NormalizesRows() && step.Shape[len(step.Shape)-1].Typical() <= longestRow && to.Strides[rows] == sym.One
}

// denseOrder returns the order of axes in which a view visits consecutive elements.
func denseOrder(view plan.View, shape []sym.Expr) ([]int, bool) {
	var order []int
	for stride := sym.One; len(order) < len(shape); {
		next := -1
		for axis, size := range shape {
			if !slices.Contains(order, axis) && (size == sym.One || view.Strides[axis] == stride) {
				next = axis
			}
		}
		if next < 0 {
			return nil, false
		}
		order, stride = slices.Insert(order, 0, next), stride.Mul(shape[next])
	}
	return order, true
}

// endingIn regroups the trailing axes of a shape, so that the last has a given size.
func endingIn(shape []sym.Expr, columns sym.Expr) ([]sym.Expr, bool) {
	for i := len(shape); i >= 0; i-- {
		if rows, ok := sym.Product(shape[i:]).DivExact(columns); ok {
			return append(slices.Clone(shape[:i]), rows, columns), true
		}
	}
	return nil, false
}
