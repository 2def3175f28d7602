package tokenizer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A unigram cuts a word into the tokens whose scores have the highest sum.
type unigram struct {
	vocabulary
	scores       []float64
	unknownScore float64
	longest      int // token, in bytes
	byteFallback bool
}

// unknownPenalty is how far SentencePiece puts an unknown character below the worst token.
const unknownPenalty = 10

func newUnigram(spec *modelSpec) (model, map[int]string, error) {
	var entries [][2]any
	reader := json.NewDecoder(bytes.NewReader(spec.Vocab))
	reader.UseNumber()
	if err := reader.Decode(&entries); err != nil {
		return nil, nil, fmt.Errorf("the vocabulary is damaged: %w", err)
	}
	m := &unigram{vocabulary: vocabulary{make(map[string]int, len(entries)), absent}, unknownScore: math.Inf(1), byteFallback: spec.ByteFallback}
	tokens := make(map[int]string, len(entries))
	for id, entry := range entries {
		token, isText := entry[0].(string)
		number, _ := entry[1].(json.Number)
		score, err := parseScore(string(number))
		if !isText || err != nil {
			return nil, nil, fmt.Errorf("entry %d of the vocabulary is not a token and a score", id)
		}
		m.ids[token], tokens[id], m.scores = id, token, append(m.scores, score)
		m.unknownScore, m.longest = min(m.unknownScore, score-unknownPenalty), max(m.longest, len(token))
	}
	if spec.UnknownID != nil {
		if m.unknown = *spec.UnknownID; m.unknown < 0 || m.unknown >= len(entries) {
			return nil, nil, fmt.Errorf("unk_id %d is not in the vocabulary", m.unknown)
		}
	}
	return m, tokens, nil
}

// parseScore rounds twice, as Hugging Face's JSON parser does. The last bit decides between cuts that tie, as in a row of dashes.
func parseScore(number string) (float64, error) {
	whole, fraction, _ := strings.Cut(number, ".")
	if digits, err := strconv.ParseInt(whole+fraction, 10, 64); err == nil {
		return float64(digits) / math.Pow10(len(fraction)), nil
	}
	return strconv.ParseFloat(number, 64)
}

// A step is the last token of the best way to reach some position of a word.
type step struct {
	score      float64
	length, id int
}

func (m *unigram) appendIDs(ids []int, word string) (_ []int, err error) {
	best := m.search(word)
	var ends []int
	for end := len(word); end > 0; end -= best[end].length {
		if len(ends) == 0 || best[end].id != m.unknown || best[ends[len(ends)-1]].id != m.unknown { // a run of unknowns is one
			ends = append(ends, end)
		}
	}
	start := 0
	for _, end := range slices.Backward(ends) {
		id, known := m.ids[word[start:end]]
		if known {
			ids = append(ids, id)
		} else if m.byteFallback {
			ids, known = m.appendBytes(ids, word[start:end])
		}
		if !known {
			if ids, err = m.appendUnknown(ids, word[start:end]); err != nil {
				return nil, err
			}
		}
		start = end
	}
	return ids, nil
}

func (m *unigram) search(word string) []step {
	best := make([]step, len(word)+1)
	for start, r := range word {
		offer := func(length, id int, score float64) {
			if score += best[start].score; best[start+length].length == 0 || score > best[start+length].score {
				best[start+length] = step{score, length, id}
			}
		}
		first := utf8.RuneLen(r)
		for end := start + first; end <= min(len(word), start+max(m.longest, first)); end++ {
			if end < len(word) && !utf8.RuneStart(word[end]) {
				continue
			}
			if id, present := m.ids[word[start:end]]; present {
				offer(end-start, id, m.scores[id])
			} else if end == start+first {
				offer(first, m.unknown, m.unknownScore)
			}
		}
	}
	return best
}
