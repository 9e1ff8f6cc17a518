// Package workerpool runs the jobs in a Pub/Sub subscription, a few at a time.
//
// It renews a message's lease for as long as its handler runs, recovers
// panics, backs off on errors and drains on shutdown. Package fleet makes its
// limit hold across processes.
package workerpool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"golang.org/x/sync/semaphore"
)

// flushTimeout bounds the wait for the last acks and nacks, so that a Pub/Sub
// outage cannot hold up an exit. Messages that miss it are delivered again.
const flushTimeout = 5 * time.Second

var (
	errDrainTimeout = errors.New("shutting down: the drain timed out")
	errStreamEnded  = errors.New("the Pub/Sub stream ended")
)

// A Handler does one job. Returning nil acknowledges the message, and an error
// has it delivered again; see also Permanent and RetryAfter. It must not call
// Ack or Nack, and should return soon after ctx ends. Pub/Sub may deliver a
// message more than once.
type Handler func(ctx context.Context, m *pubsub.Message) error

type drainingKey struct{}

// Draining returns a channel that is closed when the Run that called this
// handler begins to shut down. The handler's context lasts DrainTimeout longer.
// Outside a handler the channel is nil, and so never ready.
func Draining(ctx context.Context) <-chan struct{} {
	draining, _ := ctx.Value(drainingKey{}).(<-chan struct{})
	return draining
}

// pool is one call of Run. Its contexts are the stages of a shutdown.
type pool struct {
	Options
	handler Handler

	admitting context.Context // ends first: no more handlers start
	working   context.Context // the handlers' parent; ends at DrainTimeout
	receiving context.Context // ends once the handlers have returned
	abort     context.CancelCauseFunc
	watch     sync.Once // has abort called when the stream ends

	running   *semaphore.Weighted // a token for each handler
	callbacks atomic.Int64        // calls of accept under way
	detached  sync.WaitGroup      // messages that have outlived their callback
	failures  atomic.Int64        // in a row
}

// Run hands the subscription's messages to handler until ctx ends, replacing
// sub's ReceiveSettings. It then starts no more jobs, waits for running
// handlers, sends their acks and nacks, and returns nil.
//
// Outages are ridden out. If Pub/Sub refuses the subscription, leases can no
// longer be renewed, so Run cancels the handlers, waits and returns the error.
func Run(ctx context.Context, sub *pubsub.Subscriber, handler Handler, opts Options) error {
	opts, err := opts.checked()
	if err != nil {
		return fmt.Errorf("run worker pool: %w", err)
	}
	opts.configure(&sub.ReceiveSettings)

	endless := context.WithoutCancel(ctx)
	admitting, stopAdmitting := context.WithCancel(ctx)
	defer stopAdmitting()
	working, stopWorking := context.WithCancelCause(context.WithValue(endless, drainingKey{}, admitting.Done()))
	defer stopWorking(nil)
	// Receive outlives the drain. Cancelled sooner, it would leave its stream
	// open but unread, and strand the messages sent there until they lapse.
	receiving, stopReceiving := context.WithCancel(endless)
	defer stopReceiving()

	p := &pool{
		Options: opts, handler: handler,
		admitting: admitting, working: working, receiving: receiving,
		abort:   func(cause error) { stopAdmitting(); stopWorking(cause) },
		running: semaphore.NewWeighted(int64(opts.MaxJobs)),
	}
	received := make(chan error, 1)
	go func() {
		err := sub.Receive(receiving, p.accept)
		if err == nil && receiving.Err() == nil {
			err = errStreamEnded
		}
		if err != nil {
			err = fmt.Errorf("receive from %s: %w", sub, err)
		}
		p.abort(err)
		p.detached.Wait()
		received <- err
	}()

	<-admitting.Done()
	deadline := time.AfterFunc(opts.DrainTimeout, func() { stopWorking(errDrainTimeout) })
	defer deadline.Stop()
	// With every token in hand no handler is running.
	_ = p.running.Acquire(endless, int64(opts.MaxJobs))
	stopReceiving()
	select {
	case err := <-received:
		return err
	case <-time.After(flushTimeout):
		opts.Logger.Warn("Pub/Sub did not confirm the last acks; those messages may be delivered again", "subscription", sub.String())
		return nil
	}
}
