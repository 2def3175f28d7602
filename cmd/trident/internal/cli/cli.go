// Package cli is the trident command, a file for each subcommand.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/format/text"
)

// Main runs the command, and returns its exit status.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:               "trident",
		Short:             "Compile a neural network once for a range of input shapes, and run it on a GPU or the CPU",
		Version:           builder.Version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: refuseEmptyFlags,
	}
	root.AddCommand(demoCommand(), buildCommand(), runCommand(), compareCommand(), benchCommand(), calibrateCommand(), execCommand(), inspectCommand(), optimizeCommand(), serveCommand(), doctorCommand())
	root.AddCommand(pipelineCommands()...)
	root.SetArgs(args)
	out := &watchedOutput{Writer: stdout}
	root.SetOut(out)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if failure := out.failure.Load(); failure != nil && err == nil {
		err = *failure
	}
	if err != nil {
		if !errors.Is(err, errReported) {
			root.PrintErrln("error:", text.Lines(err.Error()))
		}
		return 1
	}
	return 0
}

// refuseEmptyFlags keeps a shell's variable that is not set from quietly meaning no token, every
// address, or no file.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) error {
	for _, name := range []string{"token-file", "listen", "state", "html", "output"} {
		if f := cmd.Flag(name); f != nil && f.Changed && f.Value.String() == "" {
			return fmt.Errorf("--%s is empty\n  fix: give it a value, or leave it out", name)
		}
	}
	return nil
}

// A watchedOutput keeps the first failure to write, which decides the exit status.
type watchedOutput struct {
	io.Writer
	failure atomic.Pointer[error]
}

func (o *watchedOutput) Write(data []byte) (int, error) {
	n, err := o.Writer.Write(data)
	if err != nil {
		o.failure.CompareAndSwap(nil, &err)
	}
	return n, err
}

// printf writes to a command's standard output.
func printf(cmd *cobra.Command, format string, args ...any) {
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), format, args...) // Main reports a failure
}

// showProgress keeps a label and the time so far on a terminal, until the result is called.
func showProgress(cmd *cobra.Command, label string) (stop func()) {
	return showChangingProgress(cmd, func() string { return label })
}

func showChangingProgress(cmd *cobra.Command, label func() string) (stop func()) {
	if !isTerminal(cmd.ErrOrStderr()) {
		return func() {}
	}
	start, done := time.Now(), make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for {
			select {
			case <-time.After(200 * time.Millisecond):
				cmd.PrintErrf("\r%s... %.1f s\033[K", label(), time.Since(start).Seconds())
			case <-done:
				cmd.PrintErr("\r\033[K")
				return
			}
		}
	})
	return func() {
		close(done)
		ticking.Wait()
	}
}
