package cuda

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/backend/cuda/internal/kernel"
	"github.com/trident-compiler/trident/internal/plan"
)

func (d *device) Compile(ctx context.Context, runs [][]*plan.Step, cache backend.Cache) ([]backend.Executable, error) {
	executables, recipes, err := d.loadKernels(ctx, runs, cache)
	if driver.IsRefusal(err) {
		// The saved kernels come from a toolkit that is newer than this driver.
		again := renamed{cache, "for-" + driver.VersionText(d.gpu.DriverVersion) + "-"}
		executables, recipes, err = d.loadKernels(ctx, runs, again)
	}
	if err != nil {
		return nil, err
	}
	s, err := d.newStream()
	if err != nil {
		return nil, err
	}
	err = d.gpu.Do(func() error { return d.placeConstants(ctx, s, recipes) })
	return executables, errors.Join(err, s.Close())
}

// A renamed cache has entries of its own, which are saved beside the others.
type renamed struct {
	backend.Cache
	prefix string
}

func (r renamed) Get(key string, produce func() ([]byte, error)) ([]byte, error) {
	return r.Cache.Get(r.prefix+key, produce)
}

func (d *device) loadKernels(ctx context.Context, runs [][]*plan.Step, cache backend.Cache) (executables []backend.Executable, recipes []*kernel.Recipe, err error) {
	d.machine.MixesSigns = func() bool { return mixesSigns(cache) }
	defer func() { d.machine.MixesSigns = nil }() // the cache may hold the weights
	for _, steps := range runs {
		written, err := d.machine.WriteAll(steps)
		if err != nil {
			return nil, nil, err
		}
		executables, recipes = append(executables, d.newExecutable(written)), append(recipes, written...)
	}
	cubins, err := d.compileKernels(ctx, recipes, cache)
	if err != nil {
		return nil, nil, err
	}
	return executables, recipes, d.gpu.Do(func() error { return d.load(recipes, cubins) })
}

// mixesSigns is kept with the kernels that follow from it, so that a saved engine needs no NVRTC.
func mixesSigns(cache backend.Cache) bool {
	kept, _ := cache.Get("mixes-signs", func() ([]byte, error) {
		compiler, err := driver.NVRTC()
		return strconv.AppendBool(nil, compiler.Version >= kernel.MixesSignsSince), err
	})
	return string(kept) != "false" // with no compiler, compiling reports that
}

func cacheKey(kind string, parts ...string) string {
	return fmt.Sprintf("%s-%x", kind, sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// compileKernels returns the cubin of each distinct source, compiling side by side, longest first.
func (d *device) compileKernels(ctx context.Context, recipes []*kernel.Recipe, cache backend.Cache) (map[string][]byte, error) {
	var sources []string
	for _, recipe := range recipes {
		for _, k := range recipe.Kernels() {
			sources = append(sources, k.Source)
		}
	}
	slices.SortFunc(sources, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	sources = slices.Compact(sources)
	compiled, options := make([][]byte, len(sources)), d.machine.CompilerOptions()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, source := range sources {
		group.Go(func() (err error) {
			if err := ctx.Err(); err != nil {
				return err
			}
			compiled[i], err = cache.Get(cacheKey("cubin", strings.Join(options, " "), source), func() ([]byte, error) {
				architecture, missing := compiledArchitecture(d.gpu)
				if missing != nil {
					return nil, fmt.Errorf("%w\n  fix: %s", missing, missing.Fix)
				}
				cubin, _, err := driver.Compile(source, (&kernel.Machine{Capability: architecture}).CompilerOptions()...)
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

func (d *device) load(recipes []*kernel.Recipe, cubins map[string][]byte) error {
	if err := d.unload(); err != nil {
		return err
	}
	d.modules, d.loaded, d.tuned = map[[2]string]*driver.Kernel{}, map[*kernel.Kernel]loadedKernel{}, map[*kernel.Stage][]timing{}
	for _, recipe := range recipes {
		for _, k := range recipe.Kernels() {
			key := [2]string{k.Source, k.Entry}
			if d.modules[key] == nil {
				module, err := driver.LoadKernel(cubins[k.Source], k.Entry, d.machine.MostShared(k))
				if err != nil {
					return fmt.Errorf("loading the %s kernel %q: %w", k.Name, k.Entry, err)
				}
				d.modules[key] = module
			}
			d.loaded[k], d.sites = loadedKernel{Kernel: d.modules[key], firstSite: len(d.sites) + 1}, append(d.sites, k.Sites...)
		}
	}
	return nil
}

func (d *device) unload() (err error) {
	for _, module := range d.modules {
		err = errors.Join(err, module.Close())
	}
	d.modules, d.sites = nil, nil
	return err
}
