package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

func TestTheOldFileStaysWholeUntilTheNewOneIs(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "file")
	kit.OK(t, os.WriteFile(path, []byte("old"), 0o600))
	holds := func(want string) {
		if got := kit.Must(os.ReadFile(path))(t); string(got) != want {
			t.Errorf("the file has %d bytes, not %d", len(got), len(want))
		}
	}
	large := make([]byte, 1<<16)
	for _, failure := range []error{syscall.ENOSPC, nil} {
		err := Write(path, func(w io.Writer) error {
			kit.Must(w.Write(large))(t)
			holds("old") // as a kill would leave it
			return failure
		})
		if files := kit.Must(os.ReadDir(folder))(t); !errors.Is(err, failure) || len(files) != 1 {
			t.Errorf("got %v for %v, and the files %v", err, failure, files)
		}
	}
	holds(string(large))
}

func TestALinkIsFollowedAndTheModeIsKept(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "file"), filepath.Join(t.TempDir(), "link")
	kit.OK(t, os.WriteFile(path, nil, 0o600))
	if err := os.Symlink(path, link); err != nil {
		t.Skip(err)
	}
	before := kit.Must(os.Stat(path))(t).Mode()
	kit.OK(t, Write(link, func(w io.Writer) error { return kit.Err(io.WriteString(w, "new")) }))
	if after := kit.Must(os.Stat(path))(t); after.Size() != 3 || after.Mode() != before {
		t.Errorf("the file has %d bytes and the mode %v", after.Size(), after.Mode())
	}
}

func TestEverySaveGoesThroughThisPackage(t *testing.T) {
	writes, module := regexp.MustCompile(`\bos\.(Create|WriteFile|OpenFile)\(`), os.DirFS("../../..")
	// Files that nobody keeps, fixtures, generated source, and a download that resumes and is then renamed.
	exempt := regexp.MustCompile(`^internal/host/scratchfile/|^internal/checks/|/gen/|/hub/download\.go$`)
	var writers []string
	kit.OK(t, fs.WalkDir(module, ".", func(path string, _ fs.DirEntry, err error) error {
		product := strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !exempt.MatchString(path)
		if product && writes.Match(kit.Must(fs.ReadFile(module, path))(t)) {
			writers = append(writers, path)
		}
		return err
	}))
	if len(writers) != 1 || writers[0] != "internal/host/atomicfile/atomicfile.go" {
		t.Errorf("these files write in place, where a kill would leave half a file: %v", writers)
	}
}
