// Command resident compares a running engine's resident memory with its weights plus its arena.
// It reads /proc, so it needs Linux.
//
//	usage: resident [-batch N] [-target T] MODEL.onnx|ENGINE
//
// A model is built for batches of 1 to N along the first axis of each input, which must be the only
// dynamic one. The engine runs at ever larger batches, and one line of JSON says what the process then holds.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A result is in bytes.
type result struct {
	Weights  int64 `json:"weights"`
	Packed   int64 `json:"packed"`
	Arena    int64 `json:"arena"`
	Tensors  int64 `json:"tensors"` // the inputs and outputs, which are the caller's
	Idle     int64 `json:"idle"`    // resident before the file was opened
	Resident int64 `json:"resident"`
	// Ratio is what the engine adds to the process, over its weights plus its arena.
	Ratio float64 `json:"ratio"`
}

func main() {
	batch, on := flag.Int("batch", 32, "the largest batch"), flag.String("target", "cpu", "the target")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: resident [-batch N] [-target T] MODEL.onnx|ENGINE")
	}
	r, err := measure(context.Background(), flag.Arg(0), *on, *batch)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(r)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context, path, on string, batch int) (r result, err error) {
	if r.Idle, err = resident(); err != nil {
		return r, err
	}
	e, err := open(ctx, path, on, batch)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	inputs, outputs := make([]*tensor.Tensor, len(e.Inputs())), make([]*tensor.Tensor, len(e.Outputs()))
	for i, port := range e.Inputs() {
		if inputs[i], err = tensor.Random(1, port.DType, e.Profiles()[0][i].Max...); err != nil {
			return r, err
		}
	}
	most := inputs[0].Size(0)
	for i, port := range e.Outputs() {
		if outputs[i], err = tensor.New(port.DType, append([]int{most}, port.Shape[1:]...)...); err != nil {
			return r, err
		}
	}
	for _, rows := range []int{(most + 7) / 8, (most + 3) / 4, (most + 1) / 2, most} {
		if err := e.RunInto(ctx, firstRows(outputs, rows), firstRows(inputs, rows)...); err != nil {
			return r, err
		}
	}
	report, err := e.Report()
	if err != nil {
		return r, err
	}
	r.Weights, r.Packed, r.Arena = report.WeightBytes, report.PackedBytes, report.ArenaBytes
	r.Resident, err = resident()
	for _, t := range append(inputs, outputs...) {
		r.Tensors += int64(len(t.Bytes()))
	}
	r.Ratio = float64(r.Resident-r.Idle-r.Tensors) / float64(r.Weights+r.Arena)
	return r, err
}

func firstRows(tensors []*tensor.Tensor, rows int) (views []*tensor.Tensor) {
	for _, t := range tensors {
		view, _ := tensor.FromBytes(t.DType(), t.Bytes()[:len(t.Bytes())/t.Size(0)*rows], append([]int{rows}, t.Shape()[1:]...)...) // the sizes agree
		views = append(views, view)
	}
	return views
}

func open(ctx context.Context, path, on string, batch int) (*engine.Engine, error) {
	t, err := target.Parse(on)
	if err != nil {
		return nil, err
	}
	if filepath.Ext(path) != ".onnx" {
		return engine.Load(ctx, path, engine.WithTarget(t))
	}
	model, err := onnx.Load(path)
	if err != nil {
		return nil, err
	}
	options := []aot.Option{aot.WithTarget(t)}
	for _, in := range model.Signature().Inputs {
		least, most := []int{1}, []int{batch}
		for _, axis := range in.Shape[min(1, len(in.Shape)):] {
			least, most = append(least, axis.Size), append(most, axis.Size)
		}
		options = append(options, aot.Input{Min: least, Max: most})
	}
	return aot.CompileContext(ctx, model, options...)
}

func resident() (int64, error) {
	text, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var mapped, pages int64
	_, err = fmt.Sscan(string(text), &mapped, &pages)
	return pages * int64(os.Getpagesize()), err
}
