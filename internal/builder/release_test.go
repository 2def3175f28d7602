package builder

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

type watchedDevice struct {
	backend.Device
	closes *atomic.Int32
}

func (d watchedDevice) Close() error {
	d.closes.Add(1)
	return d.Device.Close()
}

func TestTheCollectorClosesTheDeviceOfADroppedEngine(t *testing.T) {
	var closes atomic.Int32
	func() {
		e := kit.Must(Build(t.Context(), requestFor(t, frontend.Value.Add, 2, 8).Program, target.Target{Device: target.CPU}, Options{}))(t)
		e.device = watchedDevice{e.device, &closes}
		kit.OK(t, e.Run(t.Context(), executor.Call{}, make([]*tensor.Tensor, 1), []*tensor.Tensor{kit.Random(t, 3)}))
	}()
	for i := 0; i < 2000 && closes.Load() == 0; i++ {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
	if n := closes.Load(); n != 1 {
		t.Errorf("the device was closed %d times", n)
	}
}
