package workerpool

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"go.opentelemetry.io/otel/trace"

	"github.com/jaguchi/jaguchi/internal/clock"
)

// accept is Receive's callback. The client stops reading the stream while
// MaxJobs callbacks are running, but a message left unread is not renewed and a
// stalled reader misses the server's pings. So the last callback returns at
// once. The server bounds what the process holds; emulators do not, and there
// the surplus waits its turn, renewed.
func (p *pool) accept(stream context.Context, m *pubsub.Message) {
	// Receive reports a broken stream only once its callbacks have returned.
	p.watch.Do(func() { context.AfterFunc(stream, func() { p.abort(errStreamEnded) }) })
	span := trace.SpanFromContext(stream)
	defer p.callbacks.Add(-1)
	// The client keeps a key in order by waiting for its callback.
	if p.callbacks.Add(1) < int64(p.MaxJobs) || m.OrderingKey != "" {
		p.process(span, m)
		return
	}
	p.detached.Go(func() { p.process(span, m) })
}

// process takes a message from arrival to its ack or nack.
func (p *pool) process(span trace.Span, m *pubsub.Message) {
	if p.admitting.Err() != nil {
		// Nacked now, it could come straight back, at a delivery attempt a time.
		_ = clock.Sleep(p.receiving, p.Lease)
		m.Nack()
		return
	}
	if p.running.Acquire(p.admitting, 1) != nil {
		m.Nack()
		return
	}
	err := p.attempt(trace.ContextWithSpan(p.working, span), m)
	p.running.Release(1)
	if err == nil {
		p.failures.Store(0)
		m.Ack()
		return
	}
	if p.admitting.Err() == nil {
		_ = clock.Sleep(p.admitting, p.retryDelay(m, err))
	}
	m.Nack()
}

// attempt passes the gate and runs the job. Nil means that m is finished with.
func (p *pool) attempt(ctx context.Context, m *pubsub.Message) error {
	if p.Gate != nil {
		held, leave, err := p.Gate.Enter(p.admitting, m.ID, m.PublishTime)
		if err != nil {
			return fmt.Errorf("enter gate: %w", err)
		}
		defer leave()
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(held, func() { cancel(context.Cause(held)) })()
	}
	if err := p.admitting.Err(); err != nil {
		return err
	}
	err := p.guard(m, func() error { return p.handler(ctx, m) })
	// An interrupted job may have failed only because it was interrupted.
	interrupted := ctx.Err() != nil || p.admitting.Err() != nil
	if p.OnPermanent == nil || interrupted || !errors.As(err, new(permanentError)) {
		return err
	}
	return p.guard(m, func() error { return p.OnPermanent(ctx, m, err) })
}

// guard turns a panic in the user's code into an error.
func (p *pool) guard(m *pubsub.Message, f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			p.Logger.Error("job panicked", "message", m.ID, "panic", value, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	return f()
}

// retryDelay reports a failure and says how long to hold its message.
func (p *pool) retryDelay(m *pubsub.Message, err error) time.Duration {
	if retry, ok := errors.AsType[retryError](err); ok {
		return retry.wait
	}
	attempt := int(p.failures.Add(1))
	if m.DeliveryAttempt != nil {
		attempt = *m.DeliveryAttempt
	}
	wait := p.backoff(attempt)
	if errors.As(err, new(permanentError)) {
		wait = p.MaxBackoff
	}
	p.Logger.Warn("job failed", "message", m.ID, "error", err, "retry_in", wait)
	return wait
}

// backoff is the wait after the given failed attempt, counted from 1, with
// jitter so that jobs that failed together do not return together.
func (o Options) backoff(attempt int) time.Duration {
	wait := o.MinBackoff
	for ; attempt > 1 && wait < o.MaxBackoff; attempt-- {
		wait *= 2
	}
	return min(wait+rand.N(wait/2+1), o.MaxBackoff)
}
