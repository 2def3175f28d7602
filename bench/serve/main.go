// Command serve measures what dynamic batching gains. It serves a saved engine on loopback, and
// has concurrent clients send it single rows as binary tensors, first without batching and then with.
//
//	go run ./bench/serve [flags] ENGINE
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/serve"
	"github.com/trident-compiler/trident/tensor"
)

var (
	clients     = flag.Int("clients", 64, "concurrent clients, each with one request in flight")
	duration    = flag.Duration("time", 2*time.Second, "how long each setting is measured, after half as long to warm up")
	delay       = flag.Duration("max-delay", time.Millisecond, "the server's delay when it batches")
	maxBatch    = flag.Int("max-batch", 0, "the most rows to join; by default the engine's max")
	instances   = flag.Int("instances", serve.DefaultInstances, "batches that run at once, in both settings")
	independent = flag.Bool("independent-rows", false, "declare the rows independent")
)

func main() {
	log.SetFlags(0)
	if flag.Parse(); flag.NArg() != 1 || *clients < 1 {
		log.Fatal("usage: serve [flags] ENGINE")
	}
	if err := compare(flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func compare(path string) (err error) {
	e, err := engine.Load(context.Background(), path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	report, err := e.Report()
	if err != nil {
		return err
	}
	fmt.Printf("%s, %d clients, %d instances\n", report.Device, *clients, *instances)
	with, err := measure(e, "batched", serve.Config{MaxBatch: *maxBatch, MaxDelay: *delay})
	if err != nil {
		return err
	}
	without, err := measure(e, "unbatched", serve.Config{MaxBatch: 1})
	if err == nil {
		fmt.Printf("ratio     %8.2f\n", with/without)
	}
	return err
}

// measure prints and returns the requests answered in a second.
func measure(e *engine.Engine, label string, config serve.Config) (throughput float64, err error) {
	config.Instances, config.MaxQueue = *instances, 2**clients
	server, err := serve.New(config, serve.Model{Name: "model", Engine: e, IndependentRows: *independent})
	if err != nil {
		return 0, err
	}
	if _, whyNot := server.Batching("model"); whyNot != "" && config.MaxBatch != 1 {
		return 0, fmt.Errorf("the model is not batched: %s\n  fix: pass -independent-rows if they are", whyNot)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancel(context.Background())
	var serving errgroup.Group
	serving.Go(func() error { return server.Serve(ctx, listener) })
	defer func() {
		stop()
		err = errors.Join(err, serving.Wait())
	}()

	if _, _, err := load(e, listener.Addr(), *duration/2); err != nil {
		return 0, err
	}
	runs := e.Stats().Runs
	latencies, took, err := load(e, listener.Addr(), *duration)
	if err != nil {
		return 0, err
	}
	slices.Sort(latencies)
	count := len(latencies)
	throughput = float64(count) / took.Seconds()
	fmt.Printf("%-9s %8.0f requests/s, %4.1f rows a call, median %v, 99th percentile %v\n", label, throughput,
		float64(count)/float64(e.Stats().Runs-runs), latencies[count/2].Round(time.Microsecond), latencies[count*99/100].Round(time.Microsecond))
	return throughput, nil
}

func load(e *engine.Engine, address net.Addr, length time.Duration) (all []time.Duration, took time.Duration, err error) {
	var group errgroup.Group
	start, latencies := time.Now(), make([][]time.Duration, *clients)
	for i := range latencies {
		group.Go(func() error {
			request, err := oneRow(e, uint64(i))
			if err == nil {
				latencies[i], err = repeat(address, request, start.Add(length))
			}
			return err
		})
	}
	err = group.Wait()
	return slices.Concat(latencies...), time.Since(start), err
}

// repeat uses a bare connection, so that the clients take as little of the machine as they can.
func repeat(address net.Addr, request []byte, end time.Time) (latencies []time.Duration, err error) {
	connection, err := net.Dial("tcp", address.String())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, connection.Close()) }()
	reader, body := bufio.NewReader(connection), []byte(nil)
	for start := time.Now(); latencies == nil || start.Before(end); start = time.Now() {
		if _, err := connection.Write(request); err != nil {
			return nil, err
		}
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return nil, err
		}
		if response.StatusCode != http.StatusOK {
			message, _ := io.ReadAll(response.Body)
			return nil, fmt.Errorf("%s: %s", response.Status, message)
		}
		body = slices.Grow(body[:0], int(response.ContentLength))[:response.ContentLength]
		if _, err := io.ReadFull(response.Body, body); err != nil {
			return nil, err
		}
		latencies = append(latencies, time.Since(start))
	}
	return latencies, nil
}

// oneRow returns an HTTP request with the engine's usual shapes, but one row.
func oneRow(e *engine.Engine, seed uint64) ([]byte, error) {
	var inputs []any
	var data []byte
	for i, port := range e.Inputs() {
		shape := slices.Clone(e.Profiles()[0][i].Opt)
		if len(shape) > 0 {
			shape[0] = 1
		}
		x, err := tensor.Random(seed, port.DType, shape...)
		if err != nil {
			return nil, err
		}
		datatype := strings.NewReplacer("BFLOAT", "BF", "FLOAT", "FP").Replace(strings.ToUpper(port.DType.String()))
		inputs = append(inputs, map[string]any{"name": port.Name, "datatype": datatype, "shape": shape, "parameters": map[string]int{"binary_data_size": len(x.Bytes())}})
		data = append(data, x.Bytes()...)
	}
	header, err := json.Marshal(map[string]any{"inputs": inputs, "parameters": map[string]bool{"binary_data_output": true}})
	head := fmt.Appendf(nil, "POST /v2/models/model/infer HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\nInference-Header-Content-Length: %d\r\n\r\n",
		len(header)+len(data), len(header))
	return bytes.Join([][]byte{head, header, data}, nil), err
}
