package hostmemory

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// machineLimit returns the least of the machine's memory with its swap space, the container's
// limit, and the process's limits on address space and data.
func machineLimit() int64 {
	least, swap := uint64(1<<44), uint64(0)
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) == nil {
		swap = uint64(info.Totalswap) * uint64(info.Unit)      //nolint:unconvert // narrower on some processors
		least = uint64(info.Totalram)*uint64(info.Unit) + swap //nolint:unconvert // likewise
	}
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path) // a file that is missing, like one that says "max", sets no limit
		if bytes, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 63); err == nil {
			least = min(least, bytes+swap)
		}
	}
	for _, resource := range []int{syscall.RLIMIT_AS, syscall.RLIMIT_DATA} {
		var r syscall.Rlimit
		if syscall.Getrlimit(resource, &r) == nil {
			least = min(least, r.Cur)
		}
	}
	return int64(least)
}
