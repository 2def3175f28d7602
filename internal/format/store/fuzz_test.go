package store_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/target"
)

func engineFiles(f *testing.F) [][]byte {
	files := [][]byte{kit.Must(os.ReadFile("../../../engine/testdata/v1.engine"))(f)}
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
func use(t *testing.T, kind store.Kind, file []byte) {
	var contents *store.Contents
	var err error
	kit.InProportion(t, len(file), func() {
		_, _ = store.DecodeValues(file)
		contents, err = store.Decode(file, kind)
	})
	if err != nil {
		return
	}
	_ = contents.Program.String()
	kit.OK(t, store.Encode(io.Discard, kind, contents))
	if e, err := builder.Build(t.Context(), contents.Program, target.Target{Device: target.CPU}, builder.Options{Saved: contents}); err == nil {
		_, _ = e.Outline()
		kit.OK(t, e.Close())
	}
}

func programFile(f *testing.F) []byte {
	return kit.Must(os.ReadFile("../../../export/testdata/v1.program"))(f)
}

func FuzzFile(f *testing.F) {
	engine := engineFiles(f)[0]
	f.Add(engine)
	f.Add(engine[:50])
	f.Add(programFile(f))
	f.Fuzz(func(t *testing.T, file []byte) {
		use(t, store.EngineFile, file)
		use(t, store.ProgramFile, file)
	})
}

func FuzzEngineManifest(f *testing.F) { fuzzManifest(f, store.EngineFile, engineFiles(f)...) }

func FuzzProgramManifest(f *testing.F) { fuzzManifest(f, store.ProgramFile, programFile(f)) }

// fuzzManifest reaches what a checksum would hide from FuzzFile.
func fuzzManifest(f *testing.F, kind store.Kind, seeds ...[]byte) {
	for _, file := range seeds {
		body, length := file[32:len(file)-16], binary.LittleEndian.Uint64(file[16:])
		f.Add(body[:length], body[length:])
	}
	f.Fuzz(func(t *testing.T, manifest, blobs []byte) {
		file := []byte(kind)
		for _, field := range []int{1, len(manifest), len(blobs)} {
			file = binary.LittleEndian.AppendUint64(file, uint64(field))
		}
		file = slices.Concat(file, manifest, blobs)
		sum := xxh3.Hash128(file).Bytes()
		use(t, kind, append(file, sum[:]...))
	})
}
