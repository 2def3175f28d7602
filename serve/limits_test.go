package serve_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/custom"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/serve"
	"github.com/trident-compiler/trident/tensor"
)

const goodBody = `{"inputs":[` + goodInput + `]}`

func headersFor(length int) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", inferPath, length)
}

// A client sends what it is told to, and reads only when asked.
type client struct {
	testing.TB
	net.Conn
}

func dial(t testing.TB, base, text string) client {
	c := client{t, kit.Must(net.Dial("tcp", strings.TrimPrefix(base, "http://")))(t)}
	t.Cleanup(func() { _ = c.Close() })
	return c.send(text)
}

func (c client) send(text string) client {
	kit.Must(io.WriteString(c.Conn, text))(c.TB)
	return c
}

func (c client) expect(status int) *http.Response {
	c.Helper()
	response := kit.Must(http.ReadResponse(bufio.NewReader(c.Conn), nil))(c.TB)
	if response.StatusCode != status {
		c.Errorf("got %s, want %d", response.Status, status)
	}
	return response
}

func (r *rig) listening() string {
	base, stop := r.listen()
	r.Cleanup(stop)
	return base
}

func TestUploadsThatOnlyAnnounceALengthHoldNoRoomOrPlace(t *testing.T) {
	base := newRig(t, serve.Config{MaxQueue: 2}, lookup(t, cpu)).listening()
	for range 20 {
		dial(t, base, headersFor(serve.DefaultMaxBodyBytes)+"{")
	}
	dial(t, base, headersFor(len(goodBody))+goodBody).expect(http.StatusOK)
}

func TestAStalledUploadIsCutOffWhenItsRoomIsNeeded(t *testing.T) {
	t.Parallel()
	base := newRig(t, serve.Config{MaxBodyBytes: 1024}, lookup(t, cpu)).listening()
	var stalled []client
	for range 4 { // the server says Continue once it has made room for the body
		c := dial(t, base, strings.Replace(headersFor(1024), "\r\n", "\r\nExpect: 100-continue\r\n", 1))
		c.expect(http.StatusContinue)
		stalled = append(stalled, c)
	}
	dial(t, base, headersFor(len(goodBody))+goodBody).expect(http.StatusOK)
	stalled[0].expect(http.StatusRequestTimeout)
}

func TestBodiesTogetherHaveALimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, serve.Config{MaxBodyBytes: 1024, MaxDelay: never}, lookup(t, cpu))
	padded := goodBody + strings.Repeat(" ", 900)
	for range 4 {
		go r.do(post(padded))
	}
	r.awaitQueued(4)
	r.expect(r.do(post(padded)), http.StatusTooManyRequests, "request bytes")
}

const oneNumber = `{"inputs":[{"name":"x","datatype":"FP32","shape":[1,1],"data":[1]}],"parameters":{"binary_data_output":true}}`

func TestAnAnswerThatNobodyReadsCountsAndIsCutOff(t *testing.T) {
	t.Parallel()
	const length = 8 << 20 // far more than a socket buffers
	e := compile(t, cpu, func(x f.Value) f.Value { return x.Expand(1, length) }, aot.Input{Shape: []int{1, 1}})
	base := newRig(t, serve.Config{MaxTensorBytes: 4 * length}, e).listening()
	unread := dial(t, base, headersFor(len(oneNumber))+oneNumber).expect(http.StatusOK)
	if n, err := io.Copy(io.Discard, dial(t, base, headersFor(len(oneNumber))+oneNumber).expect(http.StatusOK).Body); err != nil || n < 4*length {
		t.Errorf("the second client got %d bytes: %v", n, err)
	}
	if _, err := io.Copy(io.Discard, unread.Body); err == nil {
		t.Error("the first answer was held whole, beside the second")
	}
}

func TestAListIsCountedBeforeItIsParsed(t *testing.T) {
	r := newRig(t, serve.Config{}, lookup(t, cpu))
	body := `{"inputs":[{"name":"ids","datatype":"INT64","shape":[1,2],"data":[` + strings.Repeat("0,", 1<<20) + `0]}]}`
	kit.AllocatesAtMost(t, 3*len(body), func() { r.expect(r.do(post(body)), http.StatusBadRequest, "where that needs 2") })
}

func TestARefusalReachesAClientThatSendsEverythingFirst(t *testing.T) {
	const length = 32 << 20
	for status, config := range map[int]serve.Config{http.StatusRequestEntityTooLarge: {MaxBodyBytes: 1 << 20}, http.StatusUnauthorized: {Token: "secret"}} {
		dial(t, newRig(t, config, lookup(t, cpu)).listening(), headersFor(length)+strings.Repeat(" ", length)).expect(status)
	}
}

// endless never returns for a positive input, but stops when it is cancelled.
func endless(t *testing.T) *engine.Engine {
	return compile(t, cpu, func(x f.Value) f.Value {
		final, _ := f.Loop(nil, f.Value{}, []f.Value{x}, func(_ f.Value, state []f.Value) f.Step {
			return f.Step{State: state, Continue: state[0].Sum(0, 1).Greater(0)}
		})
		return final[0]
	}, aot.Input{Min: []int{1, 1}, Max: []int{2, 1}})
}

func TestABatchStopsWhenAllItsClientsHaveGone(t *testing.T) {
	server := kit.Open(serve.New(serve.Config{MaxDelay: never, Timeout: never, Instances: 1}, serve.Model{Name: "m", Engine: endless(t), IndependentRows: true}))(t)
	r := &rig{TB: t, Server: server}
	ctx, cancel := context.WithCancel(t.Context())
	for range 2 {
		go r.do(post(oneNumber).WithContext(ctx))
	}
	for !strings.Contains(r.get("/metrics").Body.String(), `trident_queue_seconds_count{model="m"} 2`) {
		time.Sleep(time.Millisecond)
	}
	cancel()
	r.expect(r.do(post(`{"inputs":[{"name":"x","datatype":"FP32","shape":[2,1],"data":[-1,-2]}]}`)), http.StatusOK, "[-1,-2]")
}

func TestATimeoutIsAnsweredWhileTheEngineIsStillInAStep(t *testing.T) {
	stuck := make(chan struct{})
	defer close(stuck)
	name := rand.Text() // the registry outlasts a test
	kit.OK(t, custom.Register(custom.Operator{Name: name,
		Compose: func(inputs []f.Value, _ custom.Attributes) []f.Value { return inputs },
		Go: func(context.Context, []*tensor.Tensor, []*tensor.Tensor, custom.Attributes) error {
			<-stuck
			return nil
		}}))
	e := compile(t, cpu, func(x f.Value) f.Value { return custom.Apply(name, nil, x)[0] }, aot.Input{Shape: []int{1, 1}})
	dial(t, newRig(t, serve.Config{Timeout: 200 * time.Millisecond}, e).listening(), headersFor(len(oneNumber))+oneNumber).expect(http.StatusServiceUnavailable)
}

func TestStoppingAnswersARequestWhoseHeadersAreOnTheirWay(t *testing.T) {
	base, stop := newRig(t, serve.Config{}, lookup(t, cpu)).listen()
	text := headersFor(len(goodBody)) + goodBody
	c := dial(t, base, text[:40])
	dial(t, base, text).expect(http.StatusOK) // by now the first has been accepted
	time.Sleep(100 * time.Millisecond)        // and read from
	stopped := make(chan struct{})
	go func() { stop(); close(stopped) }()
	time.Sleep(100 * time.Millisecond)
	c.send(text[40:]).expect(http.StatusOK)
	<-stopped
}

func TestNestingMustAgreeWithTheShapeAndValuesWithTheType(t *testing.T) {
	r := newRig(t, serve.Config{}, compile(t, cpu, f.Value.Neg, aot.Input{DType: tensor.Float16, Shape: []int{2, 3, 1}}))
	for data, status := range map[string]int{
		"[1,2,3,4,5,65519]": 200, "[ [1,2,3] , [4,5,6] ]": 200, "[[[1],[2],[3]],[[4],[5],[6]]]": 200,
		"[[1,4],[2,5],[3,6]]": 400, "[[1,2,3,4],[5,6]]": 400, "[[1,2,3],4,5,6]": 400, "[1,2,3,[4,5,6]]": 400, "[[1,2,3],[4,5,[6]]]": 400, "[[[[1,2,3,4,5,6]]]]": 400,
		"[1,2,3,4,5,65520]": 400, "[1,2,3,4,5,-1e39]": 400, "[1,2,3,4,5,null]": 400, `[1,2,3,4,"5,6"]`: 400, "[]": 400, "1": 400,
	} {
		if got := r.do(post(`{"inputs":[{"name":"x","datatype":"FP16","shape":[2,3,1],"data":` + data + `}]}`)); got.Code != status {
			t.Errorf("%s gave %d %s", data, got.Code, got.Body)
		}
	}
}

func TestARawBinaryRequestTakesItsShapeFromItsLength(t *testing.T) {
	r := newRig(t, serve.Config{}, lookup(t, cpu))
	for length, status := range map[int]int{24: http.StatusOK, 23: http.StatusBadRequest} {
		request := post(string(kit.Vector[int64](t, 1, 2, 3).Bytes()[:length]))
		request.Header.Set("Inference-Header-Content-Length", "0")
		got := r.do(request)
		if r.expect(got, status, ""); status == http.StatusOK && !bytes.HasSuffix(got.Body.Bytes(), kit.Vector[int64](t, 3, 6, 9).Bytes()) {
			t.Errorf("got %q", got.Body)
		}
	}
}

func TestATokenThatNobodyCanSendIsRefused(t *testing.T) {
	for _, token := range []string{"a\nb", "s\x00e\x00", " secret", "\ufeffsecret"} {
		kit.Refused[error](t, kit.Err(serve.New(serve.Config{Token: token}, serve.Model{Name: "m", Engine: lookup(t, cpu)})), "no client can send")
	}
}
