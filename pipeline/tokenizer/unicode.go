package tokenizer

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// Hugging Face's categories and normal forms come from old versions of Unicode. The models were
// trained with those, so a later character must be left alone here too.
var (
	categorized  = rangetable.Assigned("8.0.0")
	normalizable = rangetable.Assigned("9.0.0")
)

// Its patterns, though, know Unicode 16, whose new letters and digits Go's tables lack.
var (
	newLetters = [][2]rune{
		{0x1C89, 0x1C8A}, {0xA7CB, 0xA7CD}, {0xA7DA, 0xA7DC}, {0x105C0, 0x105F3}, {0x10D4A, 0x10D65}, {0x10D6F, 0x10D85}, {0x10EC2, 0x10EC4},
		{0x11380, 0x11389}, {0x1138B, 0x1138B}, {0x1138E, 0x1138E}, {0x11390, 0x113B5}, {0x113B7, 0x113B7}, {0x113D1, 0x113D1}, {0x113D3, 0x113D3},
		{0x11BC0, 0x11BE0}, {0x13460, 0x143FA}, {0x16100, 0x1611D}, {0x16D40, 0x16D6C}, {0x18CFF, 0x18CFF}, {0x1E5D0, 0x1E5ED}, {0x1E5F0, 0x1E5F0},
		{0x2EBF0, 0x2EE5D},
	}
	newDigits = [][2]rune{
		{0x10D40, 0x10D49}, {0x116D0, 0x116E3}, {0x11BF0, 0x11BF9}, {0x16130, 0x16139}, {0x16D70, 0x16D79}, {0x1CCF0, 0x1CCF9}, {0x1E5F1, 0x1E5FA},
	}
)

// standIn returns, for a new letter or digit, an older one that has as many bytes.
func standIn(r rune) rune {
	holds := func(span [2]rune) bool { return span[0] <= r && r <= span[1] }
	switch {
	case r < newLetters[0][0]:
	case slices.ContainsFunc(newDigits, holds):
		return '\U0001D7CE'
	case slices.ContainsFunc(newLetters, holds):
		if utf8.RuneLen(r) == utf8.UTFMax {
			return '\U00010000'
		}
		return '\u1200'
	}
	return r
}

func isNumber(r rune) bool { return unicode.IsNumber(standIn(r)) }

// These characters have changed their category since.
const (
	oncePunctuation = "\u166d\U000111c9"
	onceAccent      = '\u1734'
	laterAccents    = "\u1885\u1886\ua9bd\U000111c9"
)

func isPunctuation(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsPunct(r) || unicode.IsSymbol(r)
	}
	return unicode.IsPunct(r) && unicode.Is(categorized, r) || strings.ContainsRune(oncePunctuation, r)
}

func isControl(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co) && unicode.Is(categorized, r)
}

func isAccent(r rune) bool {
	return r == onceAccent || r >= 0x300 && unicode.Is(unicode.Mn, r) && unicode.Is(categorized, r) && !strings.ContainsRune(laterAccents, r)
}

func isMark(r rune) bool {
	return unicode.IsMark(r) && unicode.Is(normalizable, r) && !strings.ContainsRune(oncePunctuation, r)
}

// isWord is the \w of Unicode's regular expressions.
func isWord(r rune) bool {
	return unicode.In(standIn(r), unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
}

// ideographs are the characters that BERT makes words of their own.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4DBF, Stride: 1}, {Lo: 0x4E00, Hi: 0x9FFF, Stride: 1}, {Lo: 0xF900, Hi: 0xFAFF, Stride: 1}},
	R32: []unicode.Range32{{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1}, {Lo: 0x2A700, Hi: 0x2B81F, Stride: 1}, {Lo: 0x2B920, Hi: 0x2CEAF, Stride: 1}, {Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1}},
}

// lowercase maps each character by itself, so a final sigma is not special.
func lowercase(text string) string {
	return strings.ToLower(strings.ReplaceAll(text, "\u0130", "i\u0307"))
}

func without(text string, unwanted func(rune) bool) string {
	return strings.Map(func(r rune) rune {
		if unwanted(r) {
			return -1
		}
		return r
	}, text)
}

// A classed is a character and its canonical combining class.
type classed struct {
	char  rune
	class uint8
}

// normalForm is form.String, but that puts a joiner into a run of more than 30 marks.
func normalForm(form norm.Form, text string) string {
	if form.QuickSpanString(text) == len(text) {
		return text
	}
	decomposition := norm.NFD
	if form == norm.NFKC || form == norm.NFKD {
		decomposition = norm.NFKD
	}
	chars := decompose(decomposition, text)
	if form != decomposition {
		chars = compose(chars)
	}
	out := make([]byte, 0, len(text))
	for _, c := range chars {
		out = utf8.AppendRune(out, c.char)
	}
	return string(out)
}

func decompose(form norm.Form, text string) []classed {
	chars := make([]classed, 0, len(text))
	for _, r := range text {
		if r < utf8.RuneSelf || !unicode.Is(normalizable, r) {
			chars = append(chars, classed{r, 0})
			continue
		}
		parts := form.String(string(r))
		for i, part := range parts {
			chars = append(chars, classed{part, form.PropertiesString(parts[i:]).CCC()})
		}
	}
	for start := 0; start < len(chars); start++ {
		end := start
		for end < len(chars) && chars[end].class != 0 {
			end++
		}
		slices.SortStableFunc(chars[start:end], func(a, b classed) int { return int(a.class) - int(b.class) })
		start = end
	}
	return chars
}

func compose(chars []classed) []classed {
	out, starter := chars[:0], -1
	for _, c := range chars {
		last := len(out) - 1
		if starter >= 0 && c.char >= 0x300 && (last == starter || out[last].class < c.class) && unicode.Is(normalizable, c.char) {
			pair := norm.NFC.String(string(out[starter].char) + string(c.char))
			if joined, size := utf8.DecodeRuneInString(pair); size == len(pair) && unicode.Is(normalizable, joined) {
				out[starter].char = joined
				continue
			}
		}
		if c.class == 0 {
			starter = len(out)
		}
		out = append(out, c)
	}
	return out
}
