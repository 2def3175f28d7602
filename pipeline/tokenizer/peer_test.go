package tokenizer_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/pipetest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/pipeline/tokenizer"
)

type peerCase struct {
	Texts      []string
	Options    tokenizer.Options
	IDs, Types []int
	Decoded    *string
}

func TestPeerGivesTheSameIDsAndText(t *testing.T) {
	folder := t.TempDir()
	pipetest.Python(t, "testdata/peer.py", folder)
	families := kit.Must(os.ReadDir(folder))(t)
	if len(families) == 0 {
		t.Fatal("the peer wrote no tokenizer")
	}
	for _, family := range families {
		t.Run(family.Name(), func(t *testing.T) {
			t.Parallel()
			tok := kit.Must(tokenizer.Parse(kit.Must(os.ReadFile(filepath.Join(folder, family.Name(), "tokenizer.json")))(t)))(t)
			wrong := 0
			for _, c := range pipetest.ReadJSON[[]peerCase](t, filepath.Join(folder, family.Name(), "cases.json")) {
				if !c.check(t, tok) {
					if wrong++; wrong == 3 {
						t.FailNow()
					}
				}
			}
		})
	}
}

func (c peerCase) check(t *testing.T, tok *tokenizer.Tokenizer) bool {
	got := kit.Must(tok.Encode(c.Texts[0], c.Options))(t)
	if len(c.Texts) == 2 {
		got = kit.Must(tok.EncodePair(c.Texts[0], c.Texts[1], c.Options))(t)
	}
	if !slices.Equal(got.IDs, c.IDs) || c.Types != nil && !slices.Equal(got.Types, c.Types) {
		t.Errorf("%+q with %+v gives\n%v, not\n{%v %v}", c.Texts, c.Options, got, c.IDs, c.Types)
		return false
	}
	if c.Decoded == nil {
		return true
	}
	if whole, pieces := kit.Must(tok.Decode(c.IDs))(t), streamed(t, tok, nil, c.IDs); whole != *c.Decoded || strings.Join(pieces, "") != whole {
		t.Errorf("%v decodes to\n%+q and streams as\n%+q, not\n%+q", c.IDs, whole, pieces, *c.Decoded)
		return false
	}
	return true
}

func streamed(t *testing.T, tok *tokenizer.Tokenizer, before, ids []int) (pieces []string) {
	stream := kit.Must(tok.NewStream(before))(t)
	for _, id := range ids {
		pieces = append(pieces, kit.Must(stream.Next(id))(t))
	}
	return append(pieces, kit.Must(stream.Flush())(t))
}
