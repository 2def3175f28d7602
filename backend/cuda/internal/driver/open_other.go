//go:build !linux || !(amd64 || arm64)

package driver

import "errors"

// Only 64-bit Linux has the CUDA back end, so elsewhere no library loads and nothing is called.

func openLibrary(string) (uintptr, error) { return 0, errors.ErrUnsupported }
func findSymbol(uintptr, string) uintptr  { return 0 }
func invoke(uintptr, []uintptr) uintptr   { return 0 }
