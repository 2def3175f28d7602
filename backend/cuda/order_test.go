package cuda_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/diag"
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

// The calls share an arena, and the first is held up in the default stream while the second is made in another.
func TestACallThatDidNotWaitComesFirst(t *testing.T) {
	gputest.Require(t)
	accumulate := func(total, x frontend.Value) frontend.Value { return total.Add(x).Softmax(0).Add(total) }
	four := aot.Input{Shape: []int{4}}
	e := closing(t, kit.Must(aot.Compile(accumulate, four, four, aot.WithTarget(target.Target{Device: target.CUDA})))(t))
	const ballastBytes = 128 << 20
	ballast, device := closing(t, kit.Must(gpu.New(tensor.Uint8, ballastBytes))(t)), kit.Must(driver.Open(0))(t)
	var other driver.Stream
	kit.OK(t, device.Do(func() (err error) { other, err = driver.NewStream(); return err }))
	defer func() { kit.OK(t, device.Do(other.Close)) }()
	zeros := func() *tensor.Tensor { return closing(t, kit.Must(gpu.New(tensor.Float32, 4))(t)) }
	x, first, second := zeros(), zeros(), kit.Must(tensor.New(tensor.Float32, 4))(t)
	for call := range 3 { // launched, captured and replayed
		kit.OK(t, device.Do(func() (err error) {
			err = errors.Join(driver.Default.Fill(first.Device().Address(), 0, 16), driver.Default.Wait())
			for range 100 {
				err = errors.Join(err, driver.Default.Fill(ballast.Device().Address(), 1, ballastBytes))
			}
			return err
		}))
		kit.OK(t, e.StartOnStream(t.Context(), 0, []*tensor.Tensor{first}, x, x))
		kit.OK(t, e.RunOnStream(t.Context(), uintptr(other), []*tensor.Tensor{second}, first, x))
		if got := kit.Must(tensor.Data[float32](second))(t); !slices.Equal(got, []float32{0.5, 0.5, 0.5, 0.5}) {
			t.Errorf("call %d: got %v, want halves", call, got)
		}
	}
}

func TestABadIndexThatComesFirstIsTheErrorOfALaterCall(t *testing.T) {
	gputest.Require(t)
	pick := func(x, i frontend.Value) frontend.Value { return x.Take(0, i) }
	e := closing(t, kit.Must(aot.Compile(pick, aot.Input{Shape: []int{2}}, aot.Input{Shape: []int{1}, DType: tensor.Int64}, aot.WithTarget(target.Target{Device: target.CUDA})))(t))
	upload := func(host *tensor.Tensor) *tensor.Tensor { return closing(t, kit.Must(gpu.Upload(host))(t)) }
	x, y := upload(kit.Vector[float32](t, 5, 6)), []*tensor.Tensor{upload(kit.Vector[float32](t, 0))}
	good, bad := upload(kit.Vector[int64](t, 1)), upload(kit.Vector[int64](t, 7))
	err := errors.Join(e.StartOnStream(t.Context(), 0, y, x, bad), e.RunOnStream(t.Context(), 0, y, x, good))
	if found, ok := errors.AsType[*diag.IndexError](err); !ok || found.Index != 7 {
		t.Errorf("got %v, want the index 7", err)
	}
	kit.OK(t, e.RunOnStream(t.Context(), 0, y, x, good))
}
