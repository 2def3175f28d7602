//go:build !linux

package cpu

// memoryLimit returns more bytes than an engine has any use for.
func memoryLimit() int64 { return 1 << 40 }
