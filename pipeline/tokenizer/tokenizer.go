// Package tokenizer turns text into a model's token ids and back, as a Hugging Face tokenizer.json says.
//
// It has WordPiece, BPE (byte-level, or with byte fallback), Unigram and WordLevel. A component that it does
// not know is an error. The file's own truncation and padding are not applied, as they are not by transformers.
package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// A Tokenizer never changes, and may be used from any number of goroutines.
type Tokenizer struct {
	raw, normalized addedTokens // those matched before normalizing, and after
	normalize       normalizer
	split           splitter
	model           model
	single, pair    template
	decode          decoder
	tokens          map[int]string
	special         map[int]bool
}

// An Encoding is the tokens of one text or pair.
type Encoding struct {
	IDs []int
	// Types says which text of a pair each token belongs to, for models that tell them apart.
	Types []int
}

// Options change how text is encoded. The zero value adds the model's special tokens, and cuts nothing.
type Options struct {
	// Bare leaves out the special tokens that the model puts around a text.
	Bare bool
	// MaxTokens, if not 0, cuts the text so that the whole encoding has at most so many tokens.
	// Of a pair, the longer text loses tokens first.
	MaxTokens int
	// CutStart makes MaxTokens drop the start of a text, in place of its end.
	CutStart bool
}

// A file is a tokenizer.json.
type file struct {
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    *component   `json:"normalizer"`
	PreTokenizer  *component   `json:"pre_tokenizer"`
	Model         modelSpec    `json:"model"`
	PostProcessor *component   `json:"post_processor"`
	Decoder       *component   `json:"decoder"`
}

// Parse reads the contents of a tokenizer.json.
func Parse(data []byte) (*Tokenizer, error) {
	var f file
	if err := json.Unmarshal(data, &f); err != nil {
		return nil, fmt.Errorf("not a tokenizer.json: %w", err)
	}
	t := &Tokenizer{special: map[int]bool{}}
	var errs [5]error
	t.model, t.tokens, errs[0] = newModel(&f.Model)
	t.normalize, errs[1] = newNormalizer(f.Normalizer)
	t.split, errs[2] = newSplitter(f.PreTokenizer)
	t.single, t.pair, errs[3] = newTemplates(f.PostProcessor)
	t.decode, errs[4] = newDecoder(f.Decoder)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	for _, token := range f.AddedTokens {
		t.special[token.ID] = token.Special
		set := &t.raw
		if token.Normalized {
			var err error
			if token.Content, err = t.normalize(token.Content); err != nil {
				return nil, err
			}
			set = &t.normalized
		}
		set.add(token)
		t.tokens[token.ID] = token.Content
	}
	return t, nil
}

// Encode returns the tokens of a text, which must be UTF-8.
func (t *Tokenizer) Encode(text string, options Options) (Encoding, error) {
	t = cmp.Or(t, &Tokenizer{})
	return t.encode(t.single, options, text)
}

// EncodePair returns the tokens of two texts that a model reads together, such as a query and a document.
func (t *Tokenizer) EncodePair(first, second string, options Options) (Encoding, error) {
	t = cmp.Or(t, &Tokenizer{})
	return t.encode(t.pair, options, first, second)
}

func (t *Tokenizer) encode(layout template, options Options, texts ...string) (Encoding, error) {
	if t.model == nil {
		return Encoding{}, errNotParsed
	}
	var sequences [2][]int
	for i, text := range texts {
		var err error
		if sequences[i], err = t.ids(text); err != nil {
			return Encoding{}, err
		}
	}
	if options.MaxTokens != 0 {
		room := options.MaxTokens
		if !options.Bare {
			room -= layout.specials()
		}
		if room < 0 {
			return Encoding{}, fmt.Errorf("a limit of %d tokens leaves no room for the special ones", options.MaxTokens)
		}
		sequences = truncate(sequences, room, options.CutStart)
	}
	return layout.fill(sequences, options.Bare), nil
}

var errNotParsed = errors.New("the tokenizer was not made by Parse")

func (t *Tokenizer) ids(text string) ([]int, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("the text is not UTF-8\n  fix: convert it from the encoding that it was saved in")
	}
	ids := make([]int, 0, len(text)/4+1)
	found := func(id int) { ids = append(ids, id) }
	word := func(p piece) (err error) {
		ids, err = t.model.appendIDs(ids, p.text)
		return err
	}
	err := t.raw.cut(piece{text, true}, found, func(p piece) (err error) {
		if p.text, err = t.normalize(p.text); err != nil {
			return err
		}
		return t.normalized.cut(p, found, func(p piece) error { return t.split(p, word) })
	})
	return ids, err
}

// A piece is part of a text.
type piece struct {
	text  string
	first bool // it starts the whole text
}

func (p piece) slice(from, to int) piece { return piece{p.text[from:to], p.first && from == 0} }

// A component is any normalizer, pre-tokenizer, post-processor or decoder. Its Type says which fields count.
type component struct {
	Type string

	Normalizers, Pretokenizers, Processors, Decoders []*component

	Pattern                             struct{ String, Regex *string }
	Content, Prepend, Replacement       string
	Behavior, Delimiter, Prefix, Suffix string
	Invert, Lowercase, Cleanup          bool
	Start, Stop                         int
	Split                               *bool
	CleanText                           bool   `json:"clean_text"`
	HandleChineseChars                  bool   `json:"handle_chinese_chars"`
	StripAccents                        *bool  `json:"strip_accents"`
	StripLeft                           bool   `json:"strip_left"`
	StripRight                          bool   `json:"strip_right"`
	Charsmap                            []byte `json:"precompiled_charsmap"`
	AddPrefixSpace                      *bool  `json:"add_prefix_space"`
	UseRegex                            *bool  `json:"use_regex"`
	PrependScheme                       string `json:"prepend_scheme"`
	IndividualDigits                    bool   `json:"individual_digits"`

	Single, Pair  []struct{ SpecialToken, Sequence *templateItem }
	SpecialTokens map[string]struct{ IDs []int } `json:"special_tokens"`
	Cls, Sep      [2]any
}

func unknown(kind, name string) error {
	return fmt.Errorf("the %s %.64q is not supported", kind, name)
}

// unlessOff reads a setting that is on by default.
func unlessOff(setting *bool) bool { return setting == nil || *setting }

// each builds the members of a sequence.
func each[T any](components []*component, build func(*component) (T, error)) ([]T, error) {
	built := make([]T, len(components))
	for i, c := range components {
		var err error
		if built[i], err = build(c); err != nil {
			return nil, err
		}
	}
	return built, nil
}
