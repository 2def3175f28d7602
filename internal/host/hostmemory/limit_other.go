//go:build !linux

package hostmemory

// machineLimit returns more bytes than an engine has any use for.
func machineLimit() int64 { return 1 << 40 }
