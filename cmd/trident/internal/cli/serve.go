package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/serve"
)

type serveFlags struct {
	compileFlags
	config      serve.Config
	address     string
	name        string
	tokenFile   string
	independent []string
	control     bool
	loading     pipelineFlags
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:     "serve MODEL|ENGINE|FOLDER",
		Short:   "Serve models over HTTP and gRPC in the Open Inference Protocol or OpenAI's, joining requests into batches",
		Example: "  trident serve model.engine\n  trident serve engines --listen=:8000 --token-file=token\n  trident serve HuggingFaceTB/SmolLM2-135M-Instruct",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.serve(cmd, args[0]) },
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.address, "listen", "127.0.0.1:8000", "the address to listen on")
	flags.StringVar(&f.name, "name", "", "the name of the only model; by default a model has its file's name, without the extension")
	flags.StringVar(&f.tokenFile, "token-file", "", "a file that holds the bearer token which clients must send")
	flags.StringSliceVar(&f.independent, "independent-rows", nil, "models to batch although their graphs do not show that rows are independent")
	flags.DurationVar(&f.config.MaxDelay, "max-delay", time.Millisecond, "how long a request may wait for others to join it")
	flags.IntVar(&f.config.MaxBatch, "max-batch", serve.DefaultMaxBatch, "the most rows to join, if the engine's range allows; 1 turns batching off")
	flags.IntVar(&f.config.Instances, "instances", serve.DefaultInstances, "how many batches of a model run at once")
	flags.IntVar(&f.config.MaxQueue, "max-queue", serve.DefaultMaxQueue, "the most requests that a model holds")
	flags.Int64Var(&f.config.MaxBodyBytes, "max-body", serve.DefaultMaxBodyBytes, "the most bytes in a request")
	flags.Int64Var(&f.config.MaxTensorBytes, "max-tensors", serve.DefaultMaxTensorBytes, "the most bytes of decoded inputs to hold, and again of answers")
	flags.BoolVar(&f.control, "model-control", false, "let clients load and unload the folder's models, through Triton's repository routes")
	flags.DurationVar(&f.config.Timeout, "timeout", serve.DefaultTimeout, "the time to receive, queue and compute a request")
	flags.IntVar(&f.loading.options.Conversations, "conversations", defaultConversations, "how many replies a language model works on at once")
	f.loading.registerLoading(cmd)
	f.loading.registerContext(cmd)
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command, path string) (err error) {
	if f.config.Token, err = readToken(f.tokenFile); err != nil {
		return err
	}
	if isPipeline(path) && !f.ranges.given() {
		return f.servePipeline(cmd, path)
	}
	shelf := &shelf{serveFlags: f, cmd: cmd, path: path, engines: map[string]*engine.Engine{}, unloaded: map[string]bool{}}
	defer func() { err = errors.Join(err, shelf.close()) }()
	if err := shelf.open(); err != nil {
		return err
	}
	return f.listen(cmd, shelf.server, shelf.reload)
}

// listen serves until the command is stopped, and calls reload for each SIGHUP.
func (f *serveFlags) listen(cmd *cobra.Command, server *serve.Server, reload func(context.Context)) error {
	listener, err := net.Listen("tcp", f.address)
	if err != nil {
		return errors.Join(fmt.Errorf("%w\n  fix: give --listen another address", err), server.Close())
	}
	if address, ok := listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() && f.config.Token == "" {
		cmd.PrintErrln("note: anyone who can reach this address can use the models; --token-file restricts that")
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	printf(cmd, "serving  http://%s\n", listener.Addr())
	ctx, stop := context.WithCancel(cmd.Context())
	var reloading sync.WaitGroup
	defer reloading.Wait()
	defer stop()
	reloading.Go(func() {
		for {
			select {
			case <-hangups:
				reload(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return server.Serve(ctx, listener)
}

func readToken(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	saved, err := os.ReadFile(path)
	if err == nil {
		saved, err = text.Decode(saved)
	}
	token := strings.TrimSpace(string(saved))
	if err == nil && token == "" {
		err = fmt.Errorf("%s holds no token", path)
	} else if err == nil && strings.ContainsAny(token, "\r\n") {
		err = fmt.Errorf("%s has more than one line\n  fix: leave only the token in it", path)
	}
	return token, err
}
