package tokenizer_test

import (
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/pipeline/tokenizer"
)

const (
	wordPiece = `{
		"added_tokens": [{"id": 1, "content": "[CLS]", "special": true}, {"id": 2, "content": "[SEP]", "special": true}],
		"normalizer": {"type": "BertNormalizer", "clean_text": true, "lowercase": true},
		"pre_tokenizer": {"type": "BertPreTokenizer"},
		"model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
			"vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "cafe": 3, "##s": 4, "!": 5, "a": 6, "##a": 7}},
		"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
		"decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true}}`
	byteLevel = `{
		"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"},
		"model": {"vocab": {"a": 0, "Ġ": 1, "aa": 2, "Ġa": 3, "Ã": 4, "©": 5, "ĠĠ": 6}, "merges": ["a a", ["Ġ", "a"], "Ġ Ġ"]}}`
	fallback = `{
		"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false},
		"model": {"type": "BPE", "byte_fallback": true, "fuse_unk": true, "unk_token": "<unk>",
			"vocab": {"<unk>": 0, "▁": 1, "a": 2, "▁a": 3, "<0xC3>": 4, "<0xA9>": 5}, "merges": ["▁ a"]},
		"decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
			{"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1}]}}`
	unigram = `{
		"normalizer": {"type": "NFKC"}, "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"}, "decoder": {"type": "Metaspace", "replacement": "▁"},
		"model": {"unk_id": 0, "vocab": [["<unk>", 0.0], ["▁", -1.0], ["a", -2.0], ["▁aa", -9.0], ["aa", -3.0], ["é", -4.0]]}}`
)

func Example() {
	t, err := tokenizer.Parse([]byte(wordPiece))
	if err != nil {
		log.Fatal(err)
	}
	encoding, _ := t.EncodePair("Cafés!", "a a a a", tokenizer.Options{MaxTokens: 8})
	fmt.Println(encoding.IDs, encoding.Types)
	fmt.Println(t.Decode(encoding.IDs))
	// Output:
	// [1 3 4 2 6 6 6 2] [0 0 0 0 1 1 1 1]
	// cafes a a a <nil>
}

func TestEachFamilyEncodesAndDecodes(t *testing.T) {
	for _, c := range []struct {
		file, text, back string
		ids              []int
	}{
		{wordPiece, "CAFÉS\u200b cafex![SEP]", "cafes [UNK]!", []int{1, 3, 4, 0, 5, 2, 2}},
		{byteLevel, "aaa   aé", "aaa   aé", []int{2, 0, 6, 3, 4, 5}},
		{fallback, "aé a東京", "aé a<unk>", []int{3, 4, 5, 3, 0}},
		{unigram, "ａa xye\u0301", "aa <unk>é", []int{1, 4, 1, 0, 5}},
	} {
		tok := kit.Must(tokenizer.Parse([]byte(c.file)))(t)
		ids := kit.Must(tok.Encode(c.text, tokenizer.Options{}))(t).IDs
		if back := kit.Must(tok.Decode(ids))(t); !slices.Equal(ids, c.ids) || back != c.back {
			t.Errorf("%q gives %v and %q, not %v and %q", c.text, ids, back, c.ids, c.back)
		}
	}
}

func TestAStreamGivesWholeCharactersAndTheSpaceAfterAPrompt(t *testing.T) {
	tok := kit.Must(tokenizer.Parse([]byte(fallback)))(t)
	if got, want := streamed(t, tok, []int{3, 4, 5}, []int{3, 4, 5, 4}), []string{" a", "", "é", "", "\ufffd"}; !slices.Equal(got, want) {
		t.Errorf("the pieces are %q, not %q", got, want)
	}
}

func TestWhatIsNotKnownIsAnError(t *testing.T) {
	for _, known := range []string{"BertNormalizer", "BertPreTokenizer", "BertProcessing", `WordPiece", "unk`, `WordPiece", "prefix`} {
		kit.Refused[error](t, kit.Err(tokenizer.Parse([]byte(strings.Replace(wordPiece, known, "New"+known, 1)))), `"New`, "not supported")
	}
	kit.Refused[error](t, kit.Err(tokenizer.Parse([]byte(strings.Replace(byteLevel, `"a a"`, `"a b"`, 1)))), "not in the vocabulary")
	kit.Refused[error](t, kit.Err(tokenizer.Parse([]byte(`{}`))), "no vocabulary")
}

var longTexts = map[string]string{"word": "a", "spaces": " ", "marks": "\u0301\u0316", "words": "aa é "}

// BenchmarkLongText shows that the time for each byte does not grow with the text.
func BenchmarkLongText(b *testing.B) {
	for family, file := range map[string]string{"WordPiece": wordPiece, "ByteLevel": byteLevel, "Fallback": fallback, "Unigram": unigram} {
		tok := kit.Must(tokenizer.Parse([]byte(file)))(b)
		for kind, unit := range longTexts {
			for _, size := range []int{10_000, 1_000_000} {
				b.Run(fmt.Sprint(family, "/", kind, "/", size), func(b *testing.B) {
					text := strings.Repeat(unit, size/len(unit))
					b.SetBytes(int64(len(text)))
					for b.Loop() {
						kit.Must(tok.Encode(text, tokenizer.Options{}))(b)
					}
				})
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, file := range []string{wordPiece, byteLevel, fallback, unigram} {
		f.Add(file, "Café  aa[SEP]")
	}
	f.Fuzz(func(t *testing.T, file, text string) {
		tok, err := tokenizer.Parse([]byte(file))
		if err != nil {
			return
		}
		if encoding, err := tok.EncodePair(text, text, tokenizer.Options{MaxTokens: 9}); err == nil {
			if _, err := tok.Decode(encoding.IDs); err == nil && len(encoding.IDs) != len(encoding.Types) {
				t.Errorf("%d ids have %d types", len(encoding.IDs), len(encoding.Types))
			}
		}
	})
}
