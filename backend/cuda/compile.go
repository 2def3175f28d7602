package cuda

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/backend/cuda/internal/kernel"
	"github.com/trident-compiler/trident/internal/plan"
)

func (d *device) Compile(ctx context.Context, runs [][]*plan.Step, cache backend.Cache) ([]backend.Executable, error) {
	var executables []backend.Executable
	var recipes []*kernel.Recipe
	for _, steps := range runs {
		written, err := d.machine.WriteAll(steps)
		if err != nil {
			return nil, err
		}
		e := &executable{device: d, recipes: written}
		executables, recipes = append(executables, e), append(recipes, e.recipes...)
	}
	cubins, err := compileKernels(ctx, d.machine, recipes, cache)
	if err != nil {
		return nil, err
	}
	s, err := d.newStream()
	if err != nil {
		return nil, err
	}
	err = d.gpu.Do(func() error {
		if err := d.load(recipes, cubins); err != nil {
			return err
		}
		return d.placeConstants(ctx, s, recipes)
	})
	return executables, errors.Join(err, s.Close())
}

func cacheKey(kind string, parts ...string) string {
	return fmt.Sprintf("%s-%x", kind, sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// compileKernels returns the cubin of each distinct source, compiling side by side, longest first.
func compileKernels(ctx context.Context, m *kernel.Machine, recipes []*kernel.Recipe, cache backend.Cache) (map[string][]byte, error) {
	var sources []string
	for _, recipe := range recipes {
		for _, k := range recipe.Kernels() {
			sources = append(sources, k.Source)
		}
	}
	slices.SortFunc(sources, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	sources = slices.Compact(sources)
	compiled, options := make([][]byte, len(sources)), m.CompilerOptions()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, source := range sources {
		group.Go(func() (err error) {
			if err := ctx.Err(); err != nil {
				return err
			}
			compiled[i], err = cache.Get(cacheKey("cubin", strings.Join(options, " "), source), func() ([]byte, error) {
				if search := driver.FindNVRTC(); search.Err != nil {
					return nil, fmt.Errorf("kernels must be compiled, but %w\n  fix: %s", search.Err, search.Advice)
				}
				cubin, _, err := driver.Compile(source, options...)
				return cubin, err
			})
			return err
		})
	}
	err := group.Wait()
	cubins := make(map[string][]byte, len(sources))
	for i, source := range sources {
		cubins[source] = compiled[i]
	}
	return cubins, err
}

func (d *device) load(recipes []*kernel.Recipe, cubins map[string][]byte) (err error) {
	d.modules, d.loaded, d.tuned = map[[2]string]*driver.Kernel{}, map[*kernel.Kernel]loadedKernel{}, map[*kernel.Stage][]timing{}
	for _, recipe := range recipes {
		for _, k := range recipe.Kernels() {
			key := [2]string{k.Source, k.Entry}
			if d.modules[key] == nil {
				module, err := driver.LoadKernel(cubins[k.Source], k.Entry, k.Shared)
				if err != nil {
					return fmt.Errorf("loading the %s kernel %q: %w", k.Name, k.Entry, err)
				}
				d.modules[key] = module
			}
			d.loaded[k], d.sites = loadedKernel{Kernel: d.modules[key], firstSite: len(d.sites) + 1}, append(d.sites, k.Sites...)
		}
		if d.lt == 0 && slices.ContainsFunc(recipe.Stages, func(s *kernel.Stage) bool { return s.Product != nil }) {
			if d.lt, err = driver.NewLt(); err != nil {
				return err
			}
		}
	}
	return nil
}
