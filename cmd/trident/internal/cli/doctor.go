package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/backend/cpu"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/target"
)

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say which GPU and libraries were found, where they were looked for, and what to install",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return doctor(cmd) },
	}
}

func doctor(cmd *cobra.Command) error {
	host, err := cpu.New(target.Target{})
	if err != nil {
		return err
	}
	printf(cmd, "%-9s %s, on %s/%s\n", "CPU", host.Name(), runtime.GOOS, runtime.GOARCH)
	taken := target.CUDA
	for _, f := range cuda.Diagnose() {
		if f.Err == nil {
			printf(cmd, "%-9s %s\n", f.Name, f.Detail)
			continue
		}
		if printf(cmd, "%-9s %v\n", f.Name, f.Err); f.Required {
			taken = target.CPU
		}
		for _, place := range f.Searched {
			printf(cmd, "%9s looked in %s\n", "", place)
		}
		if f.Advice != "" {
			printf(cmd, "%9s fix: %s\n", "", f.Advice)
		}
	}
	printf(cmd, "\nThe target auto takes %s.\n", taken)
	return host.Close()
}
