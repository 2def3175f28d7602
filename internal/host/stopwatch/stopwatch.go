// Package stopwatch is the one loop that times calls.
package stopwatch

import (
	"context"
	"time"
)

// Repeat calls until it has done so least times and for at least a duration, or meets an error.
func Repeat(ctx context.Context, least int, duration time.Duration, call func() error) error {
	for start, done := time.Now(), 0; done < least || time.Since(start) < duration; done++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}

// Times is Repeat, and sums up what the calls took.
func Times(ctx context.Context, least int, duration time.Duration, call func() error) (*Summary, error) {
	times := &Summary{}
	return times, Repeat(ctx, least, duration, func() error {
		start := time.Now()
		err := call()
		times.Add(time.Since(start))
		return err
	})
}

// InTurn times several calls in alternation, so that a busy spell falls on all alike, and returns their medians.
func InTurn(ctx context.Context, least int, duration time.Duration, calls ...func() error) (medians []time.Duration, err error) {
	times := make([]Summary, len(calls))
	err = Repeat(ctx, least, duration, func() error {
		for i, call := range calls {
			start := time.Now()
			if err := call(); err != nil {
				return err
			}
			times[i].Add(time.Since(start))
		}
		return nil
	})
	for i := 0; err == nil && i < len(times); i++ {
		medians = append(medians, times[i].Median())
	}
	return medians, err
}
