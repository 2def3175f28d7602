package store_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/trident-compiler/trident/internal/corpus"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/store"
	kit "github.com/trident-compiler/trident/internal/testkit"
	"github.com/trident-compiler/trident/target"
)

func engineFiles(f *testing.F) [][]byte {
	files := [][]byte{kit.Must(os.ReadFile("../../engine/testdata/v1.engine"))(f)}
	for _, c := range corpus.Kernels() {
		var file bytes.Buffer
		kit.OK(f, store.Encode(&file, store.EngineFile, &store.Contents{Program: kit.Must(c.Trace())(f)}))
		if file.Len() < 16<<10 {
			files = append(files, file.Bytes())
		}
	}
	return files
}

// use does with a file all that loading it does. Any of that may be refused; none may panic.
func use(t *testing.T, file []byte) {
	_, _ = store.DecodeValues(file)
	_, _ = store.Decode(file, store.ProgramFile)
	contents, err := store.Decode(file, store.EngineFile)
	if err != nil {
		return
	}
	_ = contents.Program.String()
	kit.OK(t, store.Encode(io.Discard, store.EngineFile, contents))
	if e, err := executor.Build(t.Context(), contents.Program, target.Target{Device: target.CPU}, executor.Options{Saved: contents}); err == nil {
		_, _ = e.Summary()
		kit.OK(t, e.Close())
	}
}

func FuzzFile(f *testing.F) {
	engine := engineFiles(f)[0]
	f.Add(engine)
	f.Add(engine[:50])
	f.Add(kit.Must(os.ReadFile("../../export/testdata/v1.program"))(f))
	f.Fuzz(use)
}

// FuzzManifest reaches what a checksum would hide from FuzzFile.
func FuzzManifest(f *testing.F) {
	for _, file := range engineFiles(f) {
		body, length := file[32:len(file)-16], binary.LittleEndian.Uint64(file[16:])
		f.Add(body[:length], body[length:])
	}
	f.Fuzz(func(t *testing.T, manifest, blobs []byte) {
		file := []byte(store.EngineFile)
		for _, field := range []int{1, len(manifest), len(blobs)} {
			file = binary.LittleEndian.AppendUint64(file, uint64(field))
		}
		file = slices.Concat(file, manifest, blobs)
		sum := xxh3.Hash128(file).Bytes()
		use(t, append(file, sum[:]...))
	})
}
