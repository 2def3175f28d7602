package cpu

import (
	"sync"
	"syscall"
)

// memoryLimit returns the bytes of memory and swap space that the machine has.
var memoryLimit = sync.OnceValue(func() int64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return 1 << 40
	}
	return (int64(info.Totalram) + int64(info.Totalswap)) * int64(info.Unit)
})
