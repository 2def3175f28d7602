package hostmemory

import (
	"slices"
	"testing"
)

func TestOnlyEqualBlocksAreInterned(t *testing.T) {
	first := Intern(slices.Repeat([]float32{1, 2, 3}, 1<<14))
	if twin := Intern(slices.Clone(first)); &twin[0] != &first[0] {
		t.Error("an equal block is held twice")
	}
	other := slices.Clone(first)
	other[len(other)-1]++ // where no sample is taken
	if got := Intern(other); &got[0] != &other[0] {
		t.Error("a block was replaced by one that differs")
	}
}
