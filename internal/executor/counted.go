package executor

import (
	"cmp"
	"context"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// This file runs a loop whose trips and sizes are known, as a few pieces of work that a device can replay.

const (
	tripsInAPiece = 512     // between two looks at the context; even, since trips alternate between two places
	mostTrips     = 1 << 20 // bounds the table of their numbers
	vectorBytes   = 16      // the alignment that steps need of a buffer
)

func (l loop) trips() int64 { return l.control.Node.Sizes[0].Eval(l.caller.sizes) }

func (l loop) isCounted() bool {
	n := l.control.Node
	resizes := func(in *ir.Node) bool { return len(in.Defines) > 0 }
	return alwaysTrue(n.Args[0]) && alwaysTrue(n.Bodies[0].Outputs[0]) && len(l.body.segments) == 1 && l.caller.profile == nil &&
		!resizes(n) && !slices.ContainsFunc(n.Bodies[0].Inputs, resizes) && l.trips() > 1 && l.trips() <= mostTrips
}

func (l loop) runCounted(ctx context.Context, replayer backend.Replayer) error {
	body, carried, trips := l.body, l.control.Node.Axis(), l.trips()
	b, err := body.bindWithArena(0)
	if err = cmp.Or(err, body.provideOutputs(), l.numberTrips(trips)); err != nil {
		return err
	}
	for i, out := range body.Outputs[1:] {
		bytes := body.bytes(out)
		if l.shapes[i] = body.shape(out); i >= carried {
			bytes, l.shapes[i] = min(bytes, maxArena/trips)*trips, slices.Insert(l.shapes[i], 0, int(trips))
		}
		if err := l.held[i].ensure(l.stream, bytes); err != nil {
			return err
		}
	}
	key := append([]int64{0, trips}, b.key...)
	for _, in := range l.control.Inputs {
		key = append(key, int64(l.locate(in).Address))
	}
	for _, h := range slices.Concat(l.held, body.results, []holder{body.states[0].arena}) {
		key = append(key, int64(h.Address))
	}
	for ; key[0] < trips && err == nil; key[0] += tripsInAPiece {
		err = cmp.Or(ctx.Err(), replayer.Replay(body, key, func() (err error) {
			for trip := key[0]; trip < min(key[0]+tripsInAPiece, trips) && err == nil; trip++ {
				err = l.launchTrip(ctx, b, trip)
			}
			return err
		}))
	}
	for i := range l.control.Outputs {
		if i < carried {
			l.accept(l.control, i, l.carriedAfter(i, trips-1), l.shapes[i])
		} else {
			l.accept(l.control, i, l.held[i].Memory, l.shapes[i])
		}
	}
	return err
}

// numberTrips fills the table of every trip's number.
func (l loop) numberTrips(trips int64) error {
	table := &l.held[len(l.held)-1]
	if table.capacity >= trips*vectorBytes {
		return nil
	}
	numbers := make([]int64, max(trips, backend.Alignment)*vectorBytes/8)
	for i := range numbers {
		numbers[i] = int64(i) / (vectorBytes / 8)
	}
	t, err := tensor.Of(numbers, len(numbers))
	if err = cmp.Or(err, table.ensure(l.stream, int64(8*len(numbers)))); err != nil {
		return err
	}
	return l.stream.Upload(table.Memory, t)
}

// carriedAfter returns where a carried value is once a trip is done.
func (l loop) carriedAfter(i int, trip int64) backend.Memory {
	switch {
	case trip < 0:
		return l.memory[i]
	case trip%2 == 0:
		return l.held[i].Memory
	}
	return l.body.results[1+i].Memory
}

// launchTrip writes each stacked output in its place, or where that is not aligned, copies it there.
func (l loop) launchTrip(ctx context.Context, b *binding, trip int64) error {
	body, carried := l.body, l.control.Node.Axis()
	body.provide(body.Inputs[0], l.held[len(l.held)-1].At(trip*vectorBytes))
	for i, out := range body.Outputs[1:] {
		if bytes := body.bytes(out); i < carried {
			body.provide(body.Inputs[1+i], l.carriedAfter(i, trip-1))
			body.provide(out, l.carriedAfter(i, trip))
		} else if bytes%vectorBytes == 0 {
			body.provide(out, l.held[i].At(trip*bytes))
		}
	}
	err := b.Launch(ctx, body.memory)
	for i, out := range body.Outputs[1:] {
		if bytes := body.bytes(out); err == nil && i >= carried && bytes%vectorBytes != 0 {
			err = l.stream.Copy(l.held[i].At(trip*bytes), body.results[1+i].Memory, bytes)
		}
	}
	return err
}
