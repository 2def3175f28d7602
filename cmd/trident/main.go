// Command trident compiles, runs and times neural networks over ranges of input shapes.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/trident-compiler/trident/cmd/trident/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills the process
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdout, os.Stderr))
}
