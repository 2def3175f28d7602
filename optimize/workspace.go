package optimize

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A workspace has a folder for each model. Every file is written by rename, and the status last, so
// it names only engines that are whole, and the last result stands until there is a new one.
const (
	formatVersion = 1
	statusFile    = "status.json"
	trialsFile    = "trials.json"
	lockFile      = ".lock"
	debugFolder   = "debug"
)

// savedStatus is the format of the status file.
type savedStatus struct {
	Version int `json:"version"`
	ModelStatus
	Outputs        []string         `json:"outputs"`
	ModelPrecision target.Precision `json:"model_precision"`
	Fingerprint    string           `json:"fingerprint"` // of the model, traced over Inputs
}

// savedTrials is the format of the file that a run resumes from.
type savedTrials struct {
	Version int              `json:"version"`
	Trials  map[string]trial `json:"trials"` // by the digest of all that they depend on
}

var (
	plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)
	unplain   = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)
	// productName matches the files that are named for the digest of what they were made from.
	productName = regexp.MustCompile(`^(cpu|cuda|int8)-[0-9a-f]{16}\.(engine|calibration)$`)
)

// fileName returns a name that is safe in a path, and differs for each text even where case does not count.
func fileName(text string) string {
	if plainName.MatchString(text) {
		return text
	}
	readable := unplain.ReplaceAllString(text, "_")
	return readable[:min(len(readable), 40)] + "." + digestOf(text)
}

func digestOf(parts ...any) string {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%q", fmt.Sprint(part)) // a hash takes everything
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// A folder is one model's part of a workspace.
type folder string

func folderOf(workspace, model string) folder {
	return folder(filepath.Join(workspace, fileName(model)))
}

func (f folder) path(names ...string) string {
	return filepath.Join(string(f), filepath.Join(names...))
}

func (f folder) read(name string, value any) error {
	data, err := store.ReadFile(f.path(name))
	if err != nil {
		return err
	}
	var header struct{ Version int }
	if err = json.Unmarshal(data, &header); err == nil && header.Version > formatVersion {
		return &diag.FileError{Path: f.path(name), Fix: "upgrade Trident, or use another workspace",
			Problem: fmt.Sprintf("it has format version %d, and this Trident reads up to %d", header.Version, formatVersion)}
	}
	if err != nil || header.Version < 1 || json.Unmarshal(data, value) != nil {
		return f.damaged(name)
	}
	return nil
}

func (f folder) damaged(name string) error {
	return &diag.FileError{Path: f.path(name), Problem: "it is damaged, or is not Trident's", Fix: "delete it and optimise again, or use another workspace"}
}

func (f folder) write(name string, value any) error {
	return atomicfile.Write(f.path(name), func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	})
}

// readStatus returns a status whose file names and sizes are safe to use.
func (f folder) readStatus() (saved savedStatus, err error) {
	if err := f.read(statusFile, &saved); err != nil {
		return saved, err
	}
	if saved.Fingerprint == "" || slices.ContainsFunc(saved.Variants, func(v Variant) bool { return v.Engine != "" && !productName.MatchString(v.Engine) }) {
		return saved, f.damaged(statusFile)
	}
	return saved, nil
}

// readTrials returns what earlier runs measured. It refuses a folder whose files a run must not replace.
func (f folder) readTrials() (map[string]trial, error) {
	if _, err := f.readStatus(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var saved savedTrials
	if err := f.read(trialsFile, &saved); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return saved.Trials, nil
}

// lock makes the folder, and waits until no other run is working in it.
func (f folder) lock(ctx context.Context) (io.Closer, error) {
	if err := os.MkdirAll(string(f), 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(f.path(lockFile), flock.SetPermissions(0o666))
	_, err := lock.TryLockContext(ctx, 50*time.Millisecond)
	return lock, err
}

// sweep removes what a killed run left half written. Engines and caches stay, since an earlier run
// has told its user where they are.
func (f folder) sweep() error {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		if atomicfile.IsTemporary(entry.Name()) {
			err = errors.Join(err, os.Remove(f.path(entry.Name())))
		}
	}
	return err
}

// writeDebug writes the calls with a variant's outputs, in place of what an earlier run wrote for it.
func (f folder) writeDebug(variant string, calls []Call) error {
	dir := f.path(debugFolder, fileName(variant))
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o777)); err != nil {
		return err
	}
	for number, call := range calls {
		for role, tensors := range map[string][]*tensor.Tensor{"input": call.Inputs, "got": call.Got, "want": call.Want} {
			for i, t := range tensors {
				path := filepath.Join(dir, fmt.Sprintf("call%d_%s%d.npy", number, role, i))
				if err := atomicfile.Write(path, func(w io.Writer) error { return tensor.WriteNPY(w, t) }); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
