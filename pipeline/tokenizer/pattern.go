package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// A pattern returns the start and end, in bytes, of each match in a text.
type pattern func(text string) ([][2]int, error)

// matchLimit bounds one match, as a pattern with look-ahead needs an engine that backtracks.
const matchLimit = 5 * time.Second

func newPattern(c *component) (pattern, error) {
	switch {
	case c.Pattern.Regex != nil:
		return expression(*c.Pattern.Regex)
	case c.Pattern.String != nil:
		return literal(*c.Pattern.String), nil
	}
	return nil, fmt.Errorf("a %s has no pattern", c.Type)
}

func literal(sought string) pattern {
	return func(text string) (matches [][2]int, _ error) {
		for at := 0; sought != ""; {
			i := strings.Index(text[at:], sought)
			if i < 0 {
				break
			}
			at += i + len(sought)
			matches = append(matches, [2]int{at - len(sought), at})
		}
		return matches, nil
	}
}

// eachRune matches single characters.
func eachRune(is func(rune) bool) pattern {
	return func(text string) (matches [][2]int, _ error) {
		for i, r := range text {
			if is(r) {
				matches = append(matches, [2]int{i, i + utf8.RuneLen(r)})
			}
		}
		return matches, nil
	}
}

// quantified matches a class, an escape or a character, then its quantifier, then the + that makes that possessive.
var quantified = regexp.MustCompile(`(\[(?:\\.|[^\]\\])*\]|\\[pP]\{[^}]*\}|\\.|[^()\[\\])(?:([?*+])(\+)?)?`)

// expression compiles a pattern in Oniguruma's syntax.
func expression(source string) (pattern, error) {
	atomic := quantified.ReplaceAllStringFunc(source, func(atom string) string {
		if parts := quantified.FindStringSubmatch(atom); parts[3] != "" {
			return "(?>" + parts[1] + parts[2] + ")"
		}
		return atom
	})
	compiled, err := regexp2.Compile(atomic, regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(-1)) // a word may be any length
	if err != nil {
		return nil, fmt.Errorf("the pattern %.200q is not supported: %w", source, err)
	}
	compiled.MatchTimeout = matchLimit
	return func(text string) ([][2]int, error) {
		found, err := compiled.FindAllStringIndex(strings.Map(standIn, text), -1)
		if err != nil { // whose message has the whole text
			return nil, errors.New("the tokenizer's pattern takes too long on this text")
		}
		matches := make([][2]int, len(found))
		for i, match := range found {
			matches[i] = [2]int(match)
		}
		return matches, nil
	}, nil
}

func (find pattern) replace(text, replacement string) (string, error) {
	matches, err := find(text)
	if len(matches) == 0 {
		return text, err
	}
	var out strings.Builder
	done := 0
	for _, match := range matches {
		out.WriteString(text[done:match[0]])
		out.WriteString(replacement)
		done = match[1]
	}
	out.WriteString(text[done:])
	return out.String(), nil
}
