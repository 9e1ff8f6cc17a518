package operate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/upload"
)

// Retry runs a failed or cancelled job again, or ends a back-off. With force it
// also reruns a finished one, and approves a snapshot's large delete.
func (o *Operator) Retry(ctx context.Context, id string, force bool) (*ledger.Job, error) {
	var wasWaiting bool
	job, err := o.change(ctx, id, func(j *ledger.Job) error {
		wasWaiting = j.State == ledger.Queued
		switch {
		case j.Payload != nil:
			return refuse("job %s is a message that could not be read, so there is nothing to run; `jaguchi submit` the upload", j.ID)
		case j.State == ledger.Unmatched:
			return refuse("no pipeline matched %s; workers load it by themselves once one does", j.Object)
		case j.Generation == 0:
			return refuse("job %s never found its object; once it is there, run `jaguchi submit %s`", j.ID, j.Object)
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
	if err != nil {
		return nil, err
	}
	if wasWaiting {
		err = o.nudge(ctx, job)
	}
	if err := errors.Join(err, upload.Publish(ctx, o.Clients, o.Config, job)); err != nil {
		return job, fmt.Errorf("job %s is queued, and the sweep will start it, but: %w", job.ID, err)
	}
	return job, nil
}

// RetryAll retries each job that the filter chooses and Retry accepts.
func (o *Operator) RetryAll(ctx context.Context, filter ledger.Filter, force bool) (retried []*ledger.Job, refused int, err error) {
	retried = []*ledger.Job{}
	for job, err := range o.Ledger.All(ctx, filter) {
		if err == nil {
			job, err = o.Retry(ctx, job.ID, force)
		}
		switch {
		case errors.Is(err, ErrRefused):
			refused++
		case err != nil:
			return retried, refused, err
		default:
			retried = append(retried, job)
		}
	}
	return retried, refused, nil
}

// Cancel ends a waiting job now, and asks the worker of a running one to stop it.
// Rows that it has written stay.
func (o *Operator) Cancel(ctx context.Context, id string) (*ledger.Job, error) {
	job, err := o.change(ctx, id, func(j *ledger.Job) error {
		_, inBigQuery := j.RunningStep()
		switch {
		case j.State == ledger.Cancelled || j.CancelRequested:
			return ledger.ErrUnchanged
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

func (o *Operator) change(ctx context.Context, id string, change func(*ledger.Job) error) (*ledger.Job, error) {
	job, err := o.Ledger.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	return o.Ledger.Update(ctx, job.ID, change)
}

func (o *Operator) nudge(ctx context.Context, job *ledger.Job) error {
	_, err := o.Ledger.UpdateControls(ctx, func(c *ledger.Controls) error {
		c.Nudge(job.ID)
		return nil
	})
	return err
}
