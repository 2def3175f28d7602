// Package cli is the trident command, a file for each subcommand.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"
)

// Main runs the command, and returns its exit status.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "trident",
		Short:         "Compile a neural network once for a range of input shapes, and run it on a GPU or the CPU",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(demoCommand(), buildCommand(), runCommand(), benchCommand(), calibrateCommand(), execCommand(), inspectCommand(), optimizeCommand(), serveCommand(), doctorCommand())
	root.AddCommand(pipelineCommands()...)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		if !errors.Is(err, errReported) {
			root.PrintErrln("error:", err)
		}
		return 1
	}
	return 0
}

// printf writes to a command's standard output.
func printf(cmd *cobra.Command, format string, args ...any) {
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), format, args...) // there is nowhere left to report a failure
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
