package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/upload"
)

// Retry runs a failed or cancelled job again, or ends a back-off. With force it
// also reruns a finished one, and approves a snapshot's large delete.
func (o *Operator) Retry(ctx context.Context, id string, force bool) (*ledger.Job, error) {
	job, err := o.Ledger.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if job, err = o.requeue(ctx, job.ID, force); job == nil {
		return nil, err
	}
	return job, errors.Join(err, o.publish(ctx, job))
}

// RetryAll retries each job that the filter chooses and Retry accepts, and
// returns them oldest upload first.
func (o *Operator) RetryAll(ctx context.Context, filter ledger.Filter, force bool) (retried []*ledger.Job, refused int, err error) {
	retried = []*ledger.Job{}
	for job, err := range o.Ledger.All(ctx, filter) {
		if err != nil {
			return retried[:0], 0, err
		}
		retried = append(retried, job)
	}
	// All are queued before any is published: if a series' newer upload started
	// first, its older ones could only fail again.
	slices.SortStableFunc(retried, func(a, b *ledger.Job) int { return a.UploadedAt.Compare(b.UploadedAt) })
	refusals := make([]bool, len(retried))
	group, queueing := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
	for i, job := range retried {
		group.Go(func() (err error) {
			retried[i], err = o.requeue(queueing, job.ID, force)
			if refusals[i] = errors.Is(err, ErrRefused); refusals[i] {
				return nil
			}
			return err
		})
	}
	err = group.Wait()
	retried = slices.DeleteFunc(retried, func(job *ledger.Job) bool { return job == nil })
	refused = len(slices.DeleteFunc(refusals, func(refused bool) bool { return !refused }))
	return retried, refused, errors.Join(err, o.publish(ctx, retried...))
}

// requeue is the ledger's part of a retry. It returns the job if it is queued, even with an error.
func (o *Operator) requeue(ctx context.Context, id string, force bool) (*ledger.Job, error) {
	var wasWaiting bool
	job, err := o.Ledger.Update(ctx, id, func(j *ledger.Job) error {
		wasWaiting = j.State == ledger.Queued
		switch {
		case j.Payload != nil:
			return refuse("job %s is a message that could not be read, so there is nothing to run; `jaguchi submit` the upload", j.ID)
		case j.State == ledger.Unmatched:
			return refuse("no pipeline matched %s; workers load it by themselves once one does", j.Object)
		case j.Generation == 0:
			return refuse("job %s never found %s; once it is there, `jaguchi submit` it", j.ID, j.Object)
		case j.CancelRequested:
			return refuse("job %s is being cancelled; retry it once it has been", j.ID)
		case j.State == ledger.Running:
			return refuse("job %s is running", j.ID)
		case wasWaiting:
			j.NotBefore, j.Force = time.Time{}, j.Force || force
		case !force && (j.State == ledger.Done || j.State == ledger.Superseded):
			return refuse("job %s is %s; add --force to run it again", j.ID, j.State)
		default:
			j.Restart(force)
		}
		return nil
	})
	if err != nil || !wasWaiting {
		return job, err
	}
	return job, o.nudge(ctx, job)
}

func (o *Operator) publish(ctx context.Context, jobs ...*ledger.Job) error {
	if err := upload.Publish(ctx, o.Clients, o.Config, jobs...); err != nil {
		return fmt.Errorf("queued in the ledger, where the workers' sweep will find it, but: %w", err)
	}
	return nil
}

// Cancel ends a waiting job now, and asks the worker of a running one to stop it.
// Rows that it has written stay. Cancelling a failed job takes it off the failed list.
func (o *Operator) Cancel(ctx context.Context, id string) (*ledger.Job, error) {
	job, err := o.Ledger.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	job, err = o.Ledger.Update(ctx, job.ID, func(j *ledger.Job) error {
		_, inBigQuery := j.RunningStep()
		switch {
		case j.State == ledger.Cancelled || j.CancelRequested:
			return ledger.ErrUnchanged
		case j.State == ledger.Failed:
			j.Finish(ledger.Cancelled, "dismissed by an operator after it failed: "+j.Error)
		case j.State.Final():
			return refuse("job %s has already ended: it is %s", j.ID, j.State)
		case j.State == ledger.Running || inBigQuery:
			j.CancelRequested, j.NotBefore = true, time.Time{}
			j.Note("cancel requested")
		default:
			j.Finish(ledger.Cancelled, "cancelled by an operator")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return job, o.nudge(ctx, job)
}

func (o *Operator) nudge(ctx context.Context, job *ledger.Job) error {
	_, err := o.Ledger.UpdateControls(ctx, func(c *ledger.Controls) error {
		c.Nudge(job.ID)
		return nil
	})
	return err
}
