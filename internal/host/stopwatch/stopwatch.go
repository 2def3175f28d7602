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
