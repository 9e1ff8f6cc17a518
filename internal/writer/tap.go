package writer

import (
	"context"
	"math"
	"runtime"
	"sync"
	"time"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"golang.org/x/sync/semaphore"

	"github.com/jaguchi/jaguchi/internal/pace"
)

// maxBytesInFlight bounds the encoded rows that a Tap's jobs have yet to see written.
const maxBytesInFlight = 32 << 20

// TapOptions configures a Tap. The zero value paces by latency and overload alone.
type TapOptions struct {
	// Ceiling returns this worker's current share of the fleet's ceiling, which
	// may be 0 for a moment. It is called for every batch, so it must be cheap.
	Ceiling func() (rowsPerSecond float64, limited bool)
	// MaxReadLatency, if set, slows writes while probe reads take longer.
	MaxReadLatency time.Duration
	// Observe is called after each RPC, from many goroutines at once.
	Observe func(Sample)
}

// Sample describes one RPC.
type Sample struct {
	// Rows were written; Refused entries met RESOURCE_EXHAUSTED.
	Rows, Refused int
	// Bytes is the size of the entries sent.
	Bytes   int
	Latency time.Duration
}

// Status describes a Tap at one moment.
type Status = pace.Status

// Tap paces all of one worker's jobs in a pool, and carries what it learns from
// one job to the next. It is safe for concurrent use and needs no closing.
type Tap struct {
	options TapOptions
	memory  *semaphore.Weighted
	turn    chan struct{} // held by the batch that is next, so that jobs take turns
	freed   chan struct{} // tells that batch that another is done

	mu         sync.Mutex
	controller *pace.Controller
	writers    int
	opened     time.Time     // when writers last rose from 0
	closed     chan struct{} // closed when they next fall to 0
}

// NewTap returns a Tap that knows nothing of its table yet.
func NewTap(options TapOptions) *Tap {
	return &Tap{
		options:    options,
		memory:     semaphore.NewWeighted(maxBytesInFlight),
		turn:       make(chan struct{}, 1),
		freed:      make(chan struct{}, 1),
		controller: pace.New(options.MaxReadLatency),
	}
}

// ObserveRead takes the latency of a probe read.
func (t *Tap) ObserveRead(latency time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.writers > 0 {
		t.controller.ObserveRead(time.Now(), latency)
	}
}

// Status says how fast rows are being written, and why no faster.
func (t *Tap) Status() Status {
	t.lock()
	defer t.mu.Unlock()
	status := t.controller.Status(time.Now())
	switch {
	case t.writers == 0:
		status.Limit = pace.LimitIdle
	case status.Limit == pace.LimitWorker && time.Since(t.opened) < time.Second && status.Rate == 0:
		status.Limit = pace.LimitStarting
	}
	return status
}

// Demand returns the rows a second that the Tap could use if the ceiling
// allowed: +Inf while it is starting or held by the ceiling, 0 with no writer.
func (t *Tap) Demand() float64 {
	const roomToGrow = 1.2
	switch status := t.Status(); status.Limit {
	case pace.LimitIdle:
		return 0
	case pace.LimitStarting, pace.LimitCeiling:
		return math.Inf(1)
	default:
		return max(1, status.Rate*roomToGrow)
	}
}

// lock takes mu and brings the ceiling up to date. The callback runs outside
// mu, since its owner may hold a lock of its own while it asks for Demand.
func (t *Tap) lock() {
	ceiling := math.Inf(1)
	if t.options.Ceiling != nil {
		if share, limited := t.options.Ceiling(); limited {
			ceiling = share
		}
	}
	t.mu.Lock()
	t.controller.SetCeiling(ceiling)
}

func (t *Tap) join() (leave func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.writers++; t.writers == 1 {
		t.opened, t.closed = time.Now(), make(chan struct{})
		go t.watchLag(t.closed)
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.writers--; t.writers == 0 {
			close(t.closed)
		}
	}
}

// watchLag tells the controller how long this process waits for a CPU.
func (t *Tap) watchLag(closed <-chan struct{}) {
	for {
		due := time.Now().Add(pace.LagInterval)
		select {
		case <-closed:
			return
		case <-time.After(pace.LagInterval):
		}
		// A timer's goroutine jumps the run queue. A reply's does not, so wait there too.
		woke := time.Now()
		runtime.Gosched()
		late := max(woke.Sub(due), time.Since(woke))
		t.mu.Lock()
		t.controller.ObserveLag(late)
		t.mu.Unlock()
	}
}

func (t *Tap) batchSize() pace.Size {
	t.lock()
	defer t.mu.Unlock()
	return t.controller.BatchSize(time.Now())
}

func (t *Tap) reserve(ctx context.Context, b *batch) (release func(), err error) {
	// The floor bounds the number of batches too, and with it goroutines.
	size := int64(min(max(len(b.wire), maxBytesInFlight/1024), maxBytesInFlight))
	return func() { t.memory.Release(size) }, t.memory.Acquire(ctx, size)
}

func (t *Tap) admit(ctx context.Context, b *batch) (grant, error) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return grant{}, ctx.Err()
	}
	for {
		g, wait := t.try(b)
		if wait == 0 {
			return g, nil
		}
		select {
		case <-t.freed:
		case <-time.After(wait):
		case <-ctx.Done():
			return grant{}, ctx.Err()
		}
	}
}

func (t *Tap) try(b *batch) (grant, time.Duration) {
	t.lock()
	defer t.mu.Unlock()
	now := time.Now()
	if wait := t.controller.Admit(now); wait > 0 {
		return grant{}, wait
	}
	// A batch built before a sharp slowdown goes in parts.
	n, size := b.entries(), t.controller.BatchSize(now)
	if b.fills(n/2, size) {
		for n = 1; !b.fills(n, size); {
			n++
		}
	}
	return grant{entries: n, bytes: b.bytes(n), at: now, ticket: t.controller.Send(now, n, b.bytes(n))}, 0
}

func (t *Tap) done(g grant, outcome pace.Outcome, hint *bigtablepb.RateLimitInfo) {
	now := t.settle(g, outcome, hint)
	if t.options.Observe != nil {
		t.options.Observe(Sample{Rows: outcome.Written, Refused: outcome.Refused, Bytes: g.bytes, Latency: now.Sub(g.at)})
	}
}

func (t *Tap) forgo(g grant) { t.settle(g, pace.Outcome{}, nil) }

func (t *Tap) settle(g grant, outcome pace.Outcome, hint *bigtablepb.RateLimitInfo) time.Time {
	t.mu.Lock()
	now := time.Now()
	t.controller.Done(now, g.ticket, outcome)
	if hint != nil {
		t.controller.Hint(now, hint.GetFactor(), hint.GetPeriod().AsDuration())
	}
	t.mu.Unlock()
	select {
	case t.freed <- struct{}{}:
	default:
	}
	return now
}
