package serve_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	pb "github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/serve"
)

// testdata/tritonclient_check.py holds these messages to NVIDIA's client.

func grpcRequest(base, method string, message []byte) *http.Request {
	framed := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	request := httptest.NewRequest(http.MethodPost, base+"/inference.GRPCInferenceService/"+method, bytes.NewReader(framed))
	request.RequestURI, request.Header = "", http.Header{"Content-Type": {"application/grpc"}, "Authorization": {"Bearer secret"}}
	return request
}

// inferMessage asks lookup about one row of two ids.
func inferMessage(model string, contents, raw []byte) []byte {
	input := pb.Message(5, pb.Message(1, []byte("ids")), pb.Message(2, []byte("INT64")), pb.Message(3, []byte{1, 2}), contents)
	return slices.Concat(pb.Message(1, []byte(model)), input, raw)
}

func typedIDs(ids ...byte) []byte { return pb.Message(5, pb.Message(3, ids)) }

func TestGRPCSharesThePortTokenLimitsAndBatches(t *testing.T) {
	r := newRig(t, serve.Config{Token: "secret", MaxBodyBytes: 1000, MaxBatch: 2, MaxDelay: never}, lookup(t, cpu))
	base, transport := r.listening(), &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	expect := func(request *http.Request, code string, ending []byte) {
		t.Helper()
		response := kit.Must(transport.RoundTrip(request))(t)
		body := kit.Must(io.ReadAll(response.Body))(t)
		if got := cmp.Or(response.Trailer.Get("Grpc-Status"), response.Header.Get("Grpc-Status")); got != code || !bytes.HasSuffix(body, ending) {
			t.Errorf("%s gave status %q and %q: %s", request.URL.Path, got, body, response.Header.Get("Grpc-Message"))
		}
	}
	for _, message := range [][]byte{inferMessage("m", typedIDs(4, 5), nil), inferMessage("m", nil, pb.Message(7, kit.Vector[int64](t, 4, 5).Bytes()))} {
		overHTTP := post(goodBody) // neither request runs until the other fills its batch
		overHTTP.Header.Set("Authorization", "Bearer secret")
		go r.do(overHTTP)
		expect(grpcRequest(base, "ModelInfer", message), "0", kit.Vector[int64](t, 12, 15).Bytes())
	}
	for code, message := range map[string][]byte{"3": inferMessage("m", typedIDs(4), nil), "5": inferMessage("other", nil, nil), "8": make([]byte, 1000)} {
		expect(grpcRequest(base, "ModelInfer", message), code, nil)
	}
	expect(grpcRequest(base, "ModelStreamInfer", nil), "12", nil)
	for method, code := range map[string]string{"ServerReady": "0", "ServerMetadata": "16", "ModelInfer": "16", "RepositoryIndex": "16"} {
		request := grpcRequest(base, method, nil)
		request.Header.Del("Authorization")
		expect(request, code, nil)
	}
}

// FuzzGRPC checks that no message is blamed on the server.
func FuzzGRPC(f *testing.F) {
	f.Add(inferMessage("m", typedIDs(4, 5), nil))
	f.Add(append(inferMessage("m", nil, pb.Message(7, make([]byte, 16))), pb.Message(6, pb.Message(1, []byte("y")), pb.Message(2, pb.Message(1, []byte("classification"))))...))
	r := newRig(f, serve.Config{}, lookup(f, cpu))
	f.Fuzz(func(t *testing.T, message []byte) {
		kit.InProportion(t, len(message), func() {
			if got := r.do(grpcRequest("", "ModelInfer", message)).Header(); !slices.Contains([]string{"", "3", "5"}, got.Get("Grpc-Status")) {
				t.Errorf("got %v", got)
			}
		})
	})
}
