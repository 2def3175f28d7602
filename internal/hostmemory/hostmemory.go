// Package hostmemory refuses an allocation that the machine could never give. Go ends the process
// when one fails, so the check has to come first.
package hostmemory

import (
	"sync"

	"github.com/trident-compiler/trident/diag"
)

var limit = sync.OnceValue(machineLimit)

// Check returns a *diag.MemoryError if the process cannot have that many bytes.
func Check(bytes int64) error {
	const alwaysThere = 1 << 20 // so that most programs never look the limit up
	if bytes < 0 || bytes > alwaysThere && bytes > limit() {
		return &diag.MemoryError{Device: "the CPU", Needed: bytes, Free: limit()}
	}
	return nil
}
