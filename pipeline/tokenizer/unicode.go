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

func isPunctuation(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsPunct(r) || unicode.IsSymbol(r)
	}
	return unicode.IsPunct(r) && unicode.Is(categorized, r)
}

func isControl(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co) && unicode.Is(categorized, r)
}

func isAccent(r rune) bool {
	return r >= 0x300 && unicode.Is(unicode.Mn, r) && unicode.Is(categorized, r)
}

func isMark(r rune) bool { return unicode.IsMark(r) && unicode.Is(normalizable, r) }

// isWord is the \w of Unicode's regular expressions.
func isWord(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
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
