package workerpool

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"cloud.google.com/go/pubsub/v2"
)

// Pub/Sub accepts ack deadlines in this range only.
const (
	minLease = 10 * time.Second
	maxLease = 10 * time.Minute
)

// Options configures Run. The zero value runs one job at a time.
type Options struct {
	// MaxJobs is how many handlers run at once in this process, and how many
	// messages Pub/Sub lets it hold. It multiplies by the number of replicas
	// unless there is a Gate. Default 1.
	MaxJobs int

	// Lease is how long the messages of a dead process stay out of reach. It
	// puts no limit on a handler. From 10 s to 10 min; default 30 s.
	Lease time.Duration

	// DrainTimeout is how long handlers may go on after shutdown begins, before
	// their contexts are cancelled. Default 25 s, which fits in the grace
	// period that Kubernetes gives by default.
	DrainTimeout time.Duration

	// MinBackoff and MaxBackoff bound how long a failed message is held before
	// it is nacked. The wait doubles with the message's delivery attempts or,
	// where Pub/Sub does not count them, with this process's failures in a row.
	// A held message is one of the MaxJobs that Pub/Sub lets the process hold,
	// so leave long waits to the subscription's retry policy. Defaults 1 s and
	// 30 s.
	MinBackoff, MaxBackoff time.Duration

	// Gate, if set, admits each job. A *fleet.Pool is one.
	Gate Gate

	// OnPermanent takes a message whose handler returned a Permanent error.
	// The message is acknowledged if it returns nil, and retried if not.
	// Without it nothing is dropped: the message is nacked after MaxBackoff,
	// for the subscription's dead-letter policy to take.
	OnPermanent func(ctx context.Context, m *pubsub.Message, err error) error

	// Logger hears of failures. Default slog.Default().
	Logger *slog.Logger
}

// A Gate limits jobs beyond one process.
type Gate interface {
	// Enter blocks until the message with this ID and publish time may run, or
	// ctx ends. The job may go on until held ends, and calls leave once when it
	// has stopped. Held does not depend on ctx.
	Enter(ctx context.Context, id string, published time.Time) (held context.Context, leave func(), err error)
}

// checked returns o with its defaults filled in.
func (o Options) checked() (Options, error) {
	o.MaxJobs = cmp.Or(o.MaxJobs, 1)
	o.Lease = cmp.Or(o.Lease, 30*time.Second)
	o.DrainTimeout = cmp.Or(o.DrainTimeout, 25*time.Second)
	o.MaxBackoff = cmp.Or(o.MaxBackoff, max(30*time.Second, o.MinBackoff))
	o.MinBackoff = cmp.Or(o.MinBackoff, min(time.Second, o.MaxBackoff))
	o.Logger = cmp.Or(o.Logger, slog.Default())
	switch {
	case o.MaxJobs < 0:
		return o, fmt.Errorf("option MaxJobs is %d: must be positive", o.MaxJobs)
	case o.Lease < minLease || o.Lease > maxLease:
		return o, fmt.Errorf("option Lease is %v: must be from %v to %v", o.Lease, minLease, maxLease)
	case o.DrainTimeout < 0:
		return o, fmt.Errorf("option DrainTimeout is %v: must be positive", o.DrainTimeout)
	case o.MinBackoff < 0 || o.MinBackoff > o.MaxBackoff:
		return o, fmt.Errorf("options MinBackoff and MaxBackoff are %v and %v: must be positive and in order", o.MinBackoff, o.MaxBackoff)
	}
	return o, nil
}

// configure sets what the pool's promises depend on.
func (o Options) configure(s *pubsub.ReceiveSettings) {
	// Every stream is granted the whole limit, so there is one.
	s.NumGoroutines = 1
	s.MaxOutstandingMessages = o.MaxJobs
	// The client has no "forever": a negative value turns renewal off.
	s.MaxExtension = 100 * 365 * 24 * time.Hour
	// Left free, the extension grows with job length, up to 10 min after a crash.
	s.MinDurationPerAckExtension = o.Lease
	s.MaxDurationPerAckExtension = o.Lease
	// The client's timed shutdowns drop the acks and renewals of the drain.
	s.ShutdownOptions = nil
}
