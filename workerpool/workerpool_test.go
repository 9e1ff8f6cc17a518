package workerpool_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/workerpool"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent(),
		// The emulator's delivery loop outlives its server.
		goleak.IgnoreAnyFunction("cloud.google.com/go/pubsub/v2/pstest.(*subscription).start.func1"),
		// The client's stream watchdog notices a shutdown only at its next tick.
		goleak.IgnoreAnyFunction("cloud.google.com/go/pubsub/v2.(*messageIterator).streamKeepAliveHandler"))
}

func TestRunsEachJobOnceWithinTheLimit(t *testing.T) {
	const jobs, limit = 60, 3
	q := testQueue(t, jobs, plain)
	var running, calls atomic.Int64
	full := make(chan struct{})
	filled := sync.OnceFunc(func() { close(full) })
	q.start(t, workerpool.Options{MaxJobs: limit}, func(context.Context, *pubsub.Message) error {
		calls.Add(1)
		defer running.Add(-1)
		if n := running.Add(1); n > limit {
			t.Errorf("%d jobs at once", n)
		} else if n == limit {
			filled()
		}
		<-full
		time.Sleep(5 * time.Millisecond)
		return nil
	})
	q.awaitAcks(t, jobs)
	if calls.Load() != jobs {
		t.Errorf("%d calls for %d jobs", calls.Load(), jobs)
	}
}

func TestFailedJobsComeBack(t *testing.T) {
	const wait = 300 * time.Millisecond
	broken := errors.New("broken")
	for name, c := range map[string]struct {
		fail        func() error
		onPermanent func(context.Context, *pubsub.Message, error) error
		logged      string
	}{
		"error":                 {fail: func() error { return broken }, logged: "broken"},
		"panic":                 {fail: func() error { panic("ouch") }, logged: "workerpool_test.go"},
		"put off":               {fail: func() error { return workerpool.RetryAfter(wait, broken) }},
		"put off for no reason": {fail: func() error { return workerpool.RetryAfter(wait, nil) }},
		"permanent, no taker":   {fail: func() error { return workerpool.Permanent(broken) }, logged: "broken"},
		"permanent, taker fails": {
			fail:        func() error { return workerpool.Permanent(broken) },
			onPermanent: func(context.Context, *pubsub.Message, error) error { panic("full") },
			logged:      "full",
		},
	} {
		t.Run(name, func(t *testing.T) {
			q := testQueue(t, 1, plain)
			var log bytes.Buffer
			var calls []time.Time
			stop := q.start(t, workerpool.Options{
				MinBackoff: wait, MaxBackoff: wait, OnPermanent: c.onPermanent, Logger: slog.New(slog.NewTextHandler(&log, nil)),
			}, func(context.Context, *pubsub.Message) error {
				if calls = append(calls, time.Now()); len(calls) == 1 {
					return c.fail()
				}
				return nil
			})
			q.awaitAcks(t, 1)
			stop()
			if len(calls) != 2 || calls[1].Sub(calls[0]) < wait {
				t.Errorf("calls at %v, want two at least %v apart", calls, wait)
			}
			if got := log.String(); !strings.Contains(got, c.logged) || c.logged == "" && got != "" {
				t.Errorf("logged %q, want %q", got, c.logged)
			}
		})
	}
}

func TestPermanentFailureIsHandedOverAndAcked(t *testing.T) {
	q := testQueue(t, 1, plain)
	cause, taken := errors.New("bad"), make(chan error, 1)
	q.start(t, workerpool.Options{
		OnPermanent: func(_ context.Context, _ *pubsub.Message, err error) error { taken <- err; return nil },
	}, func(context.Context, *pubsub.Message) error { return workerpool.Permanent(cause) })
	q.awaitAcks(t, 1)
	if err := receive(t, taken); !errors.Is(err, cause) {
		t.Errorf("OnPermanent got %v", err)
	}
}

func TestDrainSettlesEveryMessage(t *testing.T) {
	q := testQueue(t, 3, plain)
	started := make(chan struct{}, 3)
	stop := q.start(t, workerpool.Options{MaxJobs: 3, DrainTimeout: time.Hour, MinBackoff: time.Hour}, func(ctx context.Context, m *pubsub.Message) error {
		started <- struct{}{}
		<-workerpool.Draining(ctx)
		if string(m.Data) == "0" {
			return errors.New("interrupted")
		}
		// The nack goes out while other jobs are still running.
		eventually(t, "the nack", func() bool { _, nacked := q.settled(); return nacked == 1 })
		return ctx.Err()
	})
	for range 3 {
		receive(t, started)
	}
	stop()
	if acked, nacked := q.settled(); acked != 2 || nacked != 1 || len(started) != 0 {
		t.Errorf("%d acked, %d nacked, %d started during the drain; want 2, 1, 0", acked, nacked, len(started))
	}
}

func TestDrainTimeoutCancelsHandlers(t *testing.T) {
	q := testQueue(t, 1, plain)
	started := make(chan struct{})
	stop := q.start(t, workerpool.Options{DrainTimeout: 10 * time.Millisecond}, func(ctx context.Context, _ *pubsub.Message) error {
		close(started)
		<-ctx.Done()
		return ctx.Err()
	})
	receive(t, started)
	stop()
	if acked, nacked := q.settled(); acked != 0 || nacked != 1 {
		t.Errorf("%d acked and %d nacked, want 0 and 1", acked, nacked)
	}
}

func TestLeaseIsRenewedDuringTheDrain(t *testing.T) {
	q := testQueue(t, 1, plain)
	started := make(chan struct{})
	stop := q.start(t, workerpool.Options{Lease: 17 * time.Second, DrainTimeout: time.Hour}, func(_ context.Context, m *pubsub.Message) error {
		close(started)
		eventually(t, "a renewal after the receipt", func() bool { return len(q.server.Messages()[0].Modacks) >= 2 })
		return nil
	})
	receive(t, started)
	stop()
	m := q.server.Messages()[0]
	if m.Acks != 1 || m.Deliveries != 1 || m.Modacks[0].AckDeadline != 17 || m.Modacks[1].AckDeadline != 17 {
		t.Errorf("want one delivery, extended by the lease and acked; got %+v", m)
	}
}

// A worker may hold thousands of waiting jobs while it turns more away.
func TestLargeBacklog(t *testing.T) {
	const window = 10_000
	q := testQueue(t, 3*window, batched)
	var held, putOff atomic.Int64
	var log bytes.Buffer
	stop := q.start(t, workerpool.Options{MaxJobs: window + 1, Logger: slog.New(slog.NewTextHandler(&log, nil))}, func(ctx context.Context, m *pubsub.Message) error {
		if must(strconv.Atoi(string(m.Data))) >= window {
			putOff.Add(1)
			return workerpool.RetryAfter(time.Second, nil)
		}
		held.Add(1)
		<-workerpool.Draining(ctx)
		return errors.New("interrupted")
	})
	eventually(t, "redeliveries", func() bool { return held.Load() >= window && putOff.Load() > 3*window })
	stop()
	if _, nacked := q.settled(); held.Load() != window || nacked < window || log.Len() > 0 {
		t.Errorf("%d of %d held, %d nacked, logged %q", held.Load(), window, nacked, log.String())
	}
}

func TestOrderingKeyRunsInOrder(t *testing.T) {
	q := testQueue(t, 0, ordered)
	want := []string{"a", "b", "c"}
	for _, data := range want {
		q.server.PublishOrdered(topic, []byte(data), nil, "key")
	}
	var got []string
	stop := q.start(t, workerpool.Options{MaxJobs: 3}, func(_ context.Context, m *pubsub.Message) error {
		got = append(got, string(m.Data))
		return nil
	})
	q.awaitAcks(t, len(want))
	stop()
	if !slices.Equal(got, want) {
		t.Errorf("ran %v", got)
	}
}

// gate admits a job for each context sent to it.
type gate struct {
	admit chan context.Context
	left  atomic.Int64
}

func (g *gate) Enter(ctx context.Context, _ string, _ time.Time) (context.Context, func(), error) {
	select {
	case held := <-g.admit:
		return held, func() { g.left.Add(1) }, nil
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

func TestGateAdmitsAndInterrupts(t *testing.T) {
	q := testQueue(t, 2, plain)
	g := &gate{admit: make(chan context.Context)}
	started, causes := make(chan struct{}, 2), make(chan error, 2)
	stop := q.start(t, workerpool.Options{MaxJobs: 2, Gate: g, DrainTimeout: time.Hour}, func(ctx context.Context, _ *pubsub.Message) error {
		started <- struct{}{}
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return ctx.Err()
	})
	held, lose := context.WithCancelCause(t.Context())
	g.admit <- held
	receive(t, started)
	lost := errors.New("lost")
	lose(lost)
	if cause := receive(t, causes); !errors.Is(cause, lost) {
		t.Errorf("cause is %v", cause)
	}
	stop() // does not wait for the job still at the gate
	if acked, _ := q.settled(); acked != 0 || len(started) != 0 || g.left.Load() != 1 {
		t.Errorf("%d acked, %d started unadmitted, %d left; want 0, 0, 1", acked, len(started), g.left.Load())
	}
}

func TestLosingTheSubscriptionStopsJobs(t *testing.T) {
	q := testQueue(t, 3, batched)
	done := make(chan error, 1)
	go func() {
		done <- workerpool.Run(t.Context(), q.subscriber(), func(ctx context.Context, _ *pubsub.Message) error {
			_ = q.client.SubscriptionAdminClient.DeleteSubscription(ctx, &pubsubpb.DeleteSubscriptionRequest{Subscription: subscription})
			<-ctx.Done()
			return ctx.Err()
		}, workerpool.Options{MaxJobs: 2, DrainTimeout: time.Hour})
	}()
	if err := receive(t, done); status.Code(err) != codes.NotFound || !strings.Contains(err.Error(), subscription) {
		t.Errorf("got %v", err)
	}
}

func TestMissingSubscriptionIsAnError(t *testing.T) {
	err := workerpool.Run(t.Context(), testQueue(t, 0, plain).client.Subscriber("missing"), nil, workerpool.Options{})
	if status.Code(err) != codes.NotFound {
		t.Errorf("got %v", err)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for name, opts := range map[string]workerpool.Options{
		"MaxJobs":      {MaxJobs: -1},
		"Lease":        {Lease: time.Second},
		"DrainTimeout": {DrainTimeout: -1},
		"MinBackoff":   {MinBackoff: time.Minute, MaxBackoff: time.Second},
	} {
		if err := workerpool.Run(t.Context(), nil, nil, opts); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
