package tokenizer

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/rivo/uniseg"
)

// A charsmap is SentencePiece's precompiled normalizer: a double-array trie of byte sequences, whose
// values are offsets of replacements that each end in a zero.
type charsmap struct {
	units        []uint32
	replacements string
}

func newCharsmap(data []byte) (*charsmap, error) {
	if len(data) == 0 {
		return &charsmap{}, nil
	}
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, errors.New("the precompiled normalizer is cut short")
	}
	size := int(binary.LittleEndian.Uint32(data))
	m := &charsmap{units: make([]uint32, size/4), replacements: string(data[4+size:])}
	_, err := binary.Decode(data[4:], binary.LittleEndian, m.units)
	return m, err
}

// unit reads zero beyond the table, so that a damaged one only fails to match.
func (m *charsmap) unit(at uint32) uint32 {
	if uint64(at) >= uint64(len(m.units)) {
		return 0
	}
	return m.units[at]
}

// lookup returns the replacement of the shortest prefix of text that has one.
func (m *charsmap) lookup(text string) (string, bool) {
	const (
		valueFlag = 1 << 31
		leafFlag  = 1 << 8
	)
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	at := offset(m.unit(0))
	for i := 0; i < len(text) && text[i] != 0; i++ {
		at ^= uint32(text[i])
		unit := m.unit(at)
		if unit&(valueFlag|0xFF) != uint32(text[i]) {
			break
		}
		if at ^= offset(unit); unit&leafFlag != 0 {
			start := min(int(m.unit(at)&^valueFlag), len(m.replacements))
			replacement, _, _ := strings.Cut(m.replacements[start:], "\x00")
			return replacement, true
		}
	}
	return "", false
}

// normalize follows Hugging Face, not SentencePiece: a short grapheme is replaced whole if a prefix of it matches.
func (m *charsmap) normalize(text string) string {
	const shortGrapheme = 5
	var out strings.Builder
	out.Grow(len(text))
	for state := -1; text != ""; {
		var grapheme string
		grapheme, text, _, state = uniseg.FirstGraphemeClusterInString(text, state)
		if replacement, found := m.lookup(grapheme); found && len(grapheme) <= shortGrapheme {
			out.WriteString(replacement)
			continue
		}
		for _, r := range grapheme {
			if replacement, found := m.lookup(string(r)); found {
				out.WriteString(replacement)
			} else {
				out.WriteRune(r)
			}
		}
	}
	return out.String()
}
