package tokenizer

import (
	"errors"
	"fmt"
	"slices"
)

// A template lays out one text or two among special tokens.
type template []part

type part struct {
	special []int // or nil, for a text
	text    int   // 0 or 1
	kind    int   // the token type
}

type templateItem struct {
	ID   string
	Type int `json:"type_id"`
}

func newTemplates(c *component) (single, pair template, err error) {
	single, pair = template{{}}, template{{}, {text: 1, kind: 1}}
	if c == nil {
		return single, pair, nil
	}
	switch c.Type {
	case "ByteLevel": // which only trims offsets
	case "Sequence":
		members := slices.DeleteFunc(slices.Clone(c.Processors), func(p *component) bool { return p == nil || p.Type == "ByteLevel" })
		if len(members) > 1 {
			return nil, nil, errors.New("a sequence of post-processors that each add tokens is not supported")
		} else if len(members) == 1 {
			return newTemplates(members[0])
		}
	case "BertProcessing", "RobertaProcessing":
		clsID, hasCls := c.Cls[1].(float64)
		sepID, hasSep := c.Sep[1].(float64)
		if !hasCls || !hasSep {
			return nil, nil, fmt.Errorf("the %s lacks the id of cls or sep", c.Type)
		}
		cls, sep := part{special: []int{int(clsID)}}, part{special: []int{int(sepID)}}
		single, pair = template{cls, {}, sep}, template{cls, {}, sep, {text: 1, kind: 1}, {special: sep.special, kind: 1}}
		if c.Type == "RobertaProcessing" {
			pair = template{cls, {}, sep, sep, {text: 1}, sep}
		}
	case "TemplateProcessing":
		if single, err = c.template(c.Single); err == nil {
			pair, err = c.template(c.Pair)
		}
	default:
		err = unknown("post-processor", c.Type)
	}
	return single, pair, err
}

func (c *component) template(items []struct{ SpecialToken, Sequence *templateItem }) (t template, _ error) {
	for i, item := range items {
		switch special, text := item.SpecialToken, item.Sequence; {
		case special != nil && c.SpecialTokens[special.ID].IDs != nil:
			t = append(t, part{special: c.SpecialTokens[special.ID].IDs, kind: special.Type})
		case text != nil && (text.ID == "A" || text.ID == "B"):
			t = append(t, part{text: int(text.ID[0] - 'A'), kind: text.Type})
		default:
			return nil, fmt.Errorf("item %d of the post-processor's template is neither a text nor one of its special tokens", i)
		}
	}
	return t, nil
}

func (t template) specials() (count int) {
	for _, p := range t {
		count += len(p.special)
	}
	return count
}

func (t template) fill(texts [2][]int, bare bool) Encoding {
	size := len(texts[0]) + len(texts[1]) + t.specials()
	e := Encoding{IDs: make([]int, 0, size), Types: make([]int, 0, size)}
	for _, p := range t {
		if p.special == nil {
			e.IDs = append(e.IDs, texts[p.text]...)
		} else if !bare {
			e.IDs = append(e.IDs, p.special...)
		}
		for len(e.Types) < len(e.IDs) {
			e.Types = append(e.Types, p.kind)
		}
	}
	return e
}

// truncate lets the shorter text have up to half of the room, and the longer the rest.
func truncate(texts [2][]int, room int, cutStart bool) [2][]int {
	short, long := 0, 1
	if len(texts[0]) > len(texts[1]) {
		short, long = 1, 0
	}
	keep := func(i, most int) {
		if n := min(len(texts[i]), most); cutStart {
			texts[i] = texts[i][len(texts[i])-n:]
		} else {
			texts[i] = texts[i][:n]
		}
	}
	keep(short, room/2)
	keep(long, room-len(texts[short]))
	return texts
}
