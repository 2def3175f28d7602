package inspect

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/trident-compiler/trident/internal/format/text"
)

// lines gathers text. Whatever comes from a model passes through add, which keeps it on its line and
// keeps its control characters from the terminal.
type lines struct{ strings.Builder }

func (l *lines) add(label, format string, args ...any) {
	l.WriteString(text.Line(strings.TrimRight(fmt.Sprintf("%-11s", label)+fmt.Sprintf(format, args...), " ")))
	l.WriteByte('\n')
}

// Overview returns the text without the steps and their times.
func (r *Report) Overview() string {
	var l lines
	l.add("file", "%s", r.File)
	for _, name := range r.Unsupported {
		l.add("lacking", "%s", name)
	}
	if r.Memory == nil {
		return l.String()
	}
	l.add("device", "%s (%s)", r.Device, r.Target)
	for _, note := range r.Notes {
		l.add("note", "%s", note)
	}
	for _, p := range r.Inputs {
		l.add("input", "%v", p)
	}
	for _, p := range r.Outputs {
		l.add("output", "%v", p)
	}
	for _, p := range r.State {
		l.add("state", "%v", p)
	}
	for _, name := range r.Changed {
		l.add("changes", "input %q", name)
	}
	for _, d := range r.Dims {
		l.add("dim", "%v", d)
	}
	for _, c := range r.Constraints {
		l.add("constraint", "%s: %s needs %s", c.Condition, c.Origin, c.Reason)
	}
	for _, p := range r.Partitions {
		l.add("partition", "%v", p)
	}
	for _, f := range r.SpelledOut {
		l.add("slow", "%s, from %s, is spelled out: %s", f.Op, f.Origin, f.Reason)
	}
	for _, f := range r.Fallbacks {
		l.add("on host", "%s, from %s: %s", f.Op, f.Origin, f.Reason)
	}
	l.add("memory", "%v", r.Memory)
	return l.String()
}

// String returns the whole report as text.
func (r *Report) String() string {
	var l lines
	l.WriteString(r.Overview())
	if r.Memory != nil {
		l.add("steps", "%d", len(r.Steps))
	}
	for i, s := range r.Steps {
		l.add(fmt.Sprintf("%9d", i), "%v", s)
	}
	if r.Profile != nil {
		l.add("profile", "at %s, in microseconds", r.Profile.Shapes)
		for _, s := range r.Profile.Steps {
			l.add(fmt.Sprintf("%9.1f", s.Microseconds), "%v", s.Step)
		}
	}
	return l.String()
}

func (p Port) String() string {
	return fmt.Sprintf("%q %v[%s]", p.Name, p.DType, strings.Join(p.Shape, ", "))
}

func (d Dim) String() string {
	text := fmt.Sprintf("%s is %d or more", d.Name, d.Min)
	if d.Max != nil {
		text = fmt.Sprintf("%s is %d..%d", d.Name, d.Min, *d.Max)
	}
	if d.FromData {
		text += ", as the data decides"
	}
	return text
}

func (p Partition) String() string {
	text := fmt.Sprintf("%s, %d steps", p.Device, p.Steps)
	if p.Returns != nil {
		text += fmt.Sprintf(", which receive %s and return %s", cmp.Or(strings.Join(p.Receives, ", "), "nothing"), strings.Join(p.Returns, ", "))
	}
	return text
}

func (m *Memory) String() string {
	const mebibyte = 1 << 20
	text := fmt.Sprintf("weights %.1f MiB; ", float64(m.Weights)/mebibyte)
	if !m.Bounded {
		return text + "the arena has no largest size until --maxShapes gives one"
	}
	text += fmt.Sprintf("arena at max %.1f MiB, of which %.1f are live at once", float64(m.Arena)/mebibyte, float64(m.Live)/mebibyte)
	if m.Partial {
		text += ", up to where the host first acts"
	}
	return text
}

func (s Step) String() string {
	text := s.Kind + " " + s.Result
	if s.Tactic != "" {
		text += " (" + s.Tactic + ")"
	}
	if s.Fused != nil {
		text += " [" + strings.Join(s.Fused, " ") + "]"
	}
	if s.OnHost {
		text += " on the host"
	}
	return text + "  " + s.Origin
}
