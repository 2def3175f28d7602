package tokenizer

import (
	"cmp"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// A decoder rewrites tokens, in place, so that together they are the text.
type decoder func(tokens []string) ([]string, error)

// Decode returns the text of some ids. It leaves out special tokens, and ids that the vocabulary lacks.
func (t *Tokenizer) Decode(ids []int) (string, error) {
	t = cmp.Or(t, &Tokenizer{})
	if t.decode == nil {
		return "", errNotParsed
	}
	tokens := make([]string, 0, len(ids))
	for _, id := range ids {
		if t.shows(id) {
			tokens = append(tokens, t.tokens[id])
		}
	}
	tokens, err := t.decode(tokens)
	return strings.Join(tokens, ""), err
}

func (t *Tokenizer) shows(id int) bool {
	_, present := t.tokens[id]
	return present && !t.special[id]
}

func newDecoder(c *component) (decoder, error) {
	if c == nil {
		return together(func(tokens []string) []string { return []string{strings.Join(tokens, " ")} }), nil
	}
	switch c.Type {
	case "Sequence":
		steps, err := each(c.Decoders, newDecoder)
		return func(tokens []string) (_ []string, err error) {
			for i := 0; i < len(steps) && err == nil; i++ {
				tokens, err = steps[i](tokens)
			}
			return tokens, err
		}, err
	case "Replace":
		find, err := newPattern(c)
		return func(tokens []string) (_ []string, err error) {
			for i := 0; i < len(tokens) && err == nil; i++ {
				tokens[i], err = find.replace(tokens[i], c.Content)
			}
			return tokens, err
		}, err
	case "ByteLevel":
		return readBytes, nil
	case "ByteFallback":
		return together(joinBytes), nil
	case "Fuse":
		return together(func(tokens []string) []string { return []string{strings.Join(tokens, "")} }), nil
	case "WordPiece":
		return oneByOne(c.joinWordPiece), nil
	case "Strip":
		return oneByOne(c.stripToken), nil
	case "BPEDecoder":
		return oneByOne(func(token string, _, last bool) string { return markToSpace(token, c.Suffix, last) }), nil
	case "Metaspace":
		scheme, err := c.prependScheme()
		return oneByOne(func(token string, first, _ bool) string {
			return markToSpace(token, c.Replacement, first && scheme != "never")
		}), err
	}
	return nil, unknown("decoder", c.Type)
}

func together(rewrite func([]string) []string) decoder {
	return func(tokens []string) ([]string, error) { return rewrite(tokens), nil }
}

func oneByOne(rewrite func(token string, first, last bool) string) decoder {
	return func(tokens []string) ([]string, error) {
		for i, token := range tokens {
			tokens[i] = rewrite(token, i == 0, i == len(tokens)-1)
		}
		return tokens, nil
	}
}

func markToSpace(token, mark string, drop bool) string {
	if drop {
		return strings.ReplaceAll(token, mark, "")
	}
	return strings.ReplaceAll(token, mark, " ")
}

var unspaced = strings.NewReplacer(" .", ".", " ?", "?", " !", "!", " ,", ",", " ' ", "'", " n't", "n't", " 'm", "'m", " do not", " don't", " 's", "'s", " 've", "'ve", " 're", "'re")

func (c *component) joinWordPiece(token string, first, _ bool) string {
	if rest, continues := strings.CutPrefix(token, c.Prefix); !first && continues {
		token = rest
	} else if !first {
		token = " " + token
	}
	if c.Cleanup {
		return unspaced.Replace(token)
	}
	return token
}

func (c *component) stripToken(token string, _, _ bool) string {
	for range min(c.Start, len(token)) {
		token = strings.TrimPrefix(token, c.Content)
	}
	for range min(c.Stop, len(token)) {
		token = strings.TrimSuffix(token, c.Content)
	}
	return token
}

// readBytes undoes spellBytes. A token with other characters, as an added one may have, stands for itself.
func readBytes(tokens []string) ([]string, error) {
	var bytes []byte
	for _, token := range tokens {
		before := len(bytes)
		for _, r := range token {
			b, spelled := charBytes[r]
			if !spelled {
				bytes = append(bytes[:before], token...)
				break
			}
			bytes = append(bytes, b)
		}
	}
	text, err := unicode.UTF8.NewDecoder().Bytes(bytes) // which marks what is not UTF-8
	return []string{string(text)}, err
}

// joinBytes turns each run of tokens such as <0x41> into text.
func joinBytes(tokens []string) (joined []string) {
	var run []byte
	flush := func() {
		if !utf8.Valid(run) {
			joined = append(joined, strings.Repeat(string(utf8.RuneError), len(run)))
		} else if len(run) > 0 {
			joined = append(joined, string(run))
		}
		run = run[:0]
	}
	for _, token := range tokens {
		if len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") && token[5] == '>' {
			if longer, err := hex.AppendDecode(run, []byte(token[3:5])); err == nil {
				run = longer
				continue
			}
		}
		flush()
		joined = append(joined, token)
	}
	flush()
	return joined
}
