// Command trident compiles, runs and times neural networks over ranges of input shapes.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/trident-compiler/trident/cmd/trident/internal/cli"
	"github.com/trident-compiler/trident/internal/host/hostmemory"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)   // a second signal kills the process
	signal.Ignore(syscall.SIGPIPE) // so that a closed pipe is a failed write like any other
	hostmemory.PaceCollector()
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdout, os.Stderr))
}
