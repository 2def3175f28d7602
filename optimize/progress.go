package optimize

import (
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

// A progress tells the user which step is running.
type progress struct {
	step   *atomic.Pointer[string]
	logger *slog.Logger // or nil, unless the config is Verbose
}

func (p progress) show(format string, args ...any) {
	step := fmt.Sprintf(format, args...)
	if p.step.Store(&step); p.logger != nil {
		p.logger.Info(step)
	}
}

// drawSteps keeps the current step and the time so far on standard error, if that is a terminal,
// until the result is called.
func drawSteps(step *atomic.Pointer[string]) (stop func()) {
	terminal := int(os.Stderr.Fd())
	if !term.IsTerminal(terminal) {
		return func() {}
	}
	const eraseLine = "\r\033[K"
	start, done := time.Now(), make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for {
			select {
			case <-time.After(200 * time.Millisecond):
			case <-done:
				fmt.Fprint(os.Stderr, eraseLine)
				return
			}
			if text := step.Load(); text != nil {
				line := []rune(fmt.Sprintf("%4.0f s  %s", time.Since(start).Seconds(), *text))
				if width, _, err := term.GetSize(terminal); err == nil && width > 0 {
					line = line[:min(len(line), width-1)] // a line that wraps cannot be erased
				}
				fmt.Fprint(os.Stderr, eraseLine, string(line), "\r") // so that a line of the log starts at the margin
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}
