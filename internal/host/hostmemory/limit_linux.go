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
	statm, _ := os.ReadFile("/proc/self/statm")
	for resource, field := range map[int]int{syscall.RLIMIT_AS: 0, syscall.RLIMIT_DATA: 5} {
		var r syscall.Rlimit
		if syscall.Getrlimit(resource, &r) == nil {
			least = min(least, r.Cur-min(r.Cur, mappedBesidesTheHeap(string(statm), field)))
		}
	}
	return int64(least)
}

// mappedBesidesTheHeap returns how much of a limit on mappings is lost to code, stacks and what the
// runtime reserves, given the field of statm that counts against that limit.
func mappedBesidesTheHeap(statm string, field int) uint64 {
	const arena = 64 << 20 // the heap is mapped in such pieces
	var pages int64
	if fields := strings.Fields(statm); field < len(fields) {
		pages, _ = strconv.ParseInt(fields[field], 10, 64)
	}
	return uint64(max(pages*int64(os.Getpagesize())-measure("/memory/classes/total:bytes")-mapped.Load(), 0) + arena)
}
