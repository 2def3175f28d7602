package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// A model cuts one word into the tokens of its vocabulary.
type model interface {
	appendIDs(ids []int, word string) ([]int, error)
}

type modelSpec struct {
	Type         string
	Vocab        json.RawMessage
	Merges       []mergeSpec
	Dropout      float64
	UnknownToken string `json:"unk_token"`
	UnknownID    *int   `json:"unk_id"`
	Prefix       string `json:"continuing_subword_prefix"`
	Suffix       string `json:"end_of_word_suffix"`
	LongestWord  int    `json:"max_input_chars_per_word"`
	FuseUnknown  bool   `json:"fuse_unk"`
	ByteFallback bool   `json:"byte_fallback"`
	IgnoreMerges bool   `json:"ignore_merges"`
}

// kind returns the model's type, which older files leave to be told from its fields.
func (spec *modelSpec) kind() string {
	switch {
	case spec.Type != "":
		return spec.Type
	case spec.Merges != nil:
		return "BPE"
	case spec.LongestWord != 0:
		return "WordPiece"
	case spec.Vocab[0] == '[':
		return "Unigram"
	}
	return "WordLevel"
}

// newModel also returns the text of each id.
func newModel(spec *modelSpec) (m model, tokens map[int]string, err error) {
	if len(spec.Vocab) == 0 {
		return nil, nil, errors.New("the tokenizer has no vocabulary")
	}
	if spec.kind() == "Unigram" {
		return newUnigram(spec)
	}
	v := vocabulary{unknown: absent}
	if err := json.Unmarshal(spec.Vocab, &v.ids); err != nil {
		return nil, nil, fmt.Errorf("the vocabulary is damaged: %w", err)
	}
	if id, present := v.ids[spec.UnknownToken]; present {
		v.unknown = id
	}
	tokens = make(map[int]string, len(v.ids))
	for token, id := range v.ids {
		if id < 0 {
			return nil, nil, fmt.Errorf("the token %.64q has the id %d", token, id)
		}
		tokens[id] = token
	}
	switch spec.kind() {
	case "BPE":
		m, err = newBPE(spec, v)
	case "WordPiece":
		m = &wordPiece{v, spec.Prefix, spec.LongestWord}
	case "WordLevel":
		m = &wordLevel{v}
	default:
		err = unknown("model", spec.Type)
	}
	return m, tokens, err
}

const absent = -1

type vocabulary struct {
	ids     map[string]int
	unknown int // or absent
}

func (v vocabulary) appendUnknown(ids []int, text string) ([]int, error) {
	if v.unknown == absent {
		return nil, fmt.Errorf("the vocabulary has no token for %.32q, and none for the unknown", text)
	}
	return append(ids, v.unknown), nil
}

// appendBytes spells text in tokens such as <0x41>, if the vocabulary has all that it needs.
func (v vocabulary) appendBytes(ids []int, text string) (_ []int, ok bool) {
	before := len(ids)
	for i := range len(text) {
		id, present := v.ids[fmt.Sprintf("<0x%02X>", text[i])]
		if !present {
			return ids[:before], false
		}
		ids = append(ids, id)
	}
	return ids, true
}

type wordLevel struct{ vocabulary }

func (m *wordLevel) appendIDs(ids []int, word string) ([]int, error) {
	if id, present := m.ids[word]; present {
		return append(ids, id), nil
	}
	return m.appendUnknown(ids, word)
}

// A wordPiece takes the longest token that fits, again and again. If none does, the whole word is unknown.
type wordPiece struct {
	vocabulary
	prefix  string // of a token that does not start a word
	longest int    // word, in characters
}

func (m *wordPiece) appendIDs(ids []int, word string) ([]int, error) {
	if utf8.RuneCountInString(word) > m.longest {
		return m.appendUnknown(ids, word)
	}
	before := len(ids)
	for prefix, rest := "", word; rest != ""; prefix = m.prefix {
		marked := prefix + rest
		end := len(marked)
		for ; end > len(prefix); end-- {
			if id, present := m.ids[marked[:end]]; present {
				ids = append(ids, id)
				break
			}
		}
		if end == len(prefix) {
			return m.appendUnknown(ids[:before], word)
		}
		rest = marked[end:]
	}
	return ids, nil
}
