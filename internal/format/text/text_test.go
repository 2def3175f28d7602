package text

import (
	"slices"
	"testing"
)

func TestEveryMarkedEncodingGivesTheSameText(t *testing.T) {
	for _, saved := range []string{"é1", "\ufeffé1", "\xff\xfe\xe9\x001\x00", "\xfe\xff\x00\xe9\x001"} {
		if got, err := Decode([]byte(saved)); err != nil || string(got) != "é1" {
			t.Errorf("%q gave %q, %v", saved, got, err)
		}
	}
}

func TestATypoOrAnAbbreviationFindsItsName(t *testing.T) {
	known := []string{"gpu", "precision", "min_block_size"}
	for name, want := range map[string]string{"Precison": "precision", "block": "min_block_size", "cpu": "gpu"} {
		if got := Nearest(name, known); got[0] != want || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(known))) {
			t.Errorf("%s gave %v", name, got)
		}
	}
}
