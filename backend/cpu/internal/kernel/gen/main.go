// Command gen writes the assembly kernels for one instruction set. Run it with go generate in the
// folder above. It is a module of its own so that programs which use Trident do not depend on avo.
//
// Each x86 kernel is written once, against the few operations in vector.go that differ between the
// sets. NEON shares the formulas of the elementwise ops, and has loops of its own.
package main

import (
	"flag"
	"log"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An instructionSet is what the kernels are generated for.
type instructionSet struct {
	name  string
	lanes int
	panel int // vectors across a product's tile
}

var (
	avx2   = instructionSet{"AVX2", 8, 2}
	neon   = instructionSet{"NEON", 4, 4}
	avx512 = instructionSet{"AVX512", 16, 4}
	isa    instructionSet
	unroll int // vectors that an elementwise kernel has in flight
)

func main() {
	name := flag.String("isa", "", "AVX2, AVX512 or NEON")
	flag.Parse()
	if *name == neon.name {
		isa = neon
		useNEON()
		if err := generateNEON("../neon_arm64.s", "../neon_arm64.go"); err != nil {
			log.Fatal(err)
		}
		return
	}
	if isa = avx2; *name == avx512.name {
		isa = avx512
	} else if *name != avx2.name {
		log.Fatalf("unknown instruction set %q", *name)
	}
	build.Package("../args.go")
	build.ConstraintExpr("amd64,!purego")
	unroll = isa.panel
	products()
	filter()
	winograd()
	elementwise()
	mixedWidths()
	conversions()
	otherTypes()
	packed()
	stridedMoves()
	rows()
	if isa == avx2 { // wider points would not stay in the cache
		fourier()
	}
	build.Generate()
}

// arguments are the fields of the struct that a kernel takes by pointer.
type arguments struct{ gotypes.Component }

// function starts a kernel.
func function(name, argument, result string) arguments {
	build.TEXT(name+isa.name, 0, "func(p *"+argument+")"+result)
	build.Pragma("noescape")
	return arguments{build.Dereference(build.Param("p"))}
}

func finish() {
	build.VZEROUPPER()
	build.RET()
}

// field returns the address of a field, which may be within other fields.
func (a arguments) field(path ...string) operand.Mem {
	c := a.Component
	for _, name := range path {
		c = c.Field(name)
	}
	return address(c)
}

func address(c gotypes.Component) operand.Mem {
	basic, err := c.Resolve()
	if err != nil {
		log.Fatal(err)
	}
	return basic.Addr
}

// get loads a field of eight bytes.
func (a arguments) get(path ...string) reg.GPVirtual { return copyOf(a.field(path...)) }

func copyOf(source operand.Op) reg.GPVirtual {
	r := build.GP64()
	build.MOVQ(source, r)
	return r
}

func zeroed() reg.GPVirtual {
	r := build.GP64()
	build.XORQ(r, r)
	return r
}

func at(base reg.Register) operand.Mem { return operand.Mem{Base: base} }

func imm(n int) operand.Op { return operand.I32(n) }
