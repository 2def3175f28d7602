package cuda

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/backend/cuda/internal/kernel"
	"github.com/trident-compiler/trident/internal/plan"
)

// This file lets the engines of one model share their constants, which it knows by their contents.

// An identity covers all that decides the bytes of a constant.
type identity [sha256.Size]byte

// A block is one allocation of constants. It never changes once it is on the shelf.
type block struct {
	gpu       *driver.GPU
	address   uint64
	bytes     int64
	addresses map[identity]uint64
	users     int
}

var (
	shelf struct {
		sync.Mutex
		blocks []*block
	}
	hashSeed = rand.Uint64() // so that no file can be made to collide with another
)

// identify returns the identity of each of the constants that calls read. Those that one recipe
// packs are all in one block or all absent from it, since each identity covers the whole recipe.
func identify(recipes []*kernel.Recipe, kept []*plan.Buffer) map[*plan.Buffer]identity {
	known, isKept := map[*plan.Buffer]identity{}, map[*plan.Buffer]bool{}
	of := func(b *plan.Buffer) identity {
		if _, done := known[b]; !done && b.Data != nil {
			known[b] = sha256.Sum256(fmt.Append(nil, len(b.Data.Bytes()), xxh3.Hash128Seed(b.Data.Bytes(), hashSeed)))
		}
		return known[b]
	}
	for _, b := range kept {
		isKept[b] = true
		of(b)
	}
	for _, recipe := range recipes {
		var work []byte
		for _, k := range recipe.Packing {
			work = fmt.Appendln(work, len(k.Source), k.Source, k.Entry, k.Args(kernel.Header{}, nil, nil), k.Blocks(nil))
			for _, p := range k.Pointers {
				work = fmt.Appendln(work, of(p.Buffer), slices.Index(recipe.Packed, p.Buffer), p.Buffer.DType, p.Offset)
			}
		}
		for _, b := range recipe.Packed {
			work = fmt.Appendln(work, b.Count, isKept[b])
		}
		for i, b := range recipe.Packed {
			known[b] = sha256.Sum256(fmt.Append(work, i))
		}
	}
	return known
}

// borrow gives an address to the constants that other engines have placed, and returns the others.
// It passes over a block of which it needs less than half, since it would keep all of it alive.
func (d *device) borrow(kept []*plan.Buffer, identities map[*plan.Buffer]identity) (missing []*plan.Buffer) {
	shelf.Lock()
	defer shelf.Unlock()
	missing = slices.Clone(kept)
	for _, candidate := range shelf.blocks {
		useful := int64(0)
		for _, b := range missing {
			if _, found := candidate.addresses[identities[b]]; found {
				useful += footprint(b).Eval(nil)
			}
		}
		if candidate.gpu != d.gpu || 2*useful < candidate.bytes {
			continue
		}
		candidate.users++
		d.blocks = append(d.blocks, candidate)
		missing = slices.DeleteFunc(missing, func(b *plan.Buffer) bool {
			address, found := candidate.addresses[identities[b]]
			if found {
				d.constants[b] = address
			}
			return found
		})
	}
	return missing
}

// offer puts a block that has been filled on the shelf.
func (b *block) offer() {
	shelf.Lock()
	defer shelf.Unlock()
	shelf.blocks = append(shelf.blocks, b)
}

// leave reports whether the caller was the block's last user, and so must free it.
func (b *block) leave() bool {
	shelf.Lock()
	defer shelf.Unlock()
	if b.users--; b.users > 0 {
		return false
	}
	shelf.blocks = slices.DeleteFunc(shelf.blocks, func(other *block) bool { return other == b })
	return true
}
