package builder

import (
	"io"
	"os"
	"slices"

	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/host/hostmemory"
	"github.com/trident-compiler/trident/internal/host/scratchfile"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/tensor"
)

// largeWeights is the bytes of weights from which an engine moves the originals to disk. Calls read
// only the device's packed form; the originals serve Save and Refit.
//
// They are usually slices of the one block that the model's file was read into, so none of that
// memory comes back until the last reference to any of them is gone.
const largeWeights = 4 << 20

// A savedFile is the engine as Save writes it, in a scratch file.
type savedFile struct {
	*os.File
	size int64
}

func (f *savedFile) reader() io.Reader { return io.NewSectionReader(f, 0, f.size) }

// Encode writes the bytes of an engine file.
func (e *Engine) Encode(out io.Writer) error {
	e.life.RLock()
	defer e.life.RUnlock()
	switch {
	case e.refusal != nil:
		return e.refusal
	case e.saved == nil:
		return store.Encode(out, store.EngineFile, e.heldContents())
	}
	_, err := io.CopyBuffer(struct{ io.Writer }{out}, e.saved.reader(), make([]byte, 1<<20)) // a ReaderFrom would bring a small buffer
	return err
}

// Contents returns what a saved engine holds. It reads large weights back from disk.
func (e *Engine) Contents() (*store.Contents, error) {
	e.life.RLock()
	defer e.life.RUnlock()
	switch {
	case e.refusal != nil:
		return nil, e.refusal
	case e.saved == nil:
		return e.heldContents(), nil
	}
	if err := hostmemory.Check(e.saved.size); err != nil {
		return nil, err
	}
	data := make([]byte, e.saved.size)
	if _, err := e.saved.ReadAt(data, 0); err != nil {
		return nil, err
	}
	return store.Decode(data, store.EngineFile)
}

func (e *Engine) heldContents() *store.Contents {
	contents := e.request()
	contents.Cache = e.cache.values()
	return contents
}

// moveOriginalsToDisk leaves the engine with no reference to the memory of its program's constants.
func (e *Engine) moveOriginalsToDisk() {
	file, err := scratchfile.Write(e.Encode)
	if err != nil {
		e.notef("the original weights stay in memory beside the packed ones (%v); set TMPDIR to a folder on a disk with room for them", err)
		return
	}
	size, _ := file.Seek(0, io.SeekCurrent) // it cannot fail on a regular file
	e.saved, e.traced = &savedFile{file, size}, nil
}

// outlineOf returns a program that holds no reference to the memory of p's constants.
func outlineOf(p *program.Program) *program.Program {
	outline := *p
	outline.Graph, outline.Fixed = withoutWeights(p.Graph), map[int]*tensor.Tensor{}
	for i, t := range p.Fixed {
		outline.Fixed[i] = copyOf(t)
	}
	outline.State = slices.Clone(p.State)
	for i, v := range p.State {
		outline.State[i].Data = copyOf(v.Data)
	}
	return &outline
}

// letGo drops the constants of a plan that has been compiled.
func letGo(p *plan.Plan) {
	for _, b := range p.Buffers {
		b.Data = nil
	}
	for _, s := range p.Segments {
		if s.Then != nil {
			for _, body := range s.Then.Bodies {
				letGo(body)
			}
		}
	}
}

// borrow prepares a plan, before it is compiled, for its constants' memory to be let go.
func borrow(p *plan.Plan) {
	for _, b := range p.Buffers {
		b.Borrowed = true
	}
	for _, s := range p.Segments {
		for _, step := range s.Steps {
			step.Data = copyOf(step.Data)
		}
		if s.Then == nil {
			continue
		}
		// The host looks at a control's node, at its operands and into its bodies, and no further.
		args := make([]*ir.Node, len(s.Then.Node.Args))
		for i, arg := range s.Then.Node.Args {
			args[i] = hollow(arg.With())
		}
		s.Then.Node = hollow(s.Then.Node.With(args...))
		for _, body := range s.Then.Bodies {
			borrow(body)
		}
	}
}

func withoutWeights(g *ir.Graph) *ir.Graph {
	return g.Rewrite(func(n, _ *ir.Node) *ir.Node { return hollow(n.With(n.Args...)) })
}

// hollow takes the weights out of a node that nothing uses yet, and copies the little data that stays.
func hollow(n *ir.Node) *ir.Node {
	if n.Op == ir.Const && n.Data.Len() != 1 {
		n.Data = nil
	}
	bodies := make([]*ir.Graph, len(n.Bodies))
	for i, body := range n.Bodies {
		bodies[i] = withoutWeights(body)
	}
	n.Data, n.Bodies = copyOf(n.Data), bodies
	return n
}

func copyOf(t *tensor.Tensor) *tensor.Tensor {
	if clone, err := t.Clone(); err == nil {
		return clone
	}
	return t // it is nil, or there is no memory for a copy
}

func constantBytes(p *program.Program) (total int64) {
	seen := map[*tensor.Tensor]bool{}
	p.Graph.Each(func(n *ir.Node) {
		if n.Op == ir.Const && !seen[n.Data] {
			seen[n.Data] = true
			total += int64(len(n.Data.Bytes()))
		}
	})
	return total
}
