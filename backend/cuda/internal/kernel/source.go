package kernel

import (
	"embed"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

//go:embed *.cu
var files embed.FS

var typeNames = map[tensor.DType]string{
	tensor.Float32: "f32", tensor.Float64: "f64", tensor.Float16: "f16", tensor.BFloat16: "bf16", tensor.Bool: "bool",
	tensor.Int8: "i8", tensor.Int16: "i16", tensor.Int32: "i32", tensor.Int64: "i64",
	tensor.Uint8: "u8", tensor.Uint16: "u16", tensor.Uint32: "u32", tensor.Uint64: "u64",
}

// A source is a kernel being written. Only numbers and names of our own ever go into it.
type source struct {
	Kernel
	text    strings.Builder
	defined []string // the names of its macros
	// general passes static sizes as arguments too, so that the layers of a model share a kernel
	// that is slow to compile.
	general bool
	paired  bool // its epilogue takes two results; see plan.Step
	// early, if not nil, picks the loads that its epilogue takes as an argument; see early.go.
	early func(plan.Instr) bool
	wide  bool // an index may not fit in 32 bits
	// unaligned says that the runs which it stores are neighbours, but may start or end anywhere.
	unaligned bool

	sequel       *plan.Program // see plan.Step
	sequelOutput plan.Operand
}

func newSource(name string, threads int) *source {
	s := &source{Kernel: Kernel{Name: name, Entry: "run", Threads: threads}}
	s.define("THREADS", threads)
	return s
}

func (s *source) printf(format string, args ...any) { fmt.Fprintf(&s.text, format, args...) }

// define names a constant, a type, a size, or the start of an operand.
func (s *source) define(name string, value any) {
	switch v := value.(type) {
	case bool:
		value = number.Truth(v)
	case tensor.DType:
		s.printf("typedef %s %s;\n", typeNames[v], name)
		return
	case sym.Expr:
		value = s.size(v)
	case by:
		value = s.divisor(v.Expr)
	case plan.Operand:
		value = s.pointer(Pointer{v.Buffer, v.Offset})
	case float32:
		value = fmt.Sprintf("%#xull", math.Float32bits(v))
	}
	s.printf("#define %s %v\n", name, value)
	s.defined = append(s.defined, name)
}

// defineAll takes names and values in turn.
func (s *source) defineAll(pairs ...any) {
	for pair := range slices.Chunk(pairs, 2) {
		s.define(pair[0].(string), pair[1])
	}
}

// enclose writes something in a namespace of its own, and then forgets the macros that it defined.
func (s *source) enclose(namespace string, write func()) {
	outside := len(s.defined)
	s.printf("namespace %s {\n", namespace)
	write()
	s.printf("}\n")
	for _, name := range s.defined[outside:] {
		s.printf("#undef %s\n", name)
	}
}

// spans notes a size that indices go up to. The margin covers grids that overshoot it.
func (s *source) spans(e sym.Expr) {
	lo, hi := e.Bounds()
	s.wide = s.wide || max(-lo, hi) > 1<<30
}

// size returns a size as an expression of the index type.
func (s *source) size(e sym.Expr) string {
	s.spans(e)
	if n, ok := e.Const(); ok && (!s.general || n == 0 || n == 1) {
		return fmt.Sprintf("((idx)%dll)", n)
	}
	return s.argument(e)
}

// argument returns a size that is passed at launch. In a general kernel equal sizes do not share an
// argument, since the source would then depend on which happen to be equal.
func (s *source) argument(e sym.Expr) string {
	i := slices.Index(s.Sizes, e)
	if s.spans(e); i < 0 || s.general {
		i, s.Sizes = len(s.Sizes), append(s.Sizes, e)
	}
	return fmt.Sprintf("((idx)a.sizes[%d])", i)
}

// by is a size as something to divide by.
type by struct{ sym.Expr }

// divisor returns a size as what an unsigned index is divided by.
func (s *source) divisor(e sym.Expr) string {
	s.spans(e)
	if n, ok := e.Const(); ok && (!s.general || n == 0 || n == 1) {
		return fmt.Sprintf("((uidx)%dll)", max(n, 1))
	}
	return s.sharedDivisor(e)
}

func (s *source) sharedDivisor(e sym.Expr) string {
	i := slices.Index(s.Divisors, e)
	if i < 0 || s.general {
		i, s.Divisors = len(s.Divisors), append(s.Divisors, e)
	}
	return fmt.Sprintf("a.divisors[%d]", i)
}

// shared returns a size that a general kernel takes as an argument even if it is 0 or 1.
func (s *source) shared(e sym.Expr) string {
	if s.general {
		return s.argument(e)
	}
	return s.size(e)
}

// literal returns a number that is passed at launch, so that layers which differ in it share a kernel.
func (s *source) literal(x float32) string {
	return fmt.Sprintf("literal<f32>(%s)", s.word(uint64(math.Float32bits(x))))
}

func (s *source) word(bits uint64) string {
	s.Literals = append(s.Literals, bits)
	return fmt.Sprintf("a.literals[%d]", len(s.Literals)-1)
}

func (s *source) pointer(p Pointer) string {
	s.spans(p.Buffer.Count)
	i := slices.Index(s.Pointers, p)
	if i < 0 {
		i, s.Pointers = len(s.Pointers), append(s.Pointers, p)
	}
	return fmt.Sprintf("((%s*)a.pointers[%d])", typeNames[p.Buffer.DType], i)
}

func (s *source) include(names ...string) {
	for _, name := range names {
		s.text.WriteString(embedded(name))
	}
}

func embedded(name string) string {
	text, _ := files.ReadFile(name) // the names are constants, and a test compiles every kernel
	return string(text)
}

// finish returns the kernel, whose body is in the named files.
func (s *source) finish(blocks func([]int64) int64, names ...string) *Kernel {
	s.include(names...)
	bits := 32
	if s.wide {
		bits = 64
	}
	k := s.Kernel
	k.Blocks = blocks
	k.Source = embedded("types.cu") + embedded("ptx.cu") + embedded("prelude.cu") + embedded("float8.cu") + fmt.Sprintf("\ntypedef i%d idx;\ntypedef u%[1]d uidx;\n", bits) + k.declareArgs() + s.text.String()
	return &k
}
