// Package lookalike recognises the files that people give in place of a model, an engine or a tensor,
// so that every reader can say what such a file is and what to do.
package lookalike

import (
	"bytes"
	"cmp"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/gabriel-vasile/mimetype"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/format/text"
)

// LFSPointer starts the small text file that Git LFS keeps in place of a large one.
const LFSPointer = "version https://git-lfs"

// The kinds that Trident reads, and that are also given by mistake.
const (
	NumPy       = "a NumPy file"
	Safetensors = "a safetensors file"
)

const (
	exportIt   = "export the model with torch.onnx.export or torch.export.save"
	convertIt  = "convert it with tf2onnx"
	anotherOne = "give the model's .onnx or .pt2 file"
	headSize   = 4096
)

type kind struct {
	pattern   *regexp.Regexp // of the file's first bytes, each read as one character
	name, fix string
	wrapper   bool // it stands in for the right file, so its fix holds whatever was wanted
}

func starting(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?s)^(?:` + pattern + `)`) }

// inZip matches an archive by the name of its first member.
func inZip(name string) string { return `PK\x03\x04.{26}[^\x00]{0,255}?` + name }

// kinds is made on first use, since only a file that fails to load needs it. The first match wins.
var kinds = sync.OnceValue(func() []kind {
	return []kind{
		{starting(`$`), "an empty file", "download or write it again", true},
		{starting(LFSPointer), "a Git LFS pointer", "run `git lfs pull`, or download the file itself", true},
		{starting(inZip(`\.(?:onnx|pt2|engine)(?:[^/]|$)`)), archive.name, archive.fix, true},
		{starting(`[fp]trt|.{4}\{.*\}[fp]trt`), "a TensorRT engine", "start from the ONNX file that the engine was built from", false},
		{starting(`TRIDENTe`), "a Trident engine", "open it with engine.Load", false},
		{starting(`TRIDENTp`), "a Trident program", "open it with export.Load", false},
		{starting(`\x93NUMPY|` + inZip(`\.npy`)), NumPy, anotherOne, false},
		{starting(inZip(`/(?:constants\.pkl|code/)`)), "a TorchScript archive", exportIt, false},
		{starting(`\x80[\x02-\x05]|` + inZip(`/data\.pkl`)), "a PyTorch checkpoint or another pickle", exportIt, false},
		{starting(`.{4}\x00{4}\{"`), Safetensors, "it holds weights but no graph: " + exportIt, false},
		{starting(`GGUF`), "a GGUF file", "export the original model to ONNX", false},
		{starting(`\x89HDF`), "an HDF5 file, as Keras saves", convertIt, false},
		{starting(`.{4}TFL3`), "a TensorFlow Lite model", convertIt, false},
		{starting(`.{4}ORTM`), "a model in ONNX Runtime's own format", "use the ONNX file that it was converted from", false},
	}
})

var archive = kind{name: "an archive", fix: "unpack it", wrapper: true}

// general holds the kinds that have nothing to do with models, by the media type that the library finds.
var general = map[string]kind{
	"text/html":         {name: "an HTML page", fix: "download the raw file, not the page that shows it", wrapper: true},
	"text/plain":        {name: "text", fix: "if a download failed, it may say why; a model in ONNX's text or JSON form must be saved as binary, with onnx.save"},
	"application/gzip":  archive,
	"application/x-tar": archive,
	"image":             {name: "an image", fix: anotherOne},
	"audio":             {name: "a sound", fix: anotherOne},
}

func identify(head []byte) (kind, bool) {
	var characters bytes.Buffer
	for _, b := range head {
		characters.WriteRune(rune(b))
	}
	for _, k := range kinds() {
		if k.pattern.Match(characters.Bytes()) {
			return k, true
		}
	}
	if decoded, err := text.Decode(head); err == nil {
		head = decoded
	}
	for m := mimetype.Detect(head); m != nil; m = m.Parent() {
		full, _, _ := strings.Cut(m.String(), ";")
		family, _, _ := strings.Cut(full, "/")
		if k := cmp.Or(general[full], general[family]); k.name != "" {
			return k, true
		}
	}
	return kind{}, false
}

// Refuse returns an error that says what a file is, and that it is not what was wanted, or nil for a
// file of the wanted kind or of none that is known. It is for a file that has failed to load. fix says how to get the
// wanted kind; if it is empty, the advice is on how to get a model from this file.
func Refuse(path string, file io.ReaderAt, wanted, fix string) *diag.FileError {
	head := make([]byte, headSize)
	n, err := file.ReadAt(head, 0)
	if err != nil && err != io.EOF {
		return nil
	}
	k, known := identify(head[:n])
	if !known || k.name == wanted {
		return nil
	}
	if k.wrapper || fix == "" {
		fix = k.fix
	}
	return &diag.FileError{Path: path, Problem: "this is " + k.name + ", not " + wanted, Fix: fix}
}
