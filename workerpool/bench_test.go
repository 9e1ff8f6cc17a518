package workerpool_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2"

	"github.com/jaguchi/jaguchi/workerpool"
)

// BenchmarkDispatch drains a backlog of empty jobs with bare Receive and with
// Run, in turn. The ratio is Run's speed over Receive's.
func BenchmarkDispatch(b *testing.B) {
	const backlog, maxJobs = 20_000, 100
	bare := func(ctx context.Context, sub *pubsub.Subscriber, job func()) error {
		sub.ReceiveSettings.MaxOutstandingMessages = maxJobs
		return sub.Receive(ctx, func(_ context.Context, m *pubsub.Message) { job(); m.Ack() })
	}
	pooled := func(ctx context.Context, sub *pubsub.Subscriber, job func()) error {
		return workerpool.Run(ctx, sub, func(context.Context, *pubsub.Message) error { job(); return nil }, workerpool.Options{MaxJobs: maxJobs})
	}
	drain := func(consume func(context.Context, *pubsub.Subscriber, func()) error) time.Duration {
		q := newQueue(backlog, batched)
		defer q.close()
		ctx, stop := context.WithCancel(b.Context())
		defer stop()
		var jobs atomic.Int64
		runtime.GC() // so that neither side pays for the other's garbage
		start := time.Now()
		err := consume(ctx, q.subscriber(), func() {
			if jobs.Add(1) == backlog {
				stop()
			}
		})
		if err != nil {
			b.Fatal(err)
		}
		return time.Since(start)
	}
	var bareTime, poolTime time.Duration
	for b.Loop() {
		bareTime += drain(bare)
		poolTime += drain(pooled)
	}
	b.ReportMetric(bareTime.Seconds()/poolTime.Seconds(), "ratio")
	b.ReportMetric(float64(backlog*b.N)/poolTime.Seconds(), "msgs/s")
}
