package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
	"github.com/trident-compiler/trident/target"
)

// sources lists the files that a command reads, so that nothing it writes replaces one.
type sources []source

type source struct{ path, role string }

func (s *sources) add(role string, paths ...string) {
	for _, path := range paths {
		*s = append(*s, source{path, role})
	}
}

// addModel adds a model's file, and those that building it reads. module is nil for Trident's own files.
func (s *sources) addModel(path string, module frontend.Module, t target.Target) {
	s.add("the model", path)
	if split, ok := module.(interface{ DataFiles() []string }); ok {
		s.add("the model's weights", split.DataFiles()...)
	}
	if settled, err := builder.Settle(t); err == nil && builder.NeedsCalibration(settled.Target.Precision) { // the build reports an error
		s.add("the calibration cache", settled.Target.Calibration)
	}
}

// addUnloaded adds a model that could not be loaded, and any external data that it names.
func (s *sources) addUnloaded(path string) {
	s.add("the model", path)
	data, _ := store.ReadFile(path) // loading has reported any failure
	if model, err := onnxproto.Decode(data); err == nil {
		for _, t := range model.Tensors {
			if t.External != nil {
				s.add("the model's weights", filepath.Join(filepath.Dir(path), t.External.Location))
			}
		}
	}
}

// An output is a file that a command is to write, and the flag that names it. With no path there is none.
type output struct{ flag, path string }

// guard is the check that each command makes before it writes: no output may be a source, or another
// output. If one is standard output, the command's report makes way by going to standard error.
func (s sources) guard(cmd *cobra.Command, outputs ...output) error {
	taken := map[string]string{}
	for _, out := range outputs {
		if out.path == "" {
			continue
		}
		if info, err := os.Stat(out.path); err == nil && info.Mode().IsRegular() {
			if i := slices.IndexFunc(s, func(in source) bool { return isFile(in.path, info) }); i >= 0 {
				return fmt.Errorf("%s would overwrite %s, %s\n  fix: give %[1]s another path", out.flag, s[i].role, s[i].path)
			}
		}
		if atomicfile.Names(out.path, os.Stdout) && !atomicfile.Names(out.path, os.Stderr) {
			cmd.SetOut(cmd.ErrOrStderr())
		}
		place := realPath(out.path)
		if other := taken[place]; other != "" && !atomicfile.IsStream(out.path) {
			return fmt.Errorf("%s and %s would both write %s\n  fix: give one of them another path", other, out.flag, out.path)
		}
		taken[place] = out.flag
	}
	return nil
}

func isFile(path string, file os.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, file)
}

func realPath(path string) string {
	absolute, _ := filepath.Abs(path) // without a working folder, writing fails too
	return atomicfile.Resolve(absolute)
}
