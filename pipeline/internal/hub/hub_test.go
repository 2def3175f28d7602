package hub

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

var (
	mainCommit, oldCommit = strings.Repeat("a", 40), strings.Repeat("b", 40)
	weights               = bytes.Repeat([]byte("0123456789"), 100_000)
	weightsHash           = fmt.Sprintf("%x", sha256.Sum256(weights))
)

// A mock is a Hub with the model org/model, which redirects to a second server for its weights.
type mock struct {
	hub          *httptest.Server
	cache        string
	commit, etag string                           // that it claims
	send         func(w http.ResponseWriter) bool // answers for the weights, or declines

	mu     sync.Mutex
	tokens []string // that the Hub was given
	ranges []string // that the second server was asked for
}

func newMock(t *testing.T) *mock {
	m := &mock{cache: t.TempDir(), commit: mainCommit, etag: weightsHash}
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.ranges = append(m.ranges, r.Header.Get("Range")); r.Header.Get("Authorization") != "" {
			t.Error("the token followed a redirect")
		}
		if m.send == nil || !m.send(w) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(weights))
		}
	}))
	routes := http.NewServeMux()
	routes.HandleFunc("/org/model/resolve/{revision}/{name...}", func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.tokens = append(m.tokens, r.Header.Get("Authorization"))
		commit := map[string]string{"main": m.commit, mainCommit: mainCommit, "refs/pr/1": oldCommit, oldCommit: oldCommit}[r.PathValue("revision")]
		w.Header().Set("X-Repo-Commit", commit)
		switch name := r.PathValue("name"); {
		case commit == "":
			w.WriteHeader(http.StatusNotFound)
		case name == "config.json":
			w.Header().Set("Etag", fmt.Sprintf(`W/"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(commit), commit))))
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(commit))
		case name == "sub/weights":
			w.Header().Set("X-Linked-Etag", `"`+m.etag+`"`)
			w.Header().Set("X-Linked-Size", fmt.Sprint(len(weights)))
			http.Redirect(w, r, storage.URL, http.StatusFound)
		default:
			w.Header().Set("X-Error-Code", "EntryNotFound")
			w.WriteHeader(http.StatusNotFound)
		}
	})
	routes.HandleFunc("/org/gated/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	m.hub = httptest.NewServer(routes)
	t.Cleanup(storage.Close)
	t.Cleanup(m.hub.Close)
	for name, value := range map[string]string{
		"HF_ENDPOINT": m.hub.URL + "/", "HF_HOME": m.cache, "HF_TOKEN": "secret",
		"HF_HUB_CACHE": "", "HUGGINGFACE_HUB_CACHE": "", "HF_HUB_OFFLINE": "", "TRANSFORMERS_OFFLINE": "", "HF_TOKEN_PATH": filepath.Join(m.cache, "token"),
	} {
		t.Setenv(name, value)
	}
	return m
}

func read(t *testing.T, model, name string, progress Progress) ([]byte, error) {
	repo, err := Open(t.Context(), model, progress)
	if err != nil {
		return nil, err
	}
	path, err := repo.File(t.Context(), name)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func TestFilesGoWhereTheStandardCacheHasThem(t *testing.T) {
	m, shown := newMock(t), int64(0)
	kit.Must(read(t, "org/model", "sub/weights", func(_ string, done, _ int64) { shown = done }))(t)
	for name, want := range map[string][]byte{"refs/main": []byte(mainCommit), "blobs/" + weightsHash: weights, "snapshots/" + mainCommit + "/sub/weights": weights} {
		if got := kit.Must(os.ReadFile(filepath.Join(m.cache, "hub", "models--org--model", name)))(t); !bytes.Equal(got, want) {
			t.Errorf("%s has %.50q", name, got)
		}
	}
	if shown != int64(len(weights)) || slices.ContainsFunc(m.tokens, func(token string) bool { return token != "Bearer secret" }) {
		t.Errorf("progress reached %d, and the Hub got the tokens %q", shown, m.tokens)
	}
	if got := kit.Must(read(t, "org/model@refs/pr/1", "config.json", nil))(t); string(got) != oldCommit {
		t.Errorf("another revision gives %s", got)
	}
	if kit.Must(read(t, "org/model@"+oldCommit, "sub/weights", nil))(t); len(m.ranges) != 1 {
		t.Errorf("a blob that two revisions share was fetched %d times", len(m.ranges))
	}
}

func TestTheCacheServesWithoutTheHub(t *testing.T) {
	m := newMock(t)
	kit.Must(read(t, "org/model", "config.json", nil))(t)
	if _, err := read(t, "org/model", "absent", nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file that the model lacks gives %v", err)
	}
	m.tokens = nil
	t.Setenv("HF_HUB_OFFLINE", "1")
	kit.Must(read(t, "org/model", "config.json", nil))(t)
	kit.Refused[error](t, kit.Err(read(t, "org/model", "sub/weights", nil)), "not in the cache")
	kit.Refused[error](t, kit.Err(read(t, "org/other", "config.json", nil)), "HF_HUB_OFFLINE")
	if len(m.tokens) > 0 {
		t.Error("the Hub was asked although it is offline")
	}
	t.Setenv("HF_HUB_OFFLINE", "0")
	m.hub.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	kit.Must(read(t, "org/model", "config.json", nil))(t)
}

func TestADownloadResumes(t *testing.T) {
	m := newMock(t)
	m.send = func(w http.ResponseWriter) bool {
		if len(m.ranges) == 1 {
			w.Header().Set("Content-Length", fmt.Sprint(len(weights)))
			_, _ = w.Write(weights[:300_000])
		} else if len(m.ranges) <= attempts {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return len(m.ranges) <= attempts
	}
	kit.Refused[error](t, kit.Err(read(t, "org/model", "sub/weights", nil)), "try again")
	if got := kit.Must(read(t, "org/model", "sub/weights", nil))(t); !bytes.Equal(got, weights) || m.ranges[attempts] != "bytes=300000-" {
		t.Errorf("%d bytes came from the ranges %q", len(got), m.ranges)
	}
}

func TestADamagedDownloadIsNotKept(t *testing.T) {
	m := newMock(t)
	m.send = func(w http.ResponseWriter) bool {
		return kit.Err(w.Write(bytes.ReplaceAll(weights, []byte("5"), []byte("6")))) == nil
	}
	kit.Refused[error](t, kit.Err(read(t, "org/model", "sub/weights", nil)), "hash")
	m.send = nil
	if got := kit.Must(read(t, "org/model", "sub/weights", nil))(t); !bytes.Equal(got, weights) {
		t.Error("the damage was kept")
	}
}

func TestConcurrentDownloadsFetchOnce(t *testing.T) {
	m := newMock(t)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			if got, err := read(t, "org/model", "sub/weights", nil); !bytes.Equal(got, weights) {
				t.Errorf("%d bytes, %v", len(got), err)
			}
		})
	}
	if callers.Wait(); len(m.ranges) != 1 {
		t.Errorf("the file was fetched %d times", len(m.ranges))
	}
}

func TestNoNameLeavesTheCache(t *testing.T) {
	m := newMock(t)
	for _, name := range []string{"../x", "/x", "a/../../x", `..\x`, ""} {
		kit.Refused[error](t, kit.Err(read(t, "org/model", name, nil)), "outside its folder")
	}
	for model, phrase := range map[string]string{
		"org/model@../x": "cannot be a revision", "org/../model": "not a name", "org--model": "not a name",
		"org/model@v9": "no such model", "org/gated": "HF_TOKEN",
	} {
		kit.Refused[error](t, kit.Err(read(t, model, "config.json", nil)), phrase)
	}
	m.etag = "../../x"
	kit.Refused[error](t, kit.Err(read(t, "org/model", "sub/weights", nil)), "not a hash")
	m.commit = "../../x"
	kit.Refused[error](t, kit.Err(read(t, "org/model", "config.json", nil)), "did not name a commit")
}
