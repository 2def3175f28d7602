package pipeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trident-compiler/trident/pipeline/internal/arch"
	"github.com/trident-compiler/trident/pipeline/tokenizer"
)

const tokenizerSettings = "tokenizer_config.json"

func (s *source) tokenizer() (*tokenizer.Tokenizer, error) {
	data, err := s.read("tokenizer.json")
	if data == nil && err == nil {
		data, err = s.convertVocabulary()
	}
	if err != nil {
		return nil, err
	}
	return tokenizer.Parse(data)
}

// specialToken returns the text of a token such as "eos_token", which may be written as an object.
func (s *source) specialToken(key, otherwise string) (string, error) {
	for _, file := range []string{tokenizerSettings, "special_tokens_map.json"} {
		switch c, err := s.readSettings(file); {
		case err != nil:
			return "", err
		case c.IsObject(key):
			return arch.Setting(c.Object(key), "content", otherwise), nil
		case c.Has(key):
			return arch.Setting(c, key, otherwise), nil
		}
	}
	return otherwise, nil
}

type object = map[string]any

// convertVocabulary writes the tokenizer.json of a model of BERT's kind that has only the older vocab.txt.
func (s *source) convertVocabulary() ([]byte, error) {
	settings, err := s.readSettings(tokenizerSettings)
	if err != nil {
		return nil, err
	}
	lines, err := s.read("vocab.txt")
	if err != nil {
		return nil, err
	}
	class := arch.Setting(settings, "tokenizer_class", arch.Setting(s.config, "tokenizer_class", arch.Setting(s.config, "model_type", "")))
	family := strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(class, "Fast"), "Tokenizer"))
	if lines == nil || !slices.Contains([]string{"bert", "distilbert", "electra", "mobilebert"}, family) {
		return nil, s.lacks("tokenizer.json", "write one with transformers: AutoTokenizer.from_pretrained(MODEL).save_pretrained(FOLDER)")
	}
	vocabulary, count := map[string]int{}, 0
	for line := range strings.Lines(string(lines)) {
		vocabulary[strings.TrimRight(line, "\r\n")] = count
		count++
	}
	added, err := s.addedTokens(settings)
	if err != nil {
		return nil, err
	}
	special := map[string]string{}
	for _, role := range []string{"unk", "sep", "pad", "cls", "mask"} {
		if special[role], err = s.specialToken(role+"_token", "["+strings.ToUpper(role)+"]"); err != nil {
			return nil, err
		}
		id, present := vocabulary[special[role]]
		if !present {
			return nil, fmt.Errorf("vocab.txt lacks the token %.64q", special[role])
		}
		added[id] = object{"id": id, "content": special[role], "special": true}
	}
	return json.Marshal(object{
		"added_tokens": slices.Collect(maps.Values(added)),
		"normalizer": object{
			"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": arch.Setting(settings, "tokenize_chinese_chars", true),
			"strip_accents": arch.Setting[*bool](settings, "strip_accents", nil), "lowercase": arch.Setting(settings, "do_lower_case", true),
		},
		"pre_tokenizer":  object{"type": "BertPreTokenizer"},
		"model":          object{"type": "WordPiece", "vocab": vocabulary, "unk_token": special["unk"], "continuing_subword_prefix": "##", "max_input_chars_per_word": 100},
		"post_processor": object{"type": "BertProcessing", "cls": []any{special["cls"], vocabulary[special["cls"]]}, "sep": []any{special["sep"], vocabulary[special["sep"]]}},
		"decoder":        object{"type": "WordPiece", "prefix": "##", "cleanup": true},
	})
}

// addedTokens returns, by id, the tokens that were added to a vocab.txt.
func (s *source) addedTokens(settings *arch.Config) (map[int]object, error) {
	var ids map[string]int
	data, err := s.read("added_tokens.json")
	if data != nil {
		err = json.Unmarshal(data, &ids)
	}
	added := map[int]object{}
	for content, id := range ids {
		added[id] = object{"id": id, "content": content, "normalized": true}
	}
	for key, token := range arch.Setting[map[string]object](settings, "added_tokens_decoder", nil) {
		id, notNumber := strconv.Atoi(key)
		added[id], err = object{"id": id}, cmp.Or(err, notNumber)
		maps.Copy(added[id], token)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the added tokens: %w", err)
	}
	return added, nil
}

// clip bounds the work of tokenizing a text, of which a model takes at most so many tokens.
func clip(text string, tokens int, options tokenizer.Options) (string, error) {
	limit := 1<<20 + 64*tokens
	switch {
	case len(text) <= limit:
		return text, nil
	case options.MaxTokens == 0:
		return "", fmt.Errorf("it is too long, with %d bytes where the model takes %d tokens\n  fix: %s", len(text), tokens, shortenFix)
	case options.CutStart:
		return strings.ToValidUTF8(text[len(text)-limit:], ""), nil
	}
	return strings.ToValidUTF8(text[:limit], ""), nil
}

const shortenFix = "split it, or ask to truncate it (--truncate, or Options.Truncate)"
