package driver

import (
	"errors"
	"fmt"
	"unsafe"
)

var nvrtcLibrary = &library{what: "NVRTC", sonames: []string{"libnvrtc.so.13", "libnvrtc.so.12"}, sibling: "libnvrtc-builtins.so.1?.?",
	advice: "install the CUDA toolkit, conda-forge's cuda-nvrtc or pip's nvidia-cuda-nvrtc (12.1 or later), and name its folder in " + PathVariable + " if it is not found"}

// FindNVRTC looks for the kernel compiler.
func FindNVRTC() Search { return nvrtcLibrary.load() }

func nvrtc(name string) *function {
	return &function{library: nvrtcLibrary, name: name, describe: func(status int32) string { return fmt.Sprintf("NVRTC error %d", status) }}
}

var (
	nvrtcVersion           = nvrtc("nvrtcVersion")
	nvrtcCreateProgram     = nvrtc("nvrtcCreateProgram")
	nvrtcCompileProgram    = nvrtc("nvrtcCompileProgram")
	nvrtcGetProgramLogSize = nvrtc("nvrtcGetProgramLogSize")
	nvrtcGetProgramLog     = nvrtc("nvrtcGetProgramLog")
	nvrtcGetCUBINSize      = nvrtc("nvrtcGetCUBINSize")
	nvrtcGetCUBIN          = nvrtc("nvrtcGetCUBIN")
	nvrtcDestroyProgram    = nvrtc("nvrtcDestroyProgram")
)

// NVRTCVersion returns a version such as "13.0".
func NVRTCVersion() (string, error) {
	var major, minor int32
	err := nvrtcVersion.call(uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor)))
	return fmt.Sprintf("%d.%d", major, minor), err
}

// Compile returns the cubin of CUDA source, and the compiler's messages. It needs no GPU.
func Compile(source string, options ...string) (cubin []byte, log string, err error) {
	var program uintptr
	if err := nvrtcCreateProgram.call(uintptr(unsafe.Pointer(&program)), uintptr(unsafe.Pointer(cString(source))), 0, 0, 0, 0); err != nil {
		return nil, "", err
	}
	defer func() { err = errors.Join(err, nvrtcDestroyProgram.call(uintptr(unsafe.Pointer(&program)))) }()
	fetch := func(sizeOf, get *function) ([]byte, error) {
		var size uint64
		if err := sizeOf.call(program, uintptr(unsafe.Pointer(&size))); err != nil || size == 0 {
			return nil, err
		}
		data := make([]byte, size)
		return data, get.call(program, uintptr(unsafe.Pointer(&data[0])))
	}
	pointers := make([]*byte, len(options))
	for i, option := range options {
		pointers[i] = cString(option)
	}
	failure := nvrtcCompileProgram.call(program, uintptr(len(options)), uintptr(unsafe.Pointer(unsafe.SliceData(pointers))))
	messages, err := fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog)
	if log = goString(messages); failure != nil || err != nil {
		return nil, log, fmt.Errorf("%w\n%s", errors.Join(failure, err), log)
	}
	cubin, err = fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN)
	return cubin, log, err
}
