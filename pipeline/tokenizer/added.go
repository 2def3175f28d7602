package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// An addedToken is found in the text as it stands, ahead of the model's own.
type addedToken struct {
	ID                                  int
	Content                             string
	SingleWord                          bool `json:"single_word"`
	LStrip, RStrip, Normalized, Special bool
}

// addedTokens is a trie of bytes.
type addedTokens struct {
	next  map[byte]*addedTokens
	token *addedToken
}

func (node *addedTokens) add(token addedToken) {
	for _, b := range []byte(token.Content) {
		if node.next == nil {
			node.next = map[byte]*addedTokens{}
		}
		if node.next[b] == nil {
			node.next[b] = &addedTokens{}
		}
		node = node.next[b]
	}
	node.token = &token
}

// longest returns the longest token that text starts with, or nil.
func (node *addedTokens) longest(text string) (token *addedToken) {
	for i := 0; i < len(text); i++ {
		if node = node.next[text[i]]; node == nil {
			break
		} else if node.token != nil {
			token = node.token
		}
	}
	return token
}

// cut gives, in order, the tokens in p to found and the text around them to rest.
func (node *addedTokens) cut(p piece, found func(id int), rest func(piece) error) error {
	done := 0
	for at := 0; at < len(p.text) && node.next != nil; {
		token := node.longest(p.text[at:])
		if token == nil {
			at++
			continue
		}
		start, end := at, at+len(token.Content)
		at = end
		before, _ := utf8.DecodeLastRuneInString(p.text[:start])
		after, _ := utf8.DecodeRuneInString(p.text[end:])
		if token.SingleWord && (isWord(before) || isWord(after)) {
			continue
		}
		if token.LStrip && start > done {
			start = done + len(strings.TrimRightFunc(p.text[done:start], unicode.IsSpace))
		}
		if token.RStrip {
			end = len(p.text) - len(strings.TrimLeftFunc(p.text[max(end, done):], unicode.IsSpace))
		}
		if done < start {
			if err := rest(p.slice(done, start)); err != nil {
				return err
			}
		}
		found(token.ID)
		done = end
	}
	if done == len(p.text) {
		return nil
	}
	return rest(p.slice(done, len(p.text)))
}
