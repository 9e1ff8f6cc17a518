// Package writer sends checked rows to Bigtable. It encodes them straight into
// MutateRows wire bytes, paces them through a Tap, and resends what failed.
package writer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/fault"
)

const (
	// maxFailures bounds the tries in a row that write nothing of a batch, other
	// than for overload. With the backoff they span several seconds.
	maxFailures            = 9
	minBackoff, maxBackoff = 25 * time.Millisecond, 2 * time.Second
	// maxStall is how long a table may refuse everything before the job steps back.
	maxStall   = time.Minute
	rpcTimeout = time.Minute
	// leaseMargin is the least time in which an RPC is worth starting.
	leaseMargin = 100 * time.Millisecond
	leasePoll   = 20 * time.Millisecond
	// maxSkipped closes a batch on rows that need no entry, so that a long run of
	// them is acknowledged and can be cancelled.
	maxSkipped = 10_000
)

// Job is one run of rows for one table.
type Job struct {
	Table Table
	Plan  *cells.Plan
	// Next returns the next row, which need only last until the next call, or
	// io.EOF. It is called on Write's own goroutine.
	Next func() (cells.Row, error)
	// Tap paces the writes. Without one, eight batches of 1,000 rows are in flight.
	Tap *Tap
	// Deadline, if set, returns the end of the slot's lease. No RPC starts after
	// it or outlives it; Write waits for it to move. Calls may overlap.
	Deadline func() time.Time
	// Acked, if set, is told how many leading rows are all durably written.
	// Calls are serial and must be cheap.
	Acked func(rows int64)
}

// Write writes every row of the job. Its errors are classed, and hold no cell
// values. When it returns, no RPC is in flight and no callback will be called.
func Write(ctx context.Context, job Job) error {
	w := &writer{
		Job:      job,
		gate:     newUnpaced(),
		encoder:  newEncoder(job.Plan),
		header:   job.Table.header(),
		progress: progress{report: job.Acked, ahead: map[int64]int64{}},
	}
	if job.Tap != nil {
		w.gate = job.Tap
		defer job.Tap.join()()
	}
	ctx, w.fail = context.WithCancelCause(job.Table.route(ctx))
	defer w.fail(nil)
	if err := w.dispatch(ctx); err != nil {
		w.fail(err)
	}
	w.senders.Wait()
	if w.exhausted && w.progress.acked == w.rows {
		return nil
	}
	return fmt.Errorf("write to table %s: %w", job.Table.Name, context.Cause(ctx))
}

type writer struct {
	Job
	gate     gate
	header   []byte
	progress progress
	senders  sync.WaitGroup
	fail     context.CancelCauseFunc

	// Only dispatch uses these.
	encoder   *encoder
	rows      int64
	exhausted bool
}

// dispatch builds batches and starts a sender for each as the gate admits it.
func (w *writer) dispatch(ctx context.Context) error {
	for !w.exhausted && ctx.Err() == nil {
		first := w.rows
		b, err := w.fill()
		if err != nil {
			return err
		}
		end := w.rows
		if b.entries() == 0 {
			b.free()
			if end > first {
				w.progress.finish(first, end)
			}
			continue
		}
		release, err := w.gate.reserve(ctx, b)
		if err != nil {
			return err
		}
		g, err := w.admit(ctx, b)
		if err != nil {
			release()
			return err
		}
		w.senders.Go(func() {
			defer release()
			if err := w.deliver(ctx, b, g); err != nil {
				w.fail(err)
				return
			}
			w.progress.finish(first, end)
		})
	}
	return nil
}

// fill encodes the next batch.
func (w *writer) fill() (*batch, error) {
	b, size := newBatch(w.header), w.gate.batchSize()
	size.Rows = min(size.Rows, max(1, maxBatchMutations/(len(w.Plan.Columns)+len(w.Plan.Retired))))
	for first := w.rows; !b.fills(b.entries(), size) && int(w.rows-first)-b.entries() < maxSkipped; w.rows++ {
		row, err := w.Next()
		if err != nil {
			if w.exhausted = errors.Is(err, io.EOF); w.exhausted {
				break
			}
			return nil, fmt.Errorf("read the staged rows: %w", err)
		}
		b.wire = w.encoder.appendEntry(b.wire, row)
		b.closeEntry()
	}
	return b, nil
}

// admit waits for the lease and then for the gate, so that a job with no lease
// takes no turns from the others.
func (w *writer) admit(ctx context.Context, b *batch) (grant, error) {
	for {
		if _, ok := w.rpcDeadline(); ok {
			return w.gate.admit(ctx, b)
		}
		if err := clock.Sleep(ctx, leasePoll); err != nil {
			return grant{}, err
		}
	}
}

// rpcDeadline returns when an RPC that starts now must end, and whether it may start.
func (w *writer) rpcDeadline() (time.Time, bool) {
	deadline := time.Now().Add(rpcTimeout)
	if w.Deadline != nil {
		if lease := w.Deadline(); lease.Before(deadline) {
			deadline = lease
		}
	}
	return deadline, time.Until(deadline) >= leaseMargin
}

// deliver sends a batch, and then what is left of it, until all is written.
func (w *writer) deliver(ctx context.Context, b *batch, g grant) error {
	backoff, failures := minBackoff, 0
	for {
		var v verdict
		if b, v = w.send(ctx, b, g); b == nil {
			w.progress.stalled(v)
			return nil
		}
		if v.Written > 0 {
			backoff, failures = minBackoff, 0
		}
		stalled := w.progress.stalled(v)
		if v.err != nil {
			switch fault.ClassOf(v.err) {
			case fault.ClassPermanent:
				return v.err
			case fault.ClassOverload:
				if stalled >= maxStall {
					return fmt.Errorf("every write was refused for %s: %w", maxStall, v.err)
				}
			case fault.ClassTransient:
				if failures++; failures == maxFailures {
					return fmt.Errorf("gave up after %d tries: %w", failures, v.err)
				}
			}
			if err := clock.Sleep(ctx, backoff/2+rand.N(backoff/2)); err != nil {
				return err
			}
			backoff = min(2*backoff, maxBackoff)
		}
		var err error
		if g, err = w.admit(ctx, b); err != nil {
			return err
		}
	}
}

// send uses a grant. It consumes the batch, and returns the entries that remain or nil.
func (w *writer) send(ctx context.Context, b *batch, g grant) (*batch, verdict) {
	// The process may have been frozen since the grant, so look again.
	deadline, ok := w.rpcDeadline()
	if !ok {
		w.gate.forgo(g)
		return b, verdict{}
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	c := mutate(ctx, w.Table.Conn, b, g.entries)
	v := c.verdict()
	w.gate.done(g, v.Outcome, c.hint)

	defer b.free()
	if v.Written == b.entries() {
		return nil, v
	}
	rest := newBatch(w.header)
	for i := range b.entries() {
		if i >= g.entries || c.results[i] != written {
			rest.copyEntry(b, i)
		}
	}
	return rest, v
}
