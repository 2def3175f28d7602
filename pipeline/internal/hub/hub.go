// Package hub finds a model's files, in a folder or on the Hugging Face Hub. It shares the cache, the
// locks and the environment variables of huggingface_hub.
package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
)

// Progress is told how many of a file's bytes have arrived. total is -1 if it is not known.
type Progress func(file string, done, total int64)

// A Repo is one revision of a model.
type Repo struct {
	Name   string // as the user gave it
	folder string // that holds the files: the user's, or a snapshot in the cache

	// These are for a model on the Hub.
	id, commit, cache string
	client            *client         // nil when offline
	listed            map[string]bool // all its files, if huggingface_hub has left a list
	progress          Progress
}

var (
	repoID     = regexp.MustCompile(`^(\w[\w.-]*/)?\w[\w.-]*$`)
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// IsName reports whether model has the form of a name on the Hub, with or without @revision.
func IsName(model string) bool {
	id, _, _ := strings.Cut(model, "@")
	return repoID.MatchString(id) && !strings.Contains(id, "--") && !strings.Contains(id, "..")
}

// Open takes a folder if there is one, and otherwise a name on the Hub, which may end in @revision.
func Open(ctx context.Context, model string, progress Progress) (*Repo, error) {
	info, err := os.Stat(model)
	switch {
	case err == nil && info.IsDir():
		return &Repo{Name: model, folder: model}, nil
	case err == nil:
		return nil, &diag.FileError{Path: model, Problem: "it is a file", Fix: "give the folder that holds the model's config.json"}
	case !IsName(model):
		return nil, &diag.FileError{Path: model, Problem: "there is no such folder, and it is not a name on the Hub", Fix: "give a folder, or a name such as sentence-transformers/all-MiniLM-L6-v2", Err: err}
	}
	id, revision, _ := strings.Cut(model, "@")
	if revision = cmp.Or(revision, "main"); !isLocal(revision) {
		return nil, fmt.Errorf("%q cannot be a revision\n  fix: give a branch, a tag or a commit", revision)
	}
	r := &Repo{Name: model, id: id, cache: filepath.Join(cacheFolder(), "models--"+strings.ReplaceAll(id, "/", "--")), progress: progress}
	if !slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE")))) {
		if r.client, err = newClient(); err != nil {
			return nil, err
		}
	}
	if r.commit, err = r.resolve(ctx, revision); err != nil {
		return nil, fmt.Errorf("%s: %w", model, err)
	}
	r.folder, r.listed = filepath.Join(r.cache, "snapshots", r.commit), readListing(filepath.Join(r.cache, "trees", r.commit+".json"))
	return r, nil
}

// isLocal reports whether a name with slashes stays inside the folder that it is joined to, on every system.
func isLocal(name string) bool {
	return fs.ValidPath(name) && name != "." && filepath.IsLocal(name) && !strings.ContainsAny(name, "\\:\x00")
}

func home() string {
	return expand(cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface")))
}

func cacheFolder() string {
	return expand(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home(), "hub")))
}

func expand(path string) string {
	if user, err := os.UserHomeDir(); err == nil && strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return filepath.Join(user, path[1:])
	}
	return path
}

// resolve returns the commit of a revision, so that all files come from one. If the Hub cannot be
// reached, it takes the commit that was last seen, and goes offline.
func (r *Repo) resolve(ctx context.Context, revision string) (string, error) {
	if commitHash.MatchString(revision) {
		return revision, nil
	}
	ref := filepath.Join(r.cache, "refs", filepath.FromSlash(revision))
	saved, _ := os.ReadFile(ref) // without it, nothing was seen
	seen := strings.TrimSpace(string(saved))
	if r.client == nil && !commitHash.MatchString(seen) {
		return "", errors.New("it is not in the cache, and HF_HUB_OFFLINE is set\n  fix: unset that once to download it, or give a folder")
	} else if r.client == nil {
		return seen, nil
	}
	about, err := r.client.describe(ctx, r.id, revision, "config.json")
	switch {
	case commitHash.MatchString(about.commit):
	case errors.Is(err, errUnreachable) && ctx.Err() == nil && commitHash.MatchString(seen):
		r.client = nil
		return seen, nil
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no such folder, and %s has no such model with a config.json at the revision %q\n  fix: check the name", r.client.endpoint.Host, revision)
	case err != nil:
		return "", err
	default:
		return "", fmt.Errorf("%s did not name a commit\n  fix: check that HF_ENDPOINT is a Hub", r.client.endpoint.Host)
	}
	if about.commit == seen {
		return seen, nil
	}
	return about.commit, writeFile(ref, about.commit)
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
}

func readListing(path string) (listed map[string]bool) {
	var tree struct {
		Version int `json:"format_version"`
		Files   map[string]struct{}
	}
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &tree) != nil || tree.Version != 1 {
		return nil
	}
	listed = map[string]bool{}
	for name := range tree.Files {
		listed[name] = true
	}
	return listed
}

// File returns the path of one of the model's files, which it downloads if need be. The error for a file
// that the model does not have is an [fs.ErrNotExist].
func (r *Repo) File(ctx context.Context, name string) (string, error) {
	if !isLocal(name) {
		return "", &diag.FileError{Path: r.Name, Problem: fmt.Sprintf("it names the file %.200q, which is outside its folder", name)}
	}
	path := filepath.Join(r.folder, filepath.FromSlash(name))
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	missing := &diag.FileError{Path: r.Name, Problem: "it has no " + name, Err: fs.ErrNotExist}
	if r.id == "" {
		return "", missing
	}
	marker := filepath.Join(r.cache, ".no_exist", r.commit, filepath.FromSlash(name))
	if _, err := os.Stat(marker); err == nil || r.listed != nil && !r.listed[name] {
		return "", missing
	}
	if r.client == nil {
		missing.Problem, missing.Fix = name+" is not in the cache, and the Hub is offline", "run once with a network, and without HF_HUB_OFFLINE"
		if r.listed != nil { // it exists, so going on without it could give other answers
			missing.Err = nil
		}
		return "", missing
	}
	about, err := r.client.describe(ctx, r.id, r.commit, name)
	if errors.Is(err, fs.ErrNotExist) {
		if about.surelyAbsent {
			_ = writeFile(marker, "") // it only saves asking again
		}
		return "", missing
	}
	if err == nil {
		err = r.download(ctx, name, about, path)
	}
	if err != nil {
		return "", fmt.Errorf("downloading %s of %s: %w", name, r.Name, err)
	}
	return path, nil
}

// Offline reports whether the model is one of the Hub's, of which only the cached files can be had.
func (r *Repo) Offline() bool { return r.id != "" && r.client == nil }
