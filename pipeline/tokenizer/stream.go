package tokenizer

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Stream decodes ids one at a time, and never gives part of a character.
type Stream struct {
	tokenizer *Tokenizer
	// A token's text depends on what it follows, so the ids last given stay at the front of the window.
	window    []int
	given     int
	givenText string
}

// NewStream returns a stream whose text goes on from that of the ids before, which may be none.
func (t *Tokenizer) NewStream(before []int) (*Stream, error) {
	const longestCharacter = utf8.UTFMax // in tokens
	shown := slices.DeleteFunc(slices.Clone(before), func(id int) bool { return !t.shows(id) })
	s := &Stream{tokenizer: t}
	for n := 1; n <= min(len(shown), longestCharacter); n++ {
		if err := s.follow(shown[len(shown)-n:]); err != nil {
			return nil, err
		}
		if !strings.ContainsRune(s.givenText, utf8.RuneError) {
			break
		}
	}
	return s, nil
}

func (s *Stream) follow(ids []int) (err error) {
	s.window, s.given = ids, len(ids)
	s.givenText, err = s.tokenizer.Decode(ids)
	return err
}

// Next returns the text that an id completes, which may be empty.
func (s *Stream) Next(id int) (string, error) {
	s = cmp.Or(s, &Stream{})
	if s.tokenizer == nil {
		return "", errNotParsed
	}
	if !s.tokenizer.shows(id) {
		return "", nil
	}
	s.window = append(s.window, id)
	text, err := s.pending()
	if err != nil || text == "" || strings.HasSuffix(text, string(utf8.RuneError)) {
		return "", err
	}
	return text, s.follow(s.window[s.given:])
}

// Flush returns what was held back because it may be the start of a character.
func (s *Stream) Flush() (string, error) {
	s = cmp.Or(s, &Stream{})
	if s.given == len(s.window) {
		return "", nil
	}
	text, err := s.pending()
	if err != nil {
		return "", err
	}
	return text, s.follow(s.window[s.given:])
}

func (s *Stream) pending() (string, error) {
	text, err := s.tokenizer.Decode(s.window)
	if rest, extends := strings.CutPrefix(text, s.givenText); extends || err != nil {
		return rest, err
	}
	return s.tokenizer.Decode(s.window[s.given:]) // a broken byte has spoiled the run of them that it joined
}
