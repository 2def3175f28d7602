package optimize

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
)

// openModel returns a model under other names. Either list may be empty, to keep the model's own.
func openModel(model frontend.Model, inputNames, outputNames []string) (frontend.Module, frontend.Signature, error) {
	module, signature, err := capture.Open(model)
	switch {
	case err != nil || len(inputNames)+len(outputNames) == 0:
		return module, signature, err
	case len(inputNames) == 0:
		inputNames = capture.Names(signature)
	case len(inputNames) != len(signature.Inputs):
		return nil, signature, fmt.Errorf("it has %d inputs, but the names for them are %s", len(signature.Inputs), program.Quoted(inputNames))
	}
	return capture.Open(frontend.Named(module, slices.Concat(inputNames, outputNames)...))
}

// traceOver traces a model over as much of the ranges as it allows.
func traceOver(ctx context.Context, model frontend.Module, inputs []Input) (*program.Program, error) {
	request := make([]capture.Input, len(inputs))
	for i, in := range inputs {
		request[i] = capture.Input{DType: in.DType, Axes: make([]capture.Axis, len(in.Axes))}
		for axis, a := range in.Axes {
			request[i].Axes[axis] = capture.Axis{Mode: capture.Auto, Min: a.Min, Opt: a.Opt, Max: a.Max, Name: a.Dim, Scale: a.Scale}
		}
	}
	return capture.Program(ctx, model, capture.Request{Profiles: [][]capture.Input{request}})
}

// narrowTo gives the inputs the ranges that tracing left of them.
func narrowTo(inputs []Input, traced program.Profile) {
	for i, in := range inputs {
		for axis := range in.Axes {
			a := &in.Axes[axis]
			a.Min, a.Opt, a.Max = traced.Min[i][axis], traced.Opt[i][axis], traced.Max[i][axis]
		}
	}
}

// fingerprint identifies a program's graph, weights and ranges, whatever source lines they came from.
func fingerprint(p *program.Program) (string, error) {
	bare := *p
	bare.Graph = p.Graph.Deep(func(g *ir.Graph) *ir.Graph {
		g = g.Rewrite(func(n, _ *ir.Node) *ir.Node {
			n = n.With(n.Args...)
			n.Origin = ""
			return n
		})
		g.Checks = slices.Clone(g.Checks)
		for i := range g.Checks {
			g.Checks[i].Origin, g.Checks[i].Reason = "", ""
		}
		return g
	})
	sum, err := store.Fingerprint(&store.Contents{Program: &bare})
	return hex.EncodeToString(sum[:]), err
}

// build makes an engine for brief use, while the model holds its weights anyway.
func build(ctx context.Context, p *program.Program, t target.Target) (*engine.Engine, error) {
	built, err := builder.Build(ctx, p, t, builder.Options{WeightsStay: true})
	return (*engine.Engine)(built), err
}
