package serve

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is a protocol buffer, which is read where it lies. Generated types would copy every
// tensor, and their names would clash with those of any client in the same program.
type message []byte

var errMalformed = badRequest("the request is not a well-formed message")

type field struct {
	number   protowire.Number
	encoding protowire.Type
	bytes    message // of a string, a message or a packed list; otherwise nil
	encoded  []byte  // of any other value
}

// fields stops at anything malformed.
func (m message) fields() iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := m; len(rest) > 0; {
			number, encoding, length := protowire.ConsumeField(rest)
			if length < 0 {
				return
			}
			_, _, tag := protowire.ConsumeTag(rest)
			f := field{number: number, encoding: encoding, encoded: rest[tag:length]}
			if encoding == protowire.BytesType {
				f.bytes, _ = protowire.ConsumeBytes(f.encoded)
			}
			if rest = rest[length:]; !yield(f) {
				return
			}
		}
	}
}

func (m message) isWellFormed() bool {
	for len(m) > 0 {
		_, _, length := protowire.ConsumeField(m)
		if length < 0 {
			return false
		}
		m = m[length:]
	}
	return true
}

// values returns the bits of a field's number, or of each in its packed list.
func (f field) values(encoding protowire.Type) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		rest := []byte(f.bytes)
		if f.encoding == encoding {
			rest = f.encoded
		}
		for len(rest) > 0 {
			var bits uint64
			var length int
			switch encoding {
			case protowire.Fixed32Type:
				narrow, n := protowire.ConsumeFixed32(rest)
				bits, length = uint64(narrow), n
			case protowire.Fixed64Type:
				bits, length = protowire.ConsumeFixed64(rest)
			default:
				bits, length = protowire.ConsumeVarint(rest)
			}
			if length < 0 || !yield(bits) {
				return
			}
			rest = rest[length:]
		}
	}
}

// last returns the field that counts among those with one number.
func (m message) last(number protowire.Number) (found field) {
	for f := range m.fields() {
		if f.number == number {
			found = f
		}
	}
	return found
}

func (m message) text(number protowire.Number) string { return string(m.last(number).bytes) }

func (m message) number(number protowire.Number) uint64 {
	bits, _ := protowire.ConsumeVarint(m.last(number).encoded)
	return bits
}

func (m message) with(number protowire.Number, inner []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), inner)
}

func (m message) withText(number protowire.Number, text string) message {
	return m.with(number, []byte(text))
}

func (m message) withNumber(number protowire.Number, n int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), uint64(n))
}

func (m message) withBool(number protowire.Number, truth bool) message {
	return m.withNumber(number, int64(protowire.EncodeBool(truth)))
}

func (m message) withSizes(number protowire.Number, sizes []int) message {
	for _, size := range sizes {
		m = m.withNumber(number, int64(size))
	}
	return m
}
