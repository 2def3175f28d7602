package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"
)

const (
	attempts     = 4
	stallTimeout = 2 * time.Minute
)

// contentHash matches an etag that is a file's SHA-256, or its hash as a blob of git.
var contentHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// download puts a file among the blobs, under its hash, and links path to it.
func (r *Repo) download(ctx context.Context, name string, about description, path string) error {
	if !contentHash.MatchString(about.etag) {
		return fmt.Errorf("its etag %.80q is not a hash, so it cannot be checked\n  fix: download the model to a folder, and give that", about.etag)
	}
	blob := filepath.Join(r.cache, "blobs", about.etag)
	lock := flock.New(filepath.Join(filepath.Dir(r.cache), ".locks", filepath.Base(r.cache), about.etag+".lock"), flock.SetPermissions(0o664))
	for _, file := range []string{blob, lock.Path(), path} {
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
	}
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if _, err := os.Stat(blob); err != nil {
		if err := r.fetch(ctx, name, about, blob); err != nil {
			return err
		}
	}
	if _, err := os.Stat(path); err == nil { // whoever held the lock has made it
		return nil
	}
	relative, err := filepath.Rel(filepath.Dir(path), blob)
	if err != nil {
		return err
	}
	_ = os.Remove(path) // a link to a blob that has gone
	if os.Symlink(relative, path) != nil {
		return os.Link(blob, path) // Windows keeps symbolic links for administrators
	}
	return nil
}

var errDamaged = errors.New("what arrived does not have the hash that the Hub gave\n  fix: try again, and check any proxy or mirror")

// fetch goes on from whatever an earlier attempt left. The blob appears only once it has been checked.
func (r *Repo) fetch(ctx context.Context, name string, about description, blob string) error {
	partial, err := os.OpenFile(blob+".incomplete", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	for range attempts {
		if err = r.receive(ctx, name, about.size, partial); err == nil {
			err = verify(partial, about.etag)
		}
		if errors.Is(err, errDamaged) {
			err = errors.Join(err, partial.Truncate(0))
		} else if !errors.Is(err, errUnreachable) || ctx.Err() != nil {
			break
		}
	}
	if err = errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), blob)
}

func (r *Repo) receive(ctx context.Context, name string, size int64, partial *os.File) error {
	done, err := partial.Seek(0, io.SeekEnd)
	if err != nil || size >= 0 && done >= size {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(stallTimeout, func() { cancel(os.ErrDeadlineExceeded) })
	defer stalled.Stop()
	response, err := r.client.do(ctx, http.MethodGet, r.client.address(r.id, r.commit, name), done)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusPartialContent:
	case http.StatusRequestedRangeNotSatisfiable: // it is all here
		return nil
	case http.StatusOK: // the whole file, whatever was asked
		if done, err = 0, partial.Truncate(0); err != nil {
			return err
		}
	case http.StatusNotFound: // which must not pass for a file that the model lacks
		return errors.New("the Hub describes it, but does not send it")
	default:
		return r.client.refusal(response.StatusCode)
	}
	for buffer := make([]byte, 256<<10); ; {
		n, readErr := response.Body.Read(buffer)
		stalled.Reset(stallTimeout)
		if _, err := partial.WriteAt(buffer[:n], done); err != nil {
			return err
		}
		if done += int64(n); size >= 0 && done > size {
			return errDamaged
		}
		if r.progress != nil {
			r.progress(name, done, size)
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return fmt.Errorf("%w after %d bytes: %w\n  fix: try again, which goes on from there", errUnreachable, done, readErr)
		}
	}
}

func verify(file *os.File, want string) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	digest := sha256.New()
	if len(want) == hex.EncodedLen(sha1.Size) {
		digest = sha1.New()
		digest.Write(fmt.Appendf(nil, "blob %d\x00", info.Size()))
	}
	if _, err := io.Copy(digest, io.NewSectionReader(file, 0, info.Size())); err != nil {
		return err
	}
	if hex.EncodeToString(digest.Sum(nil)) != want {
		return errDamaged
	}
	return nil
}
