package cuda

import (
	"errors"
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
			version, err := driver.Version()
			return "CUDA " + driver.VersionText(version), err
		}),
		library("NVRTC", true, driver.FindNVRTC(), func() (string, error) {
			compiler, err := driver.NVRTC()
			return driver.VersionText(compiler.Version), err
		}),
		library("cuBLASLt", false, driver.FindCuBLASLt(), driver.CuBLASLtVersion),
	}
	if findings[0].Err != nil {
		return findings
	}
	count, _ := driver.Count() // the first GPU's finding has the error
	for ordinal := range max(count, 1) {
		findings = append(findings, diagnoseGPU(ordinal))
	}
	return findings
}

func diagnoseGPU(ordinal int) Finding {
	f := Finding{Name: fmt.Sprintf("GPU %d", ordinal), Required: ordinal == 0}
	gpu, err := driver.Open(ordinal)
	obstacle, _ := errors.AsType[*driver.Obstacle](err)
	if err == nil && driver.FindNVRTC().Err == nil { // which has a finding of its own
		_, obstacle = compiledArchitecture(gpu)
	}
	if obstacle != nil {
		f.Err, f.Advice = obstacle.Cause, obstacle.Fix
		return f
	}
	var free, total int64
	free, total, f.Err = GPU(ordinal).Memory()
	f.Detail = fmt.Sprintf("%s, sm_%d, %d multiprocessors, %d of %d MiB free", gpu.Name, gpu.Capability, gpu.Processors, free>>20, total>>20)
	return f
}
