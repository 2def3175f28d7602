package tokenizer

import (
	"cmp"
	"strings"
	"unicode"
)

// A splitter is a pre-tokenizer. It gives the words of a piece, none of them empty, to emit.
type splitter func(p piece, emit func(piece) error) error

// gpt2Words is the pattern that every byte-level tokenizer has unless it brings its own.
const gpt2Words = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

func newSplitter(c *component) (splitter, error) {
	if c == nil {
		return whole, nil
	}
	spaces := splitAt(eachRune(unicode.IsSpace), removed, false)
	switch c.Type {
	case "Sequence":
		steps, err := each(c.Pretokenizers, newSplitter)
		return chain(steps...), err
	case "BertPreTokenizer":
		return chain(spaces, splitAt(eachRune(isPunctuation), isolated, false)), nil
	case "WhitespaceSplit":
		return spaces, nil
	case "Whitespace":
		return chain(spaces, splitAt(eachRune(isWord), contiguous, false)), nil
	case "CharDelimiterSplit":
		return splitAt(literal(c.Delimiter), removed, false), nil
	case "Digits":
		if c.IndividualDigits {
			return splitAt(eachRune(isNumber), isolated, false), nil
		}
		return splitAt(eachRune(isNumber), contiguous, false), nil
	case "Punctuation":
		how, err := parseBehavior(cmp.Or(c.Behavior, "Isolated"))
		return splitAt(eachRune(isPunctuation), how, false), err
	case "Split":
		how, err := parseBehavior(c.Behavior)
		if err != nil {
			return nil, err
		}
		find, err := newPattern(c)
		return splitAt(find, how, c.Invert), err
	case "Metaspace":
		return newMetaspace(c)
	case "ByteLevel":
		return newByteLevel(c)
	}
	return nil, unknown("pre-tokenizer", c.Type)
}

func whole(p piece, emit func(piece) error) error { return emit(p) }

func chain(steps ...splitter) splitter {
	if len(steps) == 0 {
		return whole
	}
	if len(steps) == 1 {
		return steps[0]
	}
	rest := chain(steps[1:]...)
	return func(p piece, emit func(piece) error) error {
		return steps[0](p, func(word piece) error { return rest(word, emit) })
	}
}

// A behavior says what becomes of the delimiters.
type behavior string

const (
	removed      behavior = "Removed"
	isolated     behavior = "Isolated"
	withPrevious behavior = "MergedWithPrevious"
	withNext     behavior = "MergedWithNext"
	contiguous   behavior = "Contiguous"
)

func parseBehavior(name string) (behavior, error) {
	switch how := behavior(name); how {
	case removed, isolated, withPrevious, withNext, contiguous:
		return how, nil
	}
	return "", unknown("way to split", name)
}

// joins reports whether two neighbouring spans, each a delimiter or not, are one word.
func (how behavior) joins(before, after bool) bool {
	return how == withPrevious && !before && after || how == withNext && before && !after || how == contiguous && before == after
}

// splitAt takes a pattern's matches as the delimiters, or with invert the text between them.
func splitAt(find pattern, how behavior, invert bool) splitter {
	return func(p piece, emit func(piece) error) error {
		matches, err := find(p.text)
		start, end, endsInDelimiter := 0, 0, false // of the word so far
		flush := func() {
			if err == nil && start < end && (how != removed || !endsInDelimiter) {
				err = emit(p.slice(start, end))
			}
			start = end
		}
		extend := func(to int, delimiter bool) {
			if !how.joins(endsInDelimiter, delimiter) {
				flush()
			}
			end, endsInDelimiter = to, delimiter
		}
		for _, match := range matches {
			if end < match[0] {
				extend(match[0], invert)
			}
			extend(match[1], !invert)
		}
		if end < len(p.text) {
			extend(len(p.text), invert)
		}
		flush()
		return err
	}
}

// prependScheme says which pieces a Metaspace starts with its mark.
func (c *component) prependScheme() (string, error) {
	switch scheme := cmp.Or(c.PrependScheme, "always"); {
	case !unlessOff(c.AddPrefixSpace):
		return "never", nil
	case scheme == "always" || scheme == "first" || scheme == "never":
		return scheme, nil
	}
	return "", unknown("prepend_scheme", c.PrependScheme)
}

func newMetaspace(c *component) (splitter, error) {
	scheme, err := c.prependScheme()
	words := whole
	if unlessOff(c.Split) {
		words = splitAt(literal(c.Replacement), withNext, false)
	}
	return func(p piece, emit func(piece) error) error {
		p.text = strings.ReplaceAll(p.text, " ", c.Replacement)
		if (scheme == "always" || scheme == "first" && p.first) && !strings.HasPrefix(p.text, c.Replacement) {
			p.text = c.Replacement + p.text
		}
		return words(p, emit)
	}, err
}

func newByteLevel(c *component) (splitter, error) {
	words := whole
	if unlessOff(c.UseRegex) {
		find, err := expression(gpt2Words)
		if err != nil {
			return nil, err
		}
		words = splitAt(find, isolated, false)
	}
	return func(p piece, emit func(piece) error) error {
		if unlessOff(c.AddPrefixSpace) && !strings.HasPrefix(p.text, " ") {
			p.text = " " + p.text
		}
		return words(p, func(word piece) error { return emit(piece{spellBytes(word.text), word.first}) })
	}, nil
}

// A byte-level vocabulary writes each byte as a visible character: itself if it is one, and otherwise the next from U+0100 on.
var byteChars, charBytes = func() (chars [256]rune, bytes map[rune]byte) {
	bytes = map[rune]byte{}
	spare := rune(0x100)
	for b := range rune(256) {
		if chars[b] = b; b <= ' ' || b >= 0x7F && b <= 0xA0 || b == 0xAD {
			chars[b] = spare
			spare++
		}
		bytes[chars[b]] = byte(b)
	}
	return chars, bytes
}()

func spellBytes(text string) string {
	var out strings.Builder
	out.Grow(2 * len(text))
	for i := range len(text) {
		out.WriteRune(byteChars[text[i]])
	}
	return out.String()
}
