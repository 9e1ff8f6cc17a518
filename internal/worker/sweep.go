package worker

import (
	"context"
	"slices"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/upload"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

const (
	// sweepPage bounds what a pass with nothing to do reads, whatever the backlog.
	sweepPage = 100
	// unheldLeases is how long Pub/Sub gets to redeliver by itself.
	unheldLeases  = 2
	unmatchedLife = 7 * 24 * time.Hour
)

// sweepForever brings back uploads whose messages are gone: unfinished jobs
// that no live worker holds, and unmatched uploads that a pipeline now matches.
func (w *Worker) sweepForever(ctx context.Context) {
	unfinished := ledger.Filter{States: []ledger.State{ledger.Queued, ledger.Running}}
	unmatched := ledger.Filter{States: []ledger.State{ledger.Unmatched}}
	var unfinishedCursor, unmatchedCursor string
	clock.Every(ctx, w.Config.Lease, func() {
		w.sweep(ctx, unfinished, &unfinishedCursor, w.newRescuer())
		if unmatchedCursor != "" { // the newest are the likeliest to match, so they never wait a whole round
			w.sweep(ctx, unmatched, new(string), w.rematch)
		}
		w.sweep(ctx, unmatched, &unmatchedCursor, w.rematch)
	})
}

type sweeper func(context.Context, *ledger.Job) (acted bool, err error)

// sweep visits a page of jobs, and goes on for as long as pages give it work.
func (w *Worker) sweep(ctx context.Context, filter ledger.Filter, cursor *string, visit sweeper) {
	for more := true; more; {
		page, err := w.ledger.List(ctx, filter, *cursor, sweepPage)
		more = false
		for i := 0; err == nil && i < len(page.Jobs); i++ {
			var acted bool
			acted, err = visit(ctx, page.Jobs[i])
			more = more || acted && page.Next != ""
		}
		if err != nil {
			if ctx.Err() == nil {
				w.Logger.Warn("sweep stopped; it goes on next time", "error", err)
			}
			return
		}
		*cursor = page.Next
	}
}

// newRescuer returns a sweeper that republishes no more than the window has room for.
func (w *Worker) newRescuer() sweeper {
	members := w.pools.find(config.DefaultPool).View().Members // every worker is in it
	published := map[string]int{}
	return func(ctx context.Context, job *ledger.Job) (bool, error) {
		share := w.window.shares[job.Pipeline]
		switch {
		case time.Since(job.UpdatedAt).Abs() < unheldLeases*w.Config.Lease:
			return false, nil
		case job.Holder != w.name && slices.ContainsFunc(members, func(m fleet.MemberView) bool { return m.Name == job.Holder }):
			return false, nil
		case share != nil && (share.holds(job.ID) || share.room() <= published[job.Pipeline]):
			return false, nil
		}
		published[job.Pipeline]++
		// The write restarts the wait for every other sweeper.
		_, err := w.ledger.Update(ctx, job.ID, func(j *ledger.Job) error {
			j.Note("no worker held it; queued again")
			return nil
		})
		if err != nil {
			return false, err
		}
		return true, w.republish(ctx, job)
	}
}

func (w *Worker) rematch(ctx context.Context, unmatched *ledger.Job) (bool, error) {
	jobs := upload.Jobs(w.Config, blob.Object{Ref: unmatched.Ref(), Size: unmatched.Size, Created: unmatched.UploadedAt}, "")
	if len(jobs) == 0 && time.Since(unmatched.QueuedAt) < unmatchedLife {
		return false, nil
	}
	for _, job := range jobs {
		if _, created, err := w.ledger.Record(ctx, job); err != nil {
			return false, err
		} else if created {
			if err := w.republish(ctx, job); err != nil {
				return false, err
			}
		}
	}
	return true, w.ledger.Forget(ctx, unmatched)
}

func (w *Worker) republish(ctx context.Context, job *ledger.Job) error {
	w.Logger.Info("job republished by the sweep", "job", job.ID, "pipeline", job.Pipeline, "object", job.Object)
	w.metrics.swept.Inc()
	return upload.Publish(ctx, w.Clients, w.Config, job)
}
