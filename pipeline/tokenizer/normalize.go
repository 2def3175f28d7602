package tokenizer

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A normalizer rewrites text before it is split. Only a pattern that takes too long makes it fail.
type normalizer func(text string) (string, error)

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func newNormalizer(c *component) (normalizer, error) {
	if c == nil {
		c = &component{Type: "Sequence"}
	}
	var rewrite func(string) string
	switch c.Type {
	case "Sequence":
		steps, err := each(c.Normalizers, newNormalizer)
		return func(text string) (_ string, err error) {
			for i := 0; i < len(steps) && err == nil; i++ {
				text, err = steps[i](text)
			}
			return text, err
		}, err
	case "Replace":
		find, err := newPattern(c)
		return func(text string) (string, error) { return find.replace(text, c.Content) }, err
	case "Precompiled":
		table, err := newCharsmap(c.Charsmap)
		if err != nil {
			return nil, err
		}
		rewrite = table.normalize
	case "NFC", "NFD", "NFKC", "NFKD":
		rewrite = func(text string) string { return normalForm(normalForms[c.Type], text) }
	case "BertNormalizer":
		rewrite = c.normalizeAsBERT
	case "Lowercase":
		rewrite = lowercase
	case "StripAccents":
		rewrite = func(text string) string { return without(text, isMark) }
	case "Nmt":
		rewrite = func(text string) string { return strings.Map(cleanAsNMT, text) }
	case "ByteLevel":
		rewrite = spellBytes
	case "Strip":
		rewrite = c.strip
	case "Prepend":
		rewrite = func(text string) string {
			if text == "" {
				return ""
			}
			return c.Prepend + text
		}
	default:
		return nil, unknown("normalizer", c.Type)
	}
	return func(text string) (string, error) { return rewrite(text), nil }, nil
}

func (c *component) strip(text string) string {
	if c.StripLeft {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	if c.StripRight {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	}
	return text
}

func (c *component) normalizeAsBERT(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		switch {
		case c.CleanText && (r == unicode.ReplacementChar || isControl(r)):
		case c.CleanText && unicode.IsSpace(r):
			out.WriteByte(' ')
		case c.HandleChineseChars && r > unicode.MaxLatin1 && unicode.Is(ideographs, r):
			out.WriteString(" " + string(r) + " ")
		default:
			out.WriteRune(r)
		}
	}
	text = out.String()
	if c.StripAccents == nil && c.Lowercase || c.StripAccents != nil && *c.StripAccents {
		text = without(normalForm(norm.NFD, text), isAccent)
	}
	if c.Lowercase {
		text = lowercase(text)
	}
	return text
}

func cleanAsNMT(r rune) rune {
	switch {
	case strings.ContainsRune("\t\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\u2028\u2029\u2581\ufeff\ufffd", r):
		return ' '
	case r > 0 && r < ' ', r == 0x7F, r == 0x8F, r == 0x9F:
		return -1
	}
	return r
}
