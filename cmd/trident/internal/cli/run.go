package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/export"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/number/floats"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/tensor"
)

type runFlags struct {
	compileFlags
	out, format, frontend, state string
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:     "run MODEL|ENGINE [NAME=]FILE... --out=DIR",
		Short:   "Run a model or an engine on .npy, .npz or TensorProto files",
		Example: "  trident run model.engine x=input.npy --out=results",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0], args[1:]) },
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.out, "out", "", "the folder for output_0.npy, output_1.npy, ...")
	cmd.Flags().StringVar(&flags.format, "format", "npy", "npy or pb")
	cmd.Flags().StringVar(&flags.frontend, "frontend", "jit", "the entry point that compiles a model: jit, aot or export")
	cmd.Flags().StringVar(&flags.state, "state", "", "the file of the model's state: it is read if it exists, and then written")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, path string, files []string) (err error) {
	switch {
	case f.out == "":
		return errors.New("say where to write the outputs, with --out=DIR")
	case f.format != "npy" && f.format != "pb":
		return fmt.Errorf("--format=%s: the choices are npy and pb", f.format)
	case !slices.Contains([]string{"jit", "aot", "export"}, f.frontend):
		return fmt.Errorf("--frontend=%s: the choices are jit, aot and export", f.frontend)
	}
	s, err := f.open(cmd, path)
	if err != nil {
		return err
	}
	inputs, err := s.readInputs(files)
	if err != nil {
		return err
	}
	runner, err := s.runner(f.frontend, inputs)
	if err != nil {
		return s.explain(err)
	}
	defer func() { err = errors.Join(err, runner.Close()) }()
	session, err := openSession(runner, f.state)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	stop := showProgress(cmd, "running")
	outputs, err := session.Run(cmd.Context(), inputs...)
	if stop(); err != nil {
		return s.explain(err)
	}
	e, ahead := runner.(*engine.Engine)
	if !ahead {
		e = runner.(*jit.Lazy).Compilations()[0].Engine
	}
	if _, err := s.announce(e); err != nil {
		return err
	}
	ports := e.Outputs()
	for _, i := range e.ChangedInputs() {
		ports, outputs = append(ports, e.Inputs()[i]), append(outputs, inputs[i])
	}
	paths, written := make([]string, len(outputs)), []output{{"--state", f.state}}
	for i := range outputs {
		paths[i] = filepath.Join(f.out, fmt.Sprintf("output_%d.%s", i, f.format))
		written = append(written, output{"--out", paths[i]})
	}
	if err := f.sources.guard(cmd, written...); err != nil {
		return err
	}
	if err := writeOutputs(f.out, paths, outputs); err != nil {
		return err
	}
	for i, path := range paths {
		printf(cmd, "%s: %s %v\n", path, namesOf(ports[i]), outputs[i])
		s.noteNonFinite(ports[i].Name, outputs[i])
	}
	if f.state == "" {
		return nil
	}
	return session.Save(f.state) // last, so that a command that failed can be run again
}

func shapesOf(tensors []*tensor.Tensor) (shapes [][]int) {
	for _, t := range tensors {
		shapes = append(shapes, t.Shape())
	}
	return shapes
}

func (s *subject) noteNonFinite(name string, t *tensor.Tensor) {
	const piece = 1 << 16 // so that no large output is widened at once
	count := 0
	for raw := range slices.Chunk(t.Bytes(), piece*t.DType().Size()) {
		part, _ := tensor.FromBytes(t.DType(), raw, len(raw)/t.DType().Size()) // these are whole elements, on the host
		values, _ := floats.Of(part)
		for _, x := range values {
			count += int(number.Truth(x-x != 0))
		}
	}
	if count > 0 {
		s.notef("output %q is not finite in %d of its %d elements; trident compare names the node where that starts", name, count, t.Len())
	}
}

// A compiled model is an engine, or jit's lazy equivalent.
type compiled interface {
	NewSession() (*engine.Session, error)
	Close() error
}

// openSession starts from the state at path, if there is such a file.
func openSession(model compiled, path string) (*engine.Session, error) {
	session, err := model.NewSession()
	if err != nil || path == "" {
		return session, err
	}
	if err := session.Restore(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, session.Close())
	}
	return session, nil
}

func (s *subject) runner(frontend string, inputs []*tensor.Tensor) (compiled, error) {
	if s.engine != nil || frontend == "aot" {
		return s.compileAhead(shapesOf(inputs))
	}
	ranges, err := s.ranges.byInput(s.names)
	if err != nil {
		return nil, err
	}
	for i, r := range ranges {
		if r.opt != nil && len(r.opt) != inputs[i].Rank() {
			return nil, fmt.Errorf("input %q is %v, but its range has rank %d", s.names[i], inputs[i], len(r.opt))
		}
	}
	if frontend == "export" {
		return s.viaExport(ranges, inputs)
	}
	for i, r := range ranges {
		for axis := range r.opt {
			if size := inputs[i].Size(axis); r.min[axis] != size || r.max[axis] != size {
				err = errors.Join(err, jit.MarkDynamic(inputs[i], axis, r.min[axis], r.max[axis]))
			}
		}
	}
	return jit.Compile(s.module, jit.WithTarget(s.target)), err
}

func (s *subject) viaExport(ranges []shapeRange, inputs []*tensor.Tensor) (compiled, error) {
	defer showProgress(s.cmd, "compiling")()
	examples, shapes := make([]*tensor.Tensor, len(inputs)), export.Shapes{}
	for i, r := range ranges {
		dtype, shape := inputs[i].DType(), inputs[i].Shape()
		if dtype == s.dtypeOf(i) {
			dtype = s.inputs[i].DType
		}
		if r.opt != nil {
			shape = r.opt
		}
		var err error
		if examples[i], err = tensor.New(dtype, shape...); err != nil {
			return nil, err
		}
		shapes[s.names[i]] = map[int]export.Dim{}
		for axis := range r.opt {
			shapes[s.names[i]][axis] = export.NewDim("", r.min[axis], r.max[axis])
		}
	}
	p, err := export.ExportContext(s.cmd.Context(), s.module, examples, shapes)
	if err != nil {
		return nil, err
	}
	return export.CompileContext(s.cmd.Context(), p, export.WithTarget(s.target))
}
