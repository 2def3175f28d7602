package driver

import (
	"errors"
	"fmt"
	"unsafe"
)

var ltLibrary = &library{what: "cuBLASLt", sonames: suitingTheDriver("libcublasLt"),
	advice: "optional, since Trident's own kernels stand in: install the CUDA toolkit, conda-forge's libcublas or pip's nvidia-cublas"}

// FindCuBLASLt looks for the matrix library.
func FindCuBLASLt() Search { return ltLibrary.load() }

func lt(name string) *function {
	return &function{library: ltLibrary, name: "cublasLt" + name, describe: func(status int32) string { return fmt.Sprintf("cuBLAS status %d", status) }}
}

var (
	ltGetVersion        = lt("GetVersion")
	ltCreate            = lt("Create")
	ltDestroy           = lt("Destroy")
	ltDescCreate        = lt("MatmulDescCreate")
	ltDescDestroy       = lt("MatmulDescDestroy")
	ltLayoutCreate      = lt("MatrixLayoutCreate")
	ltLayoutSet         = lt("MatrixLayoutSetAttribute")
	ltLayoutDestroy     = lt("MatrixLayoutDestroy")
	ltPreferenceCreate  = lt("MatmulPreferenceCreate")
	ltPreferenceSet     = lt("MatmulPreferenceSetAttribute")
	ltPreferenceDestroy = lt("MatmulPreferenceDestroy")
	ltHeuristic         = lt("MatmulAlgoGetHeuristic")
	ltMatmul            = lt("Matmul")
)

// CuBLASLtVersion returns a version such as "13.1.0".
func CuBLASLtVersion() (string, error) {
	v, err := ltGetVersion.raw()
	return fmt.Sprintf("%d.%d.%d", v/10000, v/100%100, v%100), err
}

// Lt is a cuBLASLt handle. It is safe for concurrent use.
type Lt uintptr

// NewLt returns a handle.
func NewLt() (handle Lt, err error) {
	err = ltCreate.call(uintptr(unsafe.Pointer(&handle)))
	return handle, err
}

// Close destroys the handle.
func (l Lt) Close() error { return ltDestroy.call(uintptr(l)) }

// The cudaDataType of operands.
const (
	LtFloat32  = 0
	LtFloat16  = 2
	LtBFloat16 = 14
)

// A ProductShape is a batch of dense row-major products, with float32 results.
type ProductShape struct {
	Operands       int
	TF32           bool
	Batch, M, N, K int64
	WorkspaceBytes int64
}

// A Product is a ProductShape with its algorithm.
type Product struct {
	handle      Lt
	description uintptr
	layouts     [3]uintptr // the library is column-major, so these are of B, A and the result
	heuristic   [12]uint64 // cublasLtMatmulHeuristicResult_t, which starts with the algorithm
	workspace   int64
}

// Plan picks the algorithm for a shape. It assumes no more than 16-byte alignment, so that the
// choice does not depend on where the operands turn out to be.
func (l Lt) Plan(shape ProductShape) (*Product, error) {
	const compute32, computeTF32, batchCount, batchStride, maxWorkspace, firstAlignment = 68, 77, 5, 6, 1, 5
	p := &Product{handle: l, workspace: shape.WorkspaceBytes}
	compute := uintptr(compute32)
	if shape.TF32 {
		compute = computeTF32
	}
	var preference uintptr
	err := errors.Join(ltDescCreate.call(uintptr(unsafe.Pointer(&p.description)), compute, LtFloat32), ltPreferenceCreate.call(uintptr(unsafe.Pointer(&preference))))
	set := func(setter *function, object, attribute uintptr, value int64, bytes uintptr) {
		if err == nil {
			err = setter.call(object, attribute, uintptr(unsafe.Pointer(&value)), bytes)
		}
	}
	for i, matrix := range [3][3]int64{{int64(shape.Operands), shape.N, shape.K}, {int64(shape.Operands), shape.K, shape.M}, {LtFloat32, shape.N, shape.M}} {
		err = errors.Join(err, ltLayoutCreate.call(uintptr(unsafe.Pointer(&p.layouts[i])), uintptr(matrix[0]), uintptr(matrix[1]), uintptr(matrix[2]), uintptr(matrix[1])))
		set(ltLayoutSet, p.layouts[i], batchCount, shape.Batch, 4)
		set(ltLayoutSet, p.layouts[i], batchStride, matrix[1]*matrix[2], 8)
	}
	set(ltPreferenceSet, preference, maxWorkspace, shape.WorkspaceBytes, 8)
	for operand := range uintptr(4) {
		set(ltPreferenceSet, preference, firstAlignment+operand, 16, 4)
	}
	var found int32
	if err == nil {
		err = ltHeuristic.call(uintptr(l), p.description, p.layouts[0], p.layouts[1], p.layouts[2], p.layouts[2], preference, 1,
			uintptr(unsafe.Pointer(&p.heuristic)), uintptr(unsafe.Pointer(&found)))
	}
	if err == nil && found == 0 {
		err = fmt.Errorf("cuBLASLt has no algorithm for %+v", shape)
	}
	if err = errors.Join(err, ltPreferenceDestroy.call(preference)); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Launch starts result = a*b.
func (p *Product) Launch(s Stream, a, b, result, workspace uint64) error {
	one, zero := float32(1), float32(0)
	return ltMatmul.call(uintptr(p.handle), p.description, uintptr(unsafe.Pointer(&one)), uintptr(b), p.layouts[0], uintptr(a), p.layouts[1],
		uintptr(unsafe.Pointer(&zero)), uintptr(result), p.layouts[2], uintptr(result), p.layouts[2],
		uintptr(unsafe.Pointer(&p.heuristic)), uintptr(workspace), uintptr(p.workspace), uintptr(s))
}

// Close releases the descriptions.
func (p *Product) Close() error {
	err := ltDescDestroy.call(p.description)
	for _, layout := range p.layouts {
		err = errors.Join(err, ltLayoutDestroy.call(layout))
	}
	return err
}
