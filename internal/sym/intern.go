package sym

import (
	"cmp"
	"encoding/binary"
	"runtime"
	"sync"
	"weak"

	"github.com/zeebo/xxh3"
)

// A digest stands for a structure. It is the same in every process, and so is the order of terms.
type digest xxh3.Uint128

func (d digest) compare(e digest) int {
	return cmp.Or(cmp.Compare(d.Hi, e.Hi), cmp.Compare(d.Lo, e.Lo))
}

func (d digest) appendTo(b []byte) []byte { return appendInts(b, int64(d.Hi), int64(d.Lo)) }

func appendInts(b []byte, ns ...int64) []byte {
	for _, n := range ns {
		b = binary.LittleEndian.AppendUint64(b, uint64(n))
	}
	return b
}

func (e Expr) digest() digest {
	b := appendInts(make([]byte, 0, 24), e.constant)
	if e.poly != nil {
		b = e.poly.hash.appendTo(b)
	}
	return digest(xxh3.Hash128(b))
}

func hashSymbol(s Symbol) digest {
	return digest(xxh3.Hash128(append(appendInts(nil, int64(kindSymbol), int64(s.ID), s.Min, s.Max), s.Name...)))
}

func hashAtom(k kind, a, b Expr) digest {
	return digest(xxh3.Hash128(b.digest().appendTo(a.digest().appendTo(appendInts(nil, int64(k))))))
}

// interned holds its polynomials weakly, so that a process that builds many models does not grow.
var interned = struct {
	sync.Mutex
	polys map[digest]weak.Pointer[poly]
}{polys: map[digest]weak.Pointer[poly]{}}

func intern(terms []term) *poly {
	text, weight := make([]byte, 0, 128), 0
	for _, t := range terms {
		text = appendInts(text, t.coef, int64(len(t.atoms)))
		for _, a := range t.atoms {
			text = a.hash.appendTo(text)
			weight = min(weight+1+a.a.Weight()+a.b.Weight(), 1<<30)
		}
	}
	hash := digest(xxh3.Hash128(text))

	interned.Lock()
	defer interned.Unlock()
	if p := interned.polys[hash].Value(); p != nil {
		return p
	}
	p := &poly{terms: terms, hash: hash, bounds: termBounds(terms), weight: weight}
	interned.polys[hash] = weak.Make(p)
	runtime.AddCleanup(p, forget, hash)
	return p
}

func forget(hash digest) {
	interned.Lock()
	defer interned.Unlock()
	if interned.polys[hash].Value() == nil {
		delete(interned.polys, hash)
	}
}
