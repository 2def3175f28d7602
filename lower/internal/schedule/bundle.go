package schedule

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

const (
	maxBundle = 6
	// smallStep is the elements up to which a step takes less time than launching it does.
	smallStep = 1 << 19
	// maxSorted bounds the neighbours that are compared with one another.
	maxSorted = 32
)

// bundle lets neighbouring small steps that do not depend on one another share a launch, as a decoder's
// rotated queries and the two writes to its cache do.
func bundle(steps []*plan.Step) {
	for len(steps) > 0 {
		count := 0
		for count < min(len(steps), maxSorted) && mayBeSmall(steps[count]) {
			count++
		}
		bundleRun(steps[:count])
		steps = steps[max(count, 1):]
	}
}

func mayBeSmall(step *plan.Step) bool {
	shape := step.Shape
	if step.Op == ir.Scatter && step.Combine == ir.Invalid {
		shape = step.UpdatesShape()
	} else if step.Op != plan.Map {
		return false
	}
	least, _ := sym.Product(shape).Bounds()
	return least <= smallStep
}

// bundleRun sorts steps into rounds, each as early as those that it must follow allow.
func bundleRun(steps []*plan.Step) {
	round, sizes := map[*plan.Step]int{}, map[int]int{}
	for i, step := range steps {
		for _, earlier := range steps[:i] {
			if mustFollow(step, earlier) {
				round[step] = max(round[step], round[earlier]+1)
			}
		}
		for sizes[round[step]] == maxBundle {
			round[step]++
		}
		sizes[round[step]]++
	}
	slices.SortStableFunc(steps, func(a, b *plan.Step) int { return round[a] - round[b] })
	for i := 1; i < len(steps); i++ {
		steps[i-1].Deferred = round[steps[i-1]] == round[steps[i]]
	}
}

// mustFollow relies on Maps that write to one buffer filling different parts of it.
func mustFollow(step, earlier *plan.Step) bool {
	return reads(step, earlier.Output.Buffer) || reads(earlier, step.Output.Buffer) ||
		step.Output.Buffer == earlier.Output.Buffer && (step.Op != plan.Map || earlier.Op != plan.Map)
}
