package tensor_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/tensor"
)

func npyFile(version byte, descr, fortran, shape, data string) []byte {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n", descr, fortran, shape)
	file := binary.LittleEndian.AppendUint16([]byte{0x93, 'N', 'U', 'M', 'P', 'Y', version, 0}, uint16(len(header)))
	if version > 1 {
		file = append(file, 0, 0)
	}
	return append(file, header+data...)
}

func TestNPYSurvivesARoundTrip(t *testing.T) {
	for dtype := tensor.Float32; dtype <= tensor.Bool; dtype++ {
		for _, shape := range [][]int{{}, {3}, {2, 0}, {40, 3, 700}} {
			want, _ := tensor.Random(1, dtype, shape...)
			var file bytes.Buffer
			if err := tensor.WriteNPY(&file, want); err != nil {
				t.Fatal(err)
			}
			if dtype == tensor.BFloat16 {
				want, _ = want.Convert(tensor.Float32)
			}
			if header := file.Len() - len(want.Bytes()); header%64 != 0 {
				t.Errorf("%v: the data starts at byte %d, which is not aligned", want, header)
			}
			if got, err := tensor.ReadNPY(&file); err != nil || got.String() != want.String() || !bytes.Equal(got.Bytes(), want.Bytes()) {
				t.Errorf("%v came back as %v, or with other elements (error: %v)", want, got, err)
			}
		}
	}
}

func TestNPYIsReadAsNumPyWritesIt(t *testing.T) {
	for name, c := range map[string]struct {
		file []byte
		want []float32
	}{
		"Fortran order": {npyFile(1, "|u1", "True", "2, 1, 3", "\x01\x04\x02\x05\x03\x06"), []float32{1, 2, 3, 4, 5, 6}},
		"big-endian":    {npyFile(2, ">i2", "False", "2,", "\x01\x00\xff\xfe"), []float32{256, -2}},
		"float16":       {npyFile(3, "<f2", "False", "", "\x00\x3e"), []float32{1.5}},
		"Python 2":      {npyFile(1, "|b1", "False", "2L,", "\x00\x07"), []float32{0, 1}},
	} {
		got, err := tensor.ReadNPY(bytes.NewReader(c.file))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got, _ = got.Convert(tensor.Float32)
		if values, _ := tensor.Data[float32](got); !slices.Equal(values, c.want) {
			t.Errorf("%s: got %v, want %v", name, values, c.want)
		}
	}
}

func TestBadNPYIsRefusedCheaply(t *testing.T) {
	for want, file := range map[string][]byte{
		"not a .npy file":        []byte("<html>"),
		"format 4 is unknown":    npyFile(4, "<f4", "False", "", ""),
		`"|O" is not supported`:  npyFile(1, "|O", "False", "1,", "pickle"),
		"negative size":          npyFile(1, "<f4", "False", "-1,", ""),
		"ends after 3 bytes":     npyFile(1, "<f4", "False", "1000000, 1000", "abc"),
		"is not a list of sizes": npyFile(1, "<f4", "False", "n,", ""),
		"describe a plain array": npyFile(1, "<f4", "Perhaps", "1,", ""),
	} {
		kit.InProportion(t, len(file), func() { kit.Refused[error](t, kit.Err(tensor.ReadNPY(bytes.NewReader(file))), want) })
	}
}

func npzFile(tb testing.TB, header zip.FileHeader, content []byte) *bytes.Reader {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	create := archive.CreateHeader
	if header.UncompressedSize64 != 0 {
		create = archive.CreateRaw
	}
	w, err := create(&header)
	if err == nil {
		_, err = w.Write(content)
	}
	if err != nil || archive.Close() != nil {
		tb.Fatal("the archive was not written:", err)
	}
	return bytes.NewReader(file.Bytes())
}

func TestNPZGivesArraysByName(t *testing.T) {
	file := npzFile(t, zip.FileHeader{Name: "ids.npy", Method: zip.Deflate}, npyFile(1, "|u1", "False", "2,", "ab"))
	if arrays, err := tensor.ReadNPZ(file, file.Size()); err != nil || arrays["ids"].String() != "uint8[2]" {
		t.Errorf("got %v (error: %v)", arrays, err)
	}
}

func TestNPZThatExpandsTooFarIsRefused(t *testing.T) {
	file := npzFile(t, zip.FileHeader{Name: "x.npy", Method: zip.Deflate, UncompressedSize64: 1 << 30}, nil)
	if _, err := tensor.ReadNPZ(file, file.Size()); err == nil || !strings.Contains(err.Error(), "expands") {
		t.Errorf("got the error %v", err)
	}
}

func FuzzReadNPY(f *testing.F) {
	f.Add(npyFile(1, ">i2", "True", "2, 1", "abcd"))
	f.Add(npyFile(3, "<f8", "False", "0, 9", ""))
	f.Fuzz(func(t *testing.T, file []byte) {
		kit.InProportion(t, len(file), func() {
			if got, err := tensor.ReadNPY(bytes.NewReader(file)); err == nil && len(got.Bytes()) != got.Len()*got.DType().Size() {
				t.Errorf("%v has %d bytes", got, len(got.Bytes()))
			}
		})
	})
}

func FuzzReadNPZ(f *testing.F) {
	for _, method := range []uint16{zip.Store, zip.Deflate} {
		f.Add(kit.Must(io.ReadAll(npzFile(f, zip.FileHeader{Name: "x.npy", Method: method}, npyFile(1, "|u1", "False", "2,", "ab"))))(f))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		kit.InProportion(t, len(file), func() { _, _ = tensor.ReadNPZ(bytes.NewReader(file), int64(len(file))) })
	})
}
