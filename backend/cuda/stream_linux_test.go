//go:build amd64 || arm64

package cuda

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/ebitengine/purego"

	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// synchronizeContext does what a host program does with cudaDeviceSynchronize, on a thread of its own.
func synchronizeContext(t *testing.T, gpu *driver.GPU) {
	var synchronize func() int32
	purego.RegisterLibFunc(&synchronize, kit.Must(purego.Dlopen(driver.FindDriver().Found, purego.RTLD_LAZY))(t), "cuCtxSynchronize")
	var host sync.WaitGroup
	host.Go(func() { _ = gpu.Do(func() error { synchronize(); return nil }) })
	host.Wait()
}

func TestWorkWhoseCaptureIsSpoiltIsLaunchedPlainly(t *testing.T) {
	opened, err := New(target.Target{})
	if err != nil && os.Getenv("TRIDENT_REQUIRE_GPU") != "1" {
		t.Skipf("this test needs a GPU: %v", err)
	}
	kit.OK(t, err)
	s, x := kit.Must(opened.(*device).newStream())(t), kit.Must(GPU(0).New(tensor.Uint8, 4))(t)
	defer func() { kit.OK(t, errors.Join(x.Close(), s.Close(), opened.Close())) }()
	for key, spoilt := range []int{1, maxCaptureAttempts} {
		captures := 0
		work := func() error {
			if s.capturing {
				if captures++; captures <= spoilt {
					synchronizeContext(t, s.gpu)
				}
			}
			return s.active.Fill(x.Device().Address(), 7, 4)
		}
		for call := range 8 {
			kit.OK(t, s.Begin(0))
			err := errors.Join(s.active.Fill(x.Device().Address(), 0, 4), s.Replay(t, []int64{int64(key)}, work), s.Wait())
			s.End()
			if got := kit.Must(x.Host())(t).Bytes(); err != nil || !bytes.Equal(got, []byte{7, 7, 7, 7}) {
				t.Fatalf("call %d, with %d spoilt captures: got %v, %v", call, spoilt, got, err)
			}
		}
		if want := min(spoilt+1, maxCaptureAttempts); captures != want {
			t.Errorf("with %d spoilt captures there were %d in all, want %d", spoilt, captures, want)
		}
	}
}
