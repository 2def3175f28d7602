package tokenizer

import (
	"container/heap"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A mergeSpec is two tokens, which older files write as one string with a space.
type mergeSpec [2]string

func (m *mergeSpec) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[2]string)(m))
	}
	var both string
	err := json.Unmarshal(data, &both)
	m[0], m[1], _ = strings.Cut(both, " ")
	return err
}

// A bpe starts from a word's characters, and keeps joining the pair that was learned earliest.
type bpe struct {
	vocabulary
	merges                                map[[2]int]merge
	prefix, suffix                        string
	dropUnknown, fuseUnknown              bool
	byteFallback, wholeWordsSkipTheMerges bool
}

type merge struct{ rank, id int }

func newBPE(spec *modelSpec, v vocabulary) (*bpe, error) {
	if spec.Dropout != 0 {
		return nil, errors.New("the tokenizer has dropout, which is random and only for training\n  fix: set it to null")
	}
	m := &bpe{
		vocabulary: v, merges: make(map[[2]int]merge, len(spec.Merges)), prefix: spec.Prefix, suffix: spec.Suffix,
		dropUnknown: spec.UnknownToken == "", fuseUnknown: spec.FuseUnknown, byteFallback: spec.ByteFallback, wholeWordsSkipTheMerges: spec.IgnoreMerges,
	}
	for rank, pair := range spec.Merges {
		left, hasLeft := v.ids[pair[0]]
		right, hasRight := v.ids[pair[1]]
		joined, hasJoined := v.ids[pair[0]+strings.TrimPrefix(pair[1], spec.Prefix)]
		if !hasLeft || !hasRight || !hasJoined {
			return nil, fmt.Errorf("the merge of %.64q and %.64q is not in the vocabulary", pair[0], pair[1])
		}
		m.merges[[2]int{left, right}] = merge{rank, joined}
	}
	return m, nil
}

func (m *bpe) appendIDs(ids []int, word string) ([]int, error) {
	if id, present := m.ids[word]; present && m.wholeWordsSkipTheMerges {
		return append(ids, id), nil
	}
	before := len(ids)
	ids, err := m.appendCharacters(ids, word)
	if err != nil {
		return nil, err
	}
	return ids[:before+m.join(ids[before:])], nil
}

func (m *bpe) appendCharacters(ids []int, word string) (_ []int, err error) {
	afterUnknown := false
	for i, r := range word {
		end := i + utf8.RuneLen(r)
		token := word[i:end]
		if i > 0 {
			token = m.prefix + token
		}
		if end == len(word) {
			token += m.suffix
		}
		id, known := m.ids[token]
		if known {
			ids = append(ids, id)
		} else if m.byteFallback {
			ids, known = m.appendBytes(ids, token)
		}
		if !known && !m.dropUnknown && (!afterUnknown || !m.fuseUnknown) {
			if ids, err = m.appendUnknown(ids, token); err != nil {
				return nil, err
			}
		}
		afterUnknown = !known
	}
	return ids, nil
}

// join merges in place, and returns how many symbols are left. A heap of the pairs keeps a long word from taking quadratic time.
func (m *bpe) join(symbols []int) int {
	n := len(symbols)
	if n < 2 {
		return n
	}
	links := make([]struct{ previous, next int }, n)
	for i := range links {
		links[i].previous, links[i].next = i-1, i+1
	}
	mergeAt := func(at int) (found merge, ok bool) {
		if at >= 0 && links[at].next < n {
			found, ok = m.merges[[2]int{symbols[at], symbols[links[at].next]}]
		}
		return found, ok
	}
	queue := make(candidates, 0, n)
	offer := func(at int) {
		if found, ok := mergeAt(at); ok {
			queue = append(queue, candidate{found.rank, at})
			heap.Fix(&queue, len(queue)-1)
		}
	}
	for at := range n {
		offer(at)
	}
	for len(queue) > 0 {
		best := queue[0]
		heap.Pop(&queue)
		found, ok := mergeAt(best.at)
		if !ok || found.rank != best.rank { // an earlier merge took one of the two
			continue
		}
		right := links[best.at].next
		symbols[best.at], symbols[right] = found.id, absent
		if links[best.at].next = links[right].next; links[right].next < n {
			links[links[right].next].previous = best.at
		}
		offer(links[best.at].previous)
		offer(best.at)
	}
	left := 0
	for at := 0; at < n; at = links[at].next {
		symbols[left] = symbols[at]
		left++
	}
	return left
}

type candidate struct{ rank, at int }

// candidates is a heap. Elements go in by heap.Fix and are read before heap.Pop, so none is boxed.
type candidates []candidate

func (c candidates) Len() int      { return len(c) }
func (c candidates) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c candidates) Less(i, j int) bool {
	return c[i].rank < c[j].rank || c[i].rank == c[j].rank && c[i].at < c[j].at
}
func (c *candidates) Push(x any) { *c = append(*c, x.(candidate)) }
func (c *candidates) Pop() any {
	*c = (*c)[:len(*c)-1]
	return nil
}
