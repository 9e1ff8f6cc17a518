// Package clock waits in ways that a context can cut short.
package clock

import (
	"context"
	"time"
)

// Sleep waits for d. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Every calls do now and after each interval, until ctx ends.
func Every(ctx context.Context, interval time.Duration, do func()) {
	for do(); Sleep(ctx, interval) == nil; {
		do()
	}
}
