package serve

import (
	"encoding/binary"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trident-compiler/trident/engine"
)

// This file answers gRPC's calls of one message each way, as requests of HTTP/2. A gRPC library
// would hold each message whole before the server could count it, and would need a port of its own.

const (
	grpcContentType = "application/grpc"
	grpcService     = "/inference.GRPCInferenceService/"
	grpcPrefixBytes = 5 // a flag for compression, and a length
)

// grpcCodes holds gRPC's status for each of HTTP's.
var grpcCodes = map[int]int{
	http.StatusOK: 0, statusClientGone: 1, http.StatusBadRequest: 3, http.StatusRequestTimeout: 4, http.StatusNotFound: 5, http.StatusForbidden: 7,
	http.StatusRequestEntityTooLarge: 8, http.StatusTooManyRequests: 8, http.StatusNotImplemented: 12, http.StatusUnsupportedMediaType: 12,
	http.StatusInternalServerError: 13, http.StatusServiceUnavailable: 14, http.StatusUnauthorized: 16,
}

// A grpcMethod returns the parts of its answer's message.
type grpcMethod func(x *exchange, request message) ([][]byte, error)

func (s *Server) serveGRPC(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", grpcContentType)
	x, err := s.begin(w, r)
	defer x.end()
	var parts [][]byte
	if err == nil {
		parts, err = x.callGRPC(strings.TrimPrefix(r.URL.Path, grpcService))
	}
	if err == nil && int64(totalLength(parts)) > math.MaxInt32 {
		err = errorf(http.StatusRequestEntityTooLarge, "the answer is beyond the 2 GiB of a message\n  fix: ask for it over HTTP")
	}
	if err != nil {
		w.Header().Set("Grpc-Status", strconv.Itoa(grpcCodes[statusOf(err)]))
		w.Header().Set("Grpc-Message", url.PathEscape(err.Error()))
	} else if x.send(binary.BigEndian.AppendUint32([]byte{0}, uint32(totalLength(parts)))) == nil && x.send(parts...) == nil {
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	}
	if x.asked != nil {
		x.asked.answered(statusOf(err), time.Since(x.started))
	}
}

func (x *exchange) callGRPC(name string) ([][]byte, error) {
	if health, isHealth := map[string]bool{"ServerLive": live(), "ServerReady": x.ready()}[name]; isHealth {
		return [][]byte{message{}.withBool(1, health)}, nil
	}
	if err := x.checkToken(x.r); err != nil {
		return nil, err
	}
	method := grpcMethods[name]
	if method == nil {
		return nil, errorf(http.StatusNotImplemented, "there is no method %.128q", name)
	}
	body, err := x.receive()
	switch {
	case err != nil:
		return nil, err
	case len(body) < grpcPrefixBytes || int64(binary.BigEndian.Uint32(body[1:])) != int64(len(body)-grpcPrefixBytes):
		return nil, badRequest("the request is not one message")
	case body[0] != 0:
		return nil, errorf(http.StatusNotImplemented, "compressed messages are not supported")
	}
	request := message(body[grpcPrefixBytes:])
	if !request.isWellFormed() {
		return nil, errMalformed
	}
	return method(x, request)
}

// The numbers of the fields are those of the protocol's grpc_predict_v2.proto, and for the config
// and the repository those of Triton's grpc_service.proto and model_config.proto.
var grpcMethods = map[string]grpcMethod{
	"ModelInfer": (*exchange).inferOverGRPC,
	"ServerMetadata": func(x *exchange, _ message) ([][]byte, error) {
		answer := message{}.withText(1, platform).withText(2, version())
		for _, extension := range x.extensions() {
			answer = answer.withText(3, extension)
		}
		return [][]byte{answer}, nil
	},
	"ModelReady": func(x *exchange, request message) ([][]byte, error) {
		_, absent := x.find(request.text(1), request.text(2))
		return [][]byte{message{}.withBool(1, absent == nil && x.ready())}, nil
	},
	"ModelMetadata": aboutModel(func(_ *exchange, m *model) message {
		answer := message{}.withText(1, m.name).withText(2, onlyVersion).withText(3, platform)
		for _, port := range m.inputs {
			answer = answer.with(4, describePort(port, port.Shape))
		}
		for _, port := range m.outputs {
			answer = answer.with(5, describePort(port, port.Shape))
		}
		return answer
	}),
	"ModelConfig": aboutModel(func(x *exchange, m *model) message { return message{}.with(1, x.configOf(m).encode()) }),
	"RepositoryIndex": func(x *exchange, request message) ([][]byte, error) {
		entries, err := x.index(request.number(2) != 0)
		var answer message
		for _, e := range entries {
			answer = answer.with(1, message{}.withText(1, e.Name).withText(2, e.Version).withText(3, e.State))
		}
		return [][]byte{answer}, err
	},
	"RepositoryModelLoad": func(x *exchange, request message) ([][]byte, error) {
		return nil, x.load(request.text(2), request.last(3).bytes != nil)
	},
	"RepositoryModelUnload": func(x *exchange, request message) ([][]byte, error) { return nil, x.unload(request.text(2)) },
}

func aboutModel(describe func(*exchange, *model) message) grpcMethod {
	return func(x *exchange, request message) ([][]byte, error) {
		m, err := x.find(request.text(1), request.text(2))
		if err != nil {
			return nil, err
		}
		return [][]byte{describe(x, m)}, nil
	}
}

func describePort(port engine.Port, shape []int) message {
	return message{}.withText(1, port.Name).withText(2, datatypes[port.DType]).withSizes(3, shape)
}

// configTypes is Triton's enumeration.
var configTypes = strings.Fields("INVALID BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FP16 FP32 FP64 STRING BF16")

func (c modelConfig) encode() message {
	port := func(p portConfig) message {
		return message{}.withText(1, p.Name).withNumber(2, int64(slices.Index(configTypes, strings.TrimPrefix(p.DataType, "TYPE_"))))
	}
	m := message{}.withText(1, c.Name).withText(2, c.Platform).withNumber(4, int64(c.MaxBatch))
	for _, p := range c.Inputs {
		m = m.with(5, port(p).withSizes(4, p.Dims))
	}
	for _, p := range c.Outputs {
		m = m.with(6, port(p).withSizes(3, p.Dims))
	}
	if c.Batching != nil {
		m = m.with(11, message{}.withNumber(2, c.Batching.Delay))
	}
	return m
}
