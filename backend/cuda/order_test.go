package cuda_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func TestWorkInTheDefaultStreamComesFirst(t *testing.T) {
	gputest.Require(t)
	double := func(x frontend.Value) frontend.Value { return x.Add(x) }
	e := closing(t, kit.Must(aot.Compile(double, aot.Input{Min: []int{4}, Opt: []int{4}, Max: []int{4}}, aot.WithTarget(target.Target{Device: target.CUDA})))(t))
	const ballastBytes = 128 << 20
	ballast, owned := closing(t, kit.Must(gpu.New(tensor.Uint8, ballastBytes))(t)), closing(t, kit.Must(gpu.New(tensor.Float32, 4))(t))
	x, device := kit.Must(gpu.Wrap(owned.Device().Address(), tensor.Float32, 4))(t), kit.Must(driver.Open(0))(t)
	y := []*tensor.Tensor{kit.Must(tensor.New(tensor.Float32, 4))(t)}
	for name, way := range map[string]struct {
		factor float32
		read   func() error
	}{
		"RunOnStream": {2, func() error { return e.RunOnStream(t.Context(), 0, y, x) }},
		"RunInto":     {2, func() error { return e.RunInto(t.Context(), y, x) }},
		"Host":        {1, func() (err error) { y[0], err = x.Host(); return err }},
	} {
		for call := range 3 { // launched, captured and replayed
			value := float32(len(name) + call)
			fresh := closing(t, kit.Must(gpu.Upload(kit.Vector(t, value, value, value, value)))(t))
			kit.OK(t, device.Do(func() (err error) {
				for range 100 { // some milliseconds of work in front of the copy
					err = errors.Join(err, driver.Stream(0).Fill(ballast.Device().Address(), 1, ballastBytes))
				}
				return errors.Join(err, driver.Stream(0).Copy(x.Device().Address(), fresh.Device().Address(), 16))
			}))
			kit.OK(t, way.read())
			if got := kit.Must(tensor.Data[float32](y[0]))(t); !slices.Equal(got, slices.Repeat([]float32{way.factor * value}, 4)) {
				t.Errorf("%s, call %d: got %v from an input of %v", name, call, got, value)
			}
		}
	}
}
