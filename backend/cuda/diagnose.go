package cuda

import (
	"fmt"

	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
)

// A Finding is the state of one thing that the back end uses: a library, or a GPU.
type Finding struct {
	Name     string
	Required bool
	Err      error    // why it cannot be used, or nil
	Detail   string   // its version and where it is, or what kind of GPU it is
	Searched []string // where a library was looked for
	Advice   string   // what to install
}

// Diagnose looks for the libraries and the GPUs.
func Diagnose() []Finding {
	library := func(name string, required bool, search driver.Search, version func() (string, error)) Finding {
		f := Finding{Name: name, Required: required, Err: search.Err, Searched: search.Tried, Advice: search.Advice}
		if f.Err == nil {
			f.Detail, f.Err = version()
			f.Detail += ", from " + search.Found
		}
		return f
	}
	findings := []Finding{
		library("driver", true, driver.FindDriver(), func() (string, error) {
			gpu, err := driver.Open(0)
			if err != nil {
				return "", err
			}
			return "CUDA " + cudaVersion(gpu.DriverVersion), nil
		}),
		library("NVRTC", true, driver.FindNVRTC(), driver.NVRTCVersion),
		library("cuBLASLt", false, driver.FindCuBLASLt(), driver.CuBLASLtVersion),
	}
	count, _ := driver.Count() // the driver's finding has the error
	for ordinal := range count {
		f := Finding{Name: fmt.Sprintf("GPU %d", ordinal), Required: ordinal == 0}
		var gpu *driver.GPU
		if gpu, f.Err = open(ordinal); f.Err == nil {
			var free, total int64
			free, total, f.Err = GPU(ordinal).Memory()
			f.Detail = fmt.Sprintf("%s, sm_%d, %d multiprocessors, %d of %d MiB free", gpu.Name, gpu.Capability, gpu.Processors, free>>20, total>>20)
		}
		findings = append(findings, f)
	}
	return findings
}
