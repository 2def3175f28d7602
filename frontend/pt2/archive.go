package pt2

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/trident-compiler/trident/internal/format/lookalike"
	"github.com/trident-compiler/trident/internal/host/hostmemory"
)

// The limits on a file. PyTorch does not compress, so its files do not expand at all.
const (
	maxExpansion = 100      // times the file's size, over everything that is read or laid out
	allowance    = 16 << 20 // bytes beyond that
	maxJSONBytes = 1 << 30
	maxJSONDepth = 256 // about 35 graphs inside one another
)

const exportAgain = "write it with torch.export.save(torch.export.export(model, examples), path), in PyTorch 2.9 to 2.14"

// An archive is the zip file, which holds everything under one folder.
type archive struct {
	files  map[string]*zip.File // by path within that folder
	model  string               // the name of the program
	budget uint64               // bytes that may still be allocated
}

func openArchive(r io.ReaderAt, size int64) (*archive, error) {
	reader, err := zip.NewReader(r, size)
	if err != nil {
		return nil, notAnArchive(r, "not a .pt2 file, or one that was cut short: %v", err)
	}
	a := &archive{files: map[string]*zip.File{}, budget: uint64(size)*maxExpansion + allowance}
	var models []string
	for _, file := range reader.File {
		_, name, _ := strings.Cut(file.Name, "/")
		a.files[name] = file
		if path.Dir(name) == "models" && path.Ext(name) == ".json" {
			models = append(models, strings.TrimSuffix(path.Base(name), ".json"))
		}
	}
	switch {
	case len(models) == 1:
		a.model = models[0]
	case len(models) > 1:
		return nil, refusal("save each program to its own file", "the file holds %d programs", len(models))
	case a.files["constants.pkl"] != nil:
		return nil, refusal(exportAgain, "this is a TorchScript file, not an exported program")
	case a.files["data.pkl"] != nil:
		return nil, refusal(exportAgain, "this is a PyTorch checkpoint: it holds pickles, and no graph")
	default:
		return nil, notAnArchive(r, "the archive holds no exported program (models/*.json)")
	}
	if order, err := a.read("byteorder"); err == nil && string(order) != "little" {
		return nil, fmt.Errorf("the byte order %.20q is not supported", order)
	}
	return a, nil
}

func notAnArchive(r io.ReaderAt, format string, args ...any) error {
	if other := lookalike.Refuse("", r, "a .pt2 file", exportAgain); other != nil {
		return other
	}
	return refusal(exportAgain, format, args...)
}

func (a *archive) allocate(size uint64, what string) ([]byte, error) {
	if size > a.budget {
		return nil, fmt.Errorf("with %s, the archive expands to more than %d times its size", what, maxExpansion)
	}
	a.budget -= size
	if err := hostmemory.Check(int64(size)); err != nil {
		return nil, fmt.Errorf("reading %s: %w", what, err)
	}
	return make([]byte, size), nil
}

func (a *archive) read(name string) ([]byte, error) {
	file := a.files[name]
	if file == nil {
		return nil, refusal(exportAgain, "the archive lacks %s", name)
	}
	data, err := a.allocate(file.UncompressedSize64, name)
	if err != nil {
		return nil, err
	}
	r, err := file.Open()
	if err == nil {
		_, err = io.ReadFull(r, data)
		_, atEnd := io.Copy(io.Discard, r) // where the checksum is compared
		err = errors.Join(cmp.Or(err, atEnd), r.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", name, err)
	}
	return data, nil
}

func (a *archive) readJSON(name string) ([]byte, error) {
	if file := a.files[name]; file != nil && file.UncompressedSize64 > maxJSONBytes {
		return nil, fmt.Errorf("%s is beyond the limit of %d bytes", name, maxJSONBytes)
	}
	data, err := a.read(name)
	if err == nil && jsonDepth(data) > maxJSONDepth {
		return nil, fmt.Errorf("%s nests deeper than the limit of %d", name, maxJSONDepth)
	}
	return data, err
}

func jsonDepth(data []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '{' || c == '['):
			depth++
			deepest = max(deepest, depth)
		case !quoted && (c == '}' || c == ']'):
			depth--
		}
	}
	return deepest
}

func (a *archive) program() (*program, error) {
	name := "models/" + a.model + ".json"
	data, err := a.readJSON(name)
	if err != nil {
		return nil, err
	}
	// The version comes first, as the rest of another schema need not decode.
	var header struct {
		Version struct{ Major, Minor int } `json:"schema_version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", name, err)
	}
	if v := header.Version; v.Major != schemaMajor {
		return nil, refusal("export it with PyTorch 2.9 to 2.14", "schema version %d.%d is unknown: Trident reads %d.x", v.Major, v.Minor, schemaMajor)
	}
	var p program
	if err := json.Unmarshal(data, &p); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", name, err)
	}
	return &p, nil
}
