package step

import (
	"iter"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/pool"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/diag"
)

// A Machine runs one step at a time. It keeps its threads' working memory from step to step.
type Machine struct {
	Threads int
	Memory  [][]byte // by buffer ID
	Scratch []byte
	// Fault is the first bad index that a step met. Steps go on after it, with 0 in its place.
	Fault *diag.IndexError

	team    pool.Team
	workers []*worker
	phase   phase
	err     error
}

// A phase is work that is cut into tasks. Each thread calls work once, and takes what tasks it can.
type phase interface {
	work(w *worker)
}

// A worker is one thread's state. Kernels are called through variables, so arguments on the stack
// would escape to the heap; they live here instead.
type worker struct {
	program.Frame
	machine *Machine
	member  int
	spaces  [5][]byte
	sums    carriedSums

	operands kernel.Operands
	product  kernel.Product
	window   kernel.Window
	patch    kernel.Patch
	row      kernel.Row
	pass     kernel.Pass
	filters  kernel.FilterRow
	blocks   kernel.Blocks
}

// Run runs a step. An error is a defect in Trident.
func (m *Machine) Run(b Bound) error {
	m.err = nil
	b.run(m)
	return m.err
}

// grain is the work that pays for one more thread, in cheap elementwise operations.
const grain = 1 << 15

// threadsFor returns how many threads an amount of work deserves.
func (m *Machine) threadsFor(work int) int { return max(1, min(m.Threads, work/grain)) }

// spread runs a phase to its end.
func (m *Machine) spread(p phase, tasks, threads int) {
	if m.err != nil {
		return
	}
	for len(m.workers) < threads {
		m.workers = append(m.workers, &worker{machine: m, member: len(m.workers)})
	}
	m.phase = p
	m.err = m.team.Run(m, tasks, threads)

	var first *program.Frame
	for _, w := range m.workers[:threads] {
		if w.Fault != nil && (first == nil || w.FaultAt < first.FaultAt) {
			first = &w.Frame
		}
	}
	if first == nil {
		return
	}
	if m.Fault == nil {
		m.Fault = first.Fault
	}
	for _, w := range m.workers {
		w.Fault = nil
	}
}

// Work implements pool.Job.
func (m *Machine) Work(member int) {
	w := m.workers[member]
	w.Memory = m.Memory
	m.phase.work(w)
}

// tasks yields the tasks that fall to this worker.
func (w *worker) tasks() iter.Seq[int] {
	return func(yield func(int) bool) {
		for {
			task, ok := w.machine.team.Next(w.member)
			if !ok || !yield(task) {
				return
			}
		}
	}
}

// space returns one of the worker's stretches of memory, with whatever it last held.
func space[T any](w *worker, which, count int) []T {
	size := count * kernel.Dense([]T(nil), 0).Col
	if len(w.spaces[which]) < max(size, 8) {
		w.spaces[which] = kernel.Aligned(roundUp(size+1, 4096), 64)
	}
	return kernel.Slice[T](w.spaces[which])[:count]
}

// call runs an elementwise kernel, unless there is nothing to do.
func (w *worker) call(f kernel.Func, dst, a, b kernel.Tile, rows, cols int) {
	if rows > 0 && cols > 0 {
		o := &w.operands
		o.Dst, o.A, o.B, o.C, o.Rows, o.Cols = dst, a, b, b, rows, cols
		f(o)
	}
}

// move copies float32 elements.
func (w *worker) move(k *kernel.Set, dst, src kernel.Tile, rows, cols int) {
	if rows > 0 && cols > 0 {
		o := &w.operands
		o.Dst, o.A, o.Rows, o.Cols = dst, src, rows, cols
		k.Move32(o)
	}
}
