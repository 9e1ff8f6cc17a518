// Package worker takes uploads from the queue to the table. A job's path is
//
//	intake.go    message -> recorded jobs, held until they end
//	wait.go      wait for a slot, and take the job
//	attempt.go   read, stage, check, write
//	outcome.go   record how the attempt ended
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine/bigquery"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/scratch"
	"github.com/jaguchi/jaguchi/workerpool"
)

// Shutdown fits in the 10 s that Spot and Cloud Run give: jobs record their
// checkpoints, then messages are settled, then slots are given up.
const (
	recordTimeout = 5 * time.Second
	drainTimeout  = 6 * time.Second
	leaveTimeout  = 2 * time.Second
)

// Options are a worker's settings. Only Config and Clients are required.
type Options struct {
	Config  *config.Config
	Clients *cloud.Clients
	Logger  *slog.Logger
	// Metrics receives the worker's collectors.
	Metrics prometheus.Registerer
	// ScratchDir holds each job's folder, of at most ScratchLimit bytes.
	ScratchDir   string
	ScratchLimit int64
	// Window is how many messages the worker holds. Default 10,000.
	Window int
	// FirstBackoff is the wait after a job's first transient failure. Each
	// later one triples it. Default 5s.
	FirstBackoff time.Duration
	// CreateFamilies, if set, makes the families that a job needs. It is for local mode.
	CreateFamilies func(ctx context.Context, instance, table string, families []string) error
	// OnFinal, if set, is told of each job that this worker ends, instead of the log.
	OnFinal func(*ledger.Job)
}

// Worker is one replica.
type Worker struct {
	Options
	name     string
	ledger   *ledger.Ledger
	store    blob.Store
	files    blob.Ref // state.files
	bigquery *bigquery.Engine
	metrics  *metrics

	window   *window
	lanes    lanes
	controls *controls
	pools    pools
	tables   tables
	// company is taken whole by a job that must run alone.
	company *semaphore.Weighted

	// recording outlasts Run's context by recordTimeout.
	recording context.Context
	ready     atomic.Bool
}

// New prepares a worker.
func New(opts Options) (*Worker, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.ScratchLimit = cmp.Or(opts.ScratchLimit, scratch.DefaultLimit)
	opts.Window = cmp.Or(opts.Window, 10_000)
	opts.FirstBackoff = cmp.Or(opts.FirstBackoff, 5*time.Second)
	host, _ := os.Hostname() // only for people to read
	w := &Worker{
		Options:  opts,
		name:     host + "-" + newToken()[:6],
		bigquery: bigquery.New(opts.Clients, opts.Config),
		window:   newWindow(opts.Config, opts.Window),
		lanes:    lanes{byName: map[string]*lane{}},
		pools:    pools{byName: map[string]*pool{}},
		tables:   tables{byName: map[string]tableFacts{}},
		controls: newControls(opts.Config),
		company:  semaphore.NewWeighted(everyone),
	}
	var errs [3]error
	w.ledger, errs[0] = ledger.Open(opts.Clients, opts.Config.State)
	w.store, errs[1] = opts.Clients.Store()
	w.files, errs[2] = blob.ParseURL(opts.Config.State.Files)
	w.metrics = newMetrics(w)
	return w, errors.Join(errs[:]...)
}

func newToken() string { return strings.ToLower(rand.Text()[:16]) }

// Ready reports whether the worker is taking messages and can reach the ledger.
func (w *Worker) Ready() bool { return w.ready.Load() }

// Run works until ctx ends, and then hands its jobs back within 10 s. It is called once.
func (w *Worker) Run(ctx context.Context) (err error) {
	client, err := w.Clients.PubSub()
	if err != nil {
		return err
	}
	root, err := scratch.Claim(w.ScratchDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Release()) }()
	w.ScratchDir = root.Path

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRecording()
	context.AfterFunc(ctx, func() { time.AfterFunc(recordTimeout, stopRecording) })
	w.recording = recording

	// A pause or a lowered limit must be known before the first slot is taken.
	defer w.leavePools(ctx)
	if w.persist(ctx, w.readControls) != nil || w.persist(ctx, w.joinPools) != nil {
		return nil // stopped before it began
	}
	var loops sync.WaitGroup
	loops.Go(func() { w.followControls(ctx) })
	loops.Go(func() { clock.Every(ctx, tendInterval, w.tendPools) })
	loops.Go(func() { w.sweepForever(ctx) })
	w.Logger.Info("worker started", "worker", w.name, "subscription", w.Config.Subscription)

	err = workerpool.Run(ctx, client.Subscriber(w.Config.Subscription), w.handle, workerpool.Options{
		MaxJobs:      w.Window,
		Lease:        max(w.Config.Lease, 10*time.Second), // Pub/Sub's shortest
		DrainTimeout: drainTimeout,
		Logger:       w.Logger,
	})
	stop()
	loops.Wait()
	if err != nil {
		return fmt.Errorf("receive from subscription %s: %w", w.Config.Subscription, err)
	}
	return nil
}

// persist repeats a ledger call until it works or ctx ends, so that an outage
// costs time and nothing else.
func (w *Worker) persist(ctx context.Context, call func(context.Context) error) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 50*time.Millisecond, 2*time.Second
	for failures := 0; ; failures++ {
		err := call(ctx)
		if err == nil {
			return nil
		}
		if errors.Is(err, ledger.ErrNoJob) {
			return err // someone emptied the ledger; the message records the job anew
		}
		if ctx.Err() == nil {
			w.metrics.ledgerErrors.Inc()
			if failures%30 == 0 {
				w.Logger.Warn("ledger call failed; holding on", "error", err)
			}
		}
		if err := clock.Sleep(ctx, pause.NextBackOff()); err != nil {
			return err
		}
	}
}

// fetch is persist for a call with a result.
func fetch[T any](ctx context.Context, w *Worker, call func(context.Context) (T, error)) (result T, err error) {
	err = w.persist(ctx, func(ctx context.Context) (err error) {
		result, err = call(ctx)
		return err
	})
	return result, err
}

// update changes a job. Change must be safe to repeat, and return no error but ledger.ErrUnchanged.
func (w *Worker) update(ctx context.Context, id string, change func(*ledger.Job) error) (*ledger.Job, error) {
	return fetch(ctx, w, func(ctx context.Context) (*ledger.Job, error) { return w.ledger.Update(ctx, id, change) })
}
