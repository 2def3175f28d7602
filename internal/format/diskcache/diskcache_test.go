package diskcache

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

func entry(fill byte) map[string][]byte {
	return map[string][]byte{"cubin": bytes.Repeat([]byte{fill}, 1000), "timing": {fill}}
}

func TestAnEntryOfTheFirstFormatIsStillRead(t *testing.T) {
	c := Cache{t.TempDir(), 1 << 20}
	kit.OK(t, os.CopyFS(c.Folder, os.DirFS("testdata")))
	if diff := cmp.Diff(map[string][]byte{"cubin": []byte("code"), "timing": []byte("{}")}, c.Read(Key{1})); diff != "" {
		t.Error(diff)
	}
}

func TestADamagedEntryIsAMissAndCanBeReplaced(t *testing.T) {
	c := Cache{filepath.Join(t.TempDir(), "not", "yet"), 1 << 20}
	kit.OK(t, c.Write(Key{1}, entry(1)))
	whole := kit.Must(os.ReadFile(c.path(Key{1})))(t)
	for at := 0; at < len(whole); at += 7 {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 4
		for _, damaged := range [][]byte{flipped, whole[:at]} {
			if kit.OK(t, os.WriteFile(c.path(Key{1}), damaged, 0o600)); c.Read(Key{1}) != nil {
				t.Fatalf("damage at byte %d went unseen", at)
			}
		}
	}
	if kit.OK(t, c.Write(Key{1}, entry(2))); !cmp.Equal(c.Read(Key{1}), entry(2)) || c.Read(Key{2}) != nil {
		t.Error("the new entry is not found under its key alone")
	}
}

func TestEvictionTakesTheLeastRecentlyUsedAndNothingForeign(t *testing.T) {
	c := Cache{t.TempDir(), 4000} // three entries fit
	age := func(path string, hours byte) {
		then := time.Now().Add(-time.Duration(hours) * time.Hour)
		kit.OK(t, os.Chtimes(path, then, then))
	}
	others := map[string]bool{"notes.kernels": true, ".trident-abandoned.tmp": false}
	for name := range others {
		kit.OK(t, os.WriteFile(filepath.Join(c.Folder, name), make([]byte, 9000), 0o600))
		age(filepath.Join(c.Folder, name), 99)
	}
	for i := range byte(3) {
		kit.OK(t, c.Write(Key{i}, entry(i)))
		age(c.path(Key{i}), 9-i)
	}
	c.Read(Key{0})
	kit.OK(t, c.Write(Key{3}, entry(3)))
	if c.Write(Key{4}, map[string][]byte{"huge": make([]byte, 5000)}) == nil {
		t.Error("an entry beyond the limit was written")
	}
	for i, stays := range []bool{true, false, true, true, false} {
		if found := c.Read(Key{byte(i)}) != nil; found != stays {
			t.Errorf("entry %d is there: %v", i, found)
		}
	}
	for name, stays := range others {
		if _, err := os.Stat(filepath.Join(c.Folder, name)); (err == nil) != stays {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestProcessesThatShareAFolderSeeOnlyWholeEntries(t *testing.T) {
	const variable, limit = "TRIDENT_TEST_SHARED_FOLDER", 4000
	if folder := os.Getenv(variable); folder != "" {
		for i := range byte(60) {
			c, key := Cache{folder, limit}, Key{i % 5}
			kit.OK(t, c.Write(key, entry(key[0])))
			if data, err := os.ReadFile(c.path(key)); err == nil && len(data) < 1000 {
				t.Fatalf("a part of an entry is visible: %d bytes", len(data))
			}
			if got := c.Read(key); got != nil && !cmp.Equal(got, entry(key[0])) {
				t.Fatal("an entry holds the values of another")
			}
		}
		return
	}
	folder, results := t.TempDir(), make(chan error)
	for range 3 {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env, child.Stdout = append(os.Environ(), variable+"="+folder), t.Output()
		go func() { results <- child.Run() }()
	}
	for range 3 {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
	if left := kit.Must(os.ReadDir(folder))(t); len(left) > 3 {
		t.Errorf("more than fits is left: %v", left)
	}
}
