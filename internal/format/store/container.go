// Package store reads and writes the files that hold programs, engines, saved state and entries of the disk cache.
//
// A file is a 32-byte header, a JSON manifest, the blobs that the manifest points at, each at a
// multiple of 64 bytes, and a 16-byte XXH3 checksum of all before it. The header is an 8-byte
// magic number and then the format version, the manifest's length and the blobs' length, each a
// little-endian uint64.
package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/format/lookalike"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
	"github.com/trident-compiler/trident/internal/host/hostmemory"
)

// A Kind is a kind of file. Its value is the file's magic number.
type Kind string

// The kinds.
const (
	EngineFile  Kind = "TRIDENTe"
	ProgramFile Kind = "TRIDENTp"
	StateFile   Kind = "TRIDENTs"
	cacheFile   Kind = "TRIDENTc"
)

func (k Kind) noun() string {
	return map[Kind]string{EngineFile: "engine", ProgramFile: "exported program", StateFile: "saved state", cacheFile: "entry of the disk cache"}[k]
}

func article(noun string) string {
	if noun[0] == 'e' {
		return "an "
	}
	return "a "
}

const (
	version      = 2
	headerSize   = 32
	checksumSize = 16
	blobAlign    = 64
)

// A span is the offset and length of a blob.
type span [2]int

type blobWriter struct {
	blobs [][]byte
	size  int
}

func padding(size int) int { return -size & (blobAlign - 1) }

func (w *blobWriter) add(blob []byte) span {
	at := span{w.size, len(blob)}
	w.blobs = append(w.blobs, blob, make([]byte, padding(len(blob))))
	w.size += len(blob) + padding(len(blob))
	return at
}

// write returns the checksum that it ends the file with.
func (w *blobWriter) write(out io.Writer, kind Kind, manifest any) (sum [checksumSize]byte, err error) {
	text, err := json.Marshal(manifest)
	if err != nil {
		return sum, err
	}
	text = append(text, bytes.Repeat([]byte(" "), padding(headerSize+len(text)))...)
	header := []byte(kind)
	for _, n := range []int{version, len(text), w.size} {
		header = binary.LittleEndian.AppendUint64(header, uint64(n))
	}
	hash := xxh3.New()
	both := io.MultiWriter(out, hash)
	for _, part := range append([][]byte{header, text}, w.blobs...) {
		if _, err := both.Write(part); err != nil {
			return sum, err
		}
	}
	sum = hash.Sum128().Bytes()
	_, err = out.Write(sum[:])
	return sum, err
}

type blobReader []byte

func (r blobReader) at(s span) ([]byte, error) {
	if s[0] < 0 || s[1] < 0 || s[0] > len(r) || s[1] > len(r)-s[0] {
		return nil, errors.New("a blob lies outside the file")
	}
	return r[s[0]:][:s[1]:s[1]], nil
}

// Sniff returns the kind of the file at path, or "" if it is none of them or cannot be read.
func Sniff(path string) Kind {
	if magic := Kind(Head(path, len(EngineFile))); magic.noun() != "" {
		return magic
	}
	return ""
}

// Head returns up to n bytes from the start of a regular file. A pipe, which can be read only once, gives none.
func Head(path string, n int) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, int64(n)))
	return string(head)
}

// ReadFile reads a file, with an error that gives the absolute path that was tried.
func ReadFile(path string) ([]byte, error) {
	data, err := hostmemory.ReadFile(path)
	if err != nil {
		return nil, PathError(path, err)
	}
	return data, nil
}

// PathError returns the failure to open a file as a *diag.FileError, with the absolute path.
func PathError(path string, err error) error {
	problem := err.Error()
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		problem = cause.Err.Error()
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return &diag.FileError{Path: path, Problem: problem, Err: err}
}

// unpack checks a file's header and checksum, decodes its manifest, and returns its blobs.
func unpack(data []byte, kind Kind, manifest any) (blobReader, error) {
	const again = "copy the file again, or make it again from the model"
	if len(data) < len(kind) || Kind(data[:len(kind)]) != kind {
		e := &diag.FileError{Problem: "it is not a Trident " + kind.noun(), Fix: "make one from the model's .onnx or .pt2 file"}
		if kind == StateFile {
			e.Fix = "give a file that Session.Save or trident run --state wrote"
		}
		if other := Kind(data[:min(len(data), len(kind))]).noun(); other != "" {
			e.Problem += ", but " + article(other) + other
		} else if known := lookalike.Refuse("", bytes.NewReader(data), "a Trident "+kind.noun(), e.Fix); known != nil {
			e = known
		}
		return nil, e
	}
	if len(data) < headerSize+checksumSize {
		return nil, &diag.FileError{Problem: "the file is truncated", Fix: again}
	}
	field := func(i int) uint64 { return binary.LittleEndian.Uint64(data[8*i:]) }
	body := data[headerSize : len(data)-checksumSize]
	switch sum := xxh3.Hash128(data[:len(data)-checksumSize]).Bytes(); {
	case field(1) > version:
		return nil, &diag.FileError{Problem: fmt.Sprintf("it has format version %d, and this Trident reads up to %d", field(1), version), Fix: "upgrade Trident"}
	case field(2) > uint64(len(body)) || field(3) > uint64(len(body))-field(2):
		return nil, &diag.FileError{Problem: "the file is truncated", Fix: again}
	case !bytes.Equal(sum[:], data[len(data)-checksumSize:]):
		return nil, &diag.FileError{Problem: "the file is damaged: its checksum does not match", Fix: again}
	}
	return body[field(2):], json.Unmarshal(body[:field(2)], manifest)
}

// Save writes a file by rename.
func Save(path string, kind Kind, c *Contents) error {
	return atomicfile.Write(path, func(out io.Writer) error { return Encode(out, kind, c) })
}

// Load reads a file. The tensors in the result share the memory that it was read into.
func Load(path string, kind Kind) (*Contents, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	c, err := Decode(data, kind)
	return c, inFile(path, kind, err)
}

// inFile returns the failure to decode a file, if there is one, as a *diag.FileError.
func inFile(path string, kind Kind, err error) error {
	if e, ok := errors.AsType[*diag.FileError](err); ok {
		e.Path = path
	} else if err != nil {
		err = &diag.FileError{Path: path, Problem: "it is not a valid " + kind.noun() + ": " + err.Error(), Err: err}
	}
	return err
}
