package inspect

import (
	"slices"
	"strings"

	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
)

// Stages holds a drawing of the graph at each stage of a build. It keeps no weights alive.
type Stages struct{ all []*stage }

// A stage lists each box after those that it reads. Bodies are drawn in line, before their owner.
type stage struct {
	Name  string `json:"name"`
	Boxes []box  `json:"boxes"`
}

type box struct {
	Op      string `json:"op"`
	Type    string `json:"type,omitempty"`
	Details string `json:"details,omitempty"`
	Origin  string `json:"origin,omitempty"`
	Reads   []int  `json:"reads,omitempty"`
	// Constants are written in the box that reads them, since boxes of their own would double the graph.
	Constants []string `json:"constants,omitempty"`
	OnHost    bool     `json:"host,omitempty"`
}

func (s *Stages) begin(name string) *stage {
	s.all = append(s.all, &stage{Name: name, Boxes: []box{}})
	return s.all[len(s.all)-1]
}

func (s *stage) add(b box) int {
	b.Reads = slices.Compact(slices.Sorted(slices.Values(b.Reads)))
	s.Boxes = append(s.Boxes, b)
	return len(s.Boxes) - 1
}

// Observe draws the graph as a pass left it.
func (s *Stages) Observe(pass string, g *ir.Graph) {
	drawing := s.begin(pass)
	for _, result := range drawing.drawGraph(g, nil, false) {
		drawing.add(box{Op: "Output", Type: drawing.Boxes[result].Type, Reads: []int{result}})
	}
}

// constantUnder returns the constant that n is, or only rearranges or converts, or else nil.
func constantUnder(n *ir.Node) *ir.Node {
	switch n.Op {
	case ir.Const:
		return n
	case ir.Reshape, ir.Expand, ir.Transpose, ir.Cast:
		return constantUnder(n.Args[0])
	}
	return nil
}

// drawGraph returns the boxes of g's outputs. Its inputs read the boxes that sources gives for them.
func (s *stage) drawGraph(g *ir.Graph, sources func(input int) []int, onHost bool) (results []int) {
	boxes := map[*ir.Node]int{}
	boxesOf := func(nodes ...*ir.Node) (found []int) {
		for _, n := range nodes {
			if i, drawn := boxes[n]; drawn {
				found = append(found, i)
			}
		}
		return found
	}
	for _, n := range g.Nodes {
		if constantUnder(n) != nil && !slices.Contains(g.Outputs, n) {
			continue
		}
		b := box{Op: n.Op.String(), Details: strings.TrimSpace(n.Details()), Origin: n.Origin, Reads: boxesOf(n.Args...), OnHost: onHost || n.Op == ir.Call}
		if n.DType != 0 {
			b.Type = n.String()
		}
		if n.Op == ir.Input && sources != nil {
			b.Reads = sources(slices.Index(g.Inputs, n))
		}
		for _, arg := range n.Args {
			if c := constantUnder(arg); c != nil {
				b.Constants = append(b.Constants, c.String()+c.Details())
			}
		}
		if len(n.Bodies) > 0 {
			operands := func(input int) []int {
				if n.Op == ir.Call { // the only op whose body takes exactly its operands
					return boxesOf(n.Args[input])
				}
				return boxesOf(n.Args...)
			}
			b.Reads = nil
			for _, body := range n.Bodies {
				b.Reads = append(b.Reads, s.drawGraph(body, operands, b.OnHost)...)
			}
		}
		boxes[n] = s.add(b)
	}
	return boxesOf(g.Outputs...)
}

// ObservePlan draws the steps that the last graph was fused into.
func (s *Stages) ObservePlan(o *builder.Outline) {
	d := planDrawing{s.begin("lay out and fuse into steps"), map[*plan.Step]Step{}, map[*plan.Buffer][]int{}}
	for _, step := range o.Steps {
		d.steps[step.Step] = stepOf(step)
	}
	for i, n := range o.Program.Graph.Inputs {
		d.writers[o.Plan.Inputs[i].Buffer] = []int{d.add(box{Op: "Input", Type: n.String(), Details: n.Name})}
	}
	d.draw(o.Plan)
	for i, name := range o.Program.Outputs {
		d.add(box{Op: "Output", Type: o.Program.Graph.Outputs[i].String(), Details: name, Reads: d.writersOf(o.Plan.Outputs[i])})
	}
}

type planDrawing struct {
	*stage
	steps   map[*plan.Step]Step
	writers map[*plan.Buffer][]int // several steps may each fill a part of one buffer
}

func (d planDrawing) writersOf(operands ...plan.Operand) (boxes []int) {
	for _, o := range operands {
		boxes = append(boxes, d.writers[o.Buffer]...)
	}
	return boxes
}

func (d planDrawing) addWriter(b box, outputs []plan.Operand) {
	i := d.add(b)
	for _, out := range outputs {
		d.writers[out.Buffer] = append(d.writers[out.Buffer], i)
	}
}

func (d planDrawing) draw(p *plan.Plan) {
	for _, segment := range p.Segments {
		for _, step := range segment.Steps {
			s := d.steps[step]
			b := box{Op: strings.Join(append([]string{s.Kind}, s.Fused...), " + "), Type: s.Result, Details: s.Tactic, Origin: s.Origin, OnHost: s.OnHost}
			step.Reads(func(buffer *plan.Buffer) { b.Reads = append(b.Reads, d.writers[buffer]...) })
			d.addWriter(b, step.Outputs())
		}
		c := segment.Then
		if c == nil {
			continue
		}
		b := box{Op: c.Node.Op.String(), Type: strings.Join(typesOf(c.Outputs), ", "), Details: strings.TrimSpace(c.Node.Details()),
			Origin: c.Node.Origin, OnHost: c.Node.Op == ir.Call}
		if len(c.Bodies) == 0 {
			b.Reads = d.writersOf(c.Inputs...)
		}
		for _, body := range c.Bodies {
			for _, in := range body.Inputs {
				d.writers[in.Buffer] = d.writersOf(c.Inputs...)
			}
			d.draw(body)
			b.Reads = append(b.Reads, d.writersOf(body.Outputs...)...)
		}
		d.addWriter(b, c.Outputs)
	}
}
