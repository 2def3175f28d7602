package tensor

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trident-compiler/trident/internal/host/hostmemory"
)

const (
	npyMagic     = "\x93NUMPY"
	npyAlignment = 64
	npyMaxHeader = 1 << 16

	// An .npz may expand to npzExpansion times its size, plus npzAllowance for arrays of zeros.
	npzExpansion = 100
	npzAllowance = 256 << 20
)

// npyTypes holds NumPy's codes, without the byte order.
var npyTypes = [...]string{
	Float16: "f2", Float32: "f4", Float64: "f8", Bool: "b1",
	Int8: "i1", Int16: "i2", Int32: "i4", Int64: "i8",
	Uint8: "u1", Uint16: "u2", Uint32: "u4", Uint64: "u8",
}

var (
	npyDescr   = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]+)['"]`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShape   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

type npyHeader struct {
	dtype              DType
	shape              []int
	bigEndian, fortran bool
}

// ReadNPY reads one array in NumPy's .npy format, versions 1 to 3, in either byte order and either
// element order. It reads no further than the array's end.
func ReadNPY(r io.Reader) (*Tensor, error) {
	if r == nil {
		return nil, errors.New("the reader is nil")
	}
	header, err := readNPYHeader(r)
	if err != nil {
		return nil, err
	}
	t, err := newTensor(header.dtype, header.shape)
	if err != nil {
		return nil, err
	}
	width := t.dtype.Size()
	if t.host, err = readGrowing(r, t.count*width); err != nil {
		return nil, fmt.Errorf("reading the %d bytes of %v: %w", t.count*width, t, err)
	}
	if header.bigEndian {
		for element := range slices.Chunk(t.host, width) {
			slices.Reverse(element)
		}
	}
	if t.dtype == Bool {
		for i, b := range t.host {
			t.host[i] = min(b, 1)
		}
	}
	if header.fortran {
		if err := hostmemory.Check(int64(len(t.host))); err != nil {
			return nil, err
		}
		t.host = toRowMajor(t.host, t.shape, width)
	}
	return t, nil
}

func readNPYHeader(r io.Reader) (npyHeader, error) {
	var start [len(npyMagic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil && err != io.EOF && err != io.ErrUnexpectedEOF {
		return npyHeader{}, err
	}
	if !bytes.HasPrefix(start[:], []byte(npyMagic)) {
		return npyHeader{}, errors.New("not a .npy file: write it with numpy.save")
	}
	var length [4]byte
	lengthField := length[:]
	switch version := start[len(npyMagic)]; version {
	case 1:
		lengthField = length[:2]
	case 2, 3:
	default:
		return npyHeader{}, fmt.Errorf(".npy format %d is unknown: formats 1 to 3 can be read", version)
	}
	if _, err := io.ReadFull(r, lengthField); err != nil {
		return npyHeader{}, fmt.Errorf("reading the .npy header: %w", err)
	}
	size := binary.LittleEndian.Uint32(length[:])
	if size > npyMaxHeader {
		return npyHeader{}, fmt.Errorf("the .npy header has %d bytes, and the limit is %d", size, npyMaxHeader)
	}
	text, err := readGrowing(r, int(size))
	if err != nil {
		return npyHeader{}, fmt.Errorf("reading the .npy header: %w", err)
	}
	return parseNPYHeader(string(text))
}

func parseNPYHeader(text string) (npyHeader, error) {
	descr, order, shape := npyDescr.FindStringSubmatch(text), npyFortran.FindStringSubmatch(text), npyShape.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return npyHeader{}, fmt.Errorf("the .npy header does not describe a plain array: %.100q", strings.TrimSpace(text))
	}
	code := slices.Index(npyTypes[:], descr[2])
	if code < 0 {
		return npyHeader{}, fmt.Errorf("NumPy's type %.20q is not supported: save floats, integers or bools", descr[1]+descr[2])
	}
	header := npyHeader{dtype: DType(code), bigEndian: descr[1] == ">", fortran: order[1] == "True"}
	for _, field := range strings.Fields(strings.ReplaceAll(shape[1], ",", " ")) {
		size, err := strconv.Atoi(strings.TrimSuffix(field, "L")) // Python 2 marked long integers
		if err != nil {
			return npyHeader{}, fmt.Errorf("the .npy shape (%.100s) is not a list of sizes", shape[1])
		}
		header.shape = append(header.shape, size)
	}
	return header, nil
}

// readGrowing reads exactly size bytes. Its buffer grows as they arrive, so that a header which
// promises too much costs little.
func readGrowing(r io.Reader, size int) ([]byte, error) {
	var data []byte
	for len(data) < size {
		next := min(size, max(8*len(data), 1<<16))
		if err := hostmemory.Check(int64(next)); err != nil {
			return nil, err
		}
		grown := bytesOf(make([]uint64, (next+7)/8))[:next]
		if n, err := io.ReadFull(r, grown[copy(grown, data):]); err == io.EOF || err == io.ErrUnexpectedEOF {
			return nil, fmt.Errorf("the data ends after %d bytes: %w", len(data)+n, io.ErrUnexpectedEOF)
		} else if err != nil {
			return nil, err
		}
		data = grown
	}
	return data, nil
}

// toRowMajor reorders elements whose first axis varies fastest.
func toRowMajor(data []byte, shape []int, width int) []byte {
	shape = slices.DeleteFunc(slices.Clone(shape), func(size int) bool { return size == 1 })
	out := bytesOf(make([]uint64, (len(data)+7)/8))[:len(data)]
	for from := range len(data) / width {
		to, rest := 0, from
		for _, size := range shape {
			to, rest = to*size+rest%size, rest/size
		}
		copy(out[to*width:], data[from*width:][:width])
	}
	return out
}

// WriteNPY writes a host tensor in NumPy's .npy format. NumPy has no bfloat16, so that is written
// as float32, which loses nothing.
func WriteNPY(w io.Writer, t *Tensor) error {
	if w == nil {
		return errors.New("the writer is nil")
	}
	err := t.checkHost()
	if err == nil && t.dtype == BFloat16 {
		t, err = t.Convert(Float32)
	}
	if err != nil {
		return err
	}
	order := "<"
	if t.dtype.Size() == 1 {
		order = "|"
	}
	var shape []byte
	for _, size := range t.shape {
		shape = fmt.Appendf(shape, "%d, ", size)
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", order, npyTypes[t.dtype], shape)
	header := []byte(npyMagic + "\x01\x00")
	text += strings.Repeat(" ", npyAlignment-1-(len(header)+2+len(text))%npyAlignment) + "\n"
	if len(text) >= npyMaxHeader {
		return fmt.Errorf("a tensor of rank %d does not fit the .npy format", t.Rank())
	}
	if _, err := w.Write(append(binary.LittleEndian.AppendUint16(header, uint16(len(text))), text...)); err != nil {
		return err
	}
	_, err = w.Write(t.host)
	return err
}

// ReadNPZ reads the arrays that numpy.savez or numpy.savez_compressed wrote, by name. It refuses an
// archive that expands to more than 256 MiB plus 100 times its size.
func ReadNPZ(r io.ReaderAt, size int64) (map[string]*Tensor, error) {
	if r == nil {
		return nil, errors.New("the reader is nil")
	}
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return nil, fmt.Errorf("not a .npz file: %w", err)
	}
	budget := uint64(size)*npzExpansion + npzAllowance
	arrays := make(map[string]*Tensor, len(archive.File))
	for _, member := range archive.File {
		if member.UncompressedSize64 > budget {
			return nil, fmt.Errorf("the .npz file expands to more than %d times its size: save it without compression", npzExpansion)
		}
		budget -= member.UncompressedSize64
		name := strings.TrimSuffix(member.Name, ".npy")
		if arrays[name], err = readNPZMember(member); err != nil {
			return nil, fmt.Errorf("array %q: %w", name, err)
		}
	}
	return arrays, nil
}

func readNPZMember(member *zip.File) (*Tensor, error) {
	r, err := member.Open()
	if err != nil {
		return nil, err
	}
	t, err := ReadNPY(r)
	if err == nil {
		_, err = io.Copy(io.Discard, r) // the checksum is compared at the end
	}
	return t, errors.Join(err, r.Close())
}
