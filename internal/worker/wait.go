package worker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/upload"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

// takeTurn waits for a slot and makes one attempt: at the held job, or at the
// one that its series must run first. It returns the held job as last seen.
func (w *Worker) takeTurn(ctx context.Context, held *ledger.Job) (*ledger.Job, error) {
	lane := laneOf(held)
	leave, err := w.lanes.enter(ctx, lane)
	if err != nil {
		return nil, err
	}
	defer leave()
	held, err = fetch(ctx, w, func(ctx context.Context) (*ledger.Job, error) { return w.ledger.Job(ctx, held.ID) })
	if err != nil || held.State.Final() || laneOf(held) != lane {
		return held, err
	}

	job, owner := held, held.Owner
	if held.Series != "" {
		if job, owner, err = w.nextInSeries(ctx, held); err != nil || job == nil {
			return held, err
		}
	}
	// A row that has an owner is guarded by a slot in the owner's pool, even if
	// the config has since moved the pipeline to another.
	pipeline := w.Config.Pipelines[job.Pipeline]
	pool, err := fetch(ctx, w, func(ctx context.Context) (*pool, error) { return w.pool(ctx, cmp.Or(owner.Pool, pipeline.Pool)) })
	if err != nil {
		return nil, err
	}
	slot := w.awaitSlot(ctx, pool, pipeline, job)
	if slot == nil {
		return held, context.Cause(ctx)
	}
	defer slot.Release()

	a := w.newAttempt(pool, slot, pipeline, job)
	if ended := a.make(ctx); ended != nil && ended.ID == held.ID {
		return ended, nil
	}
	return held, context.Cause(ctx)
}

// awaitSlot returns nil if ctx ends, or if an operator changes the job meanwhile.
func (w *Worker) awaitSlot(ctx context.Context, pool *pool, pipeline *config.Pipeline, job *ledger.Job) *fleet.Slot {
	ctx, done := w.controls.untilNudged(ctx, job.ID)
	defer done()
	if delay := backoffLeft(job); delay > 0 && clock.Sleep(ctx, delay) != nil {
		return nil
	}
	claim := fleet.Claim{
		Key:      laneOf(job),
		Group:    pipeline.Name,
		Priority: pipeline.Priority,
		Since:    job.UploadedAt,
		Alone:    job.Crashed != "",
	}
	for ctx.Err() == nil {
		gate := w.controls.gate(pipeline.Name)
		spell, end := context.WithCancel(ctx)
		unlink := context.AfterFunc(gate.spell, end)
		var slot *fleet.Slot
		if gate.paused && !hasLooseEnds(job) {
			<-spell.Done()
		} else {
			slot, _ = pool.Acquire(spell, claim) // it fails only as the spell ends
		}
		unlink()
		if end(); slot != nil {
			return slot
		}
	}
	return nil
}

// backoffLeft is capped, because NotBefore comes from another machine's clock.
func backoffLeft(job *ledger.Job) time.Duration {
	if job.NotBefore.IsZero() {
		return 0
	}
	return min(time.Until(job.NotBefore), job.NotBefore.Sub(job.UpdatedAt))
}

// hasLooseEnds reports whether a job needs a worker even while it is paused.
func hasLooseEnds(job *ledger.Job) bool {
	_, inBigQuery := job.RunningStep()
	return inBigQuery || job.State == ledger.Running
}

// take makes the attempt the job's owner, if the job is still as it was when
// the slot was claimed. Otherwise it notes what it finds, for the next turn.
func (a *attempt) take(ctx context.Context) (taken bool, err error) {
	claimed := a.job
	job, err := a.update(ctx, claimed.ID, func(j *ledger.Job) error {
		switch {
		case j.Owner == a.owner: // the reply to an earlier try was lost
			return ledger.ErrUnchanged
		case j.State.Final(), laneOf(j) != laneOf(claimed), !a.guards(j.Owner):
			return ledger.ErrUnchanged
		case j.State == ledger.Running:
			a.recover(j)
			return nil
		case j.Crashed != claimed.Crashed, j.NotBefore.After(claimed.NotBefore):
			return ledger.ErrUnchanged
		case a.controls.gate(j.Pipeline).paused && !hasLooseEnds(j):
			return ledger.ErrUnchanged
		}
		if series := upload.Series(a.pipeline, a.captures); a.captures != nil && j.Series != series {
			j.Series = series // the config has changed since the job was recorded
			return nil
		}
		a.doom = nil
		j.Attempts++
		j.State, j.Owner, j.Phase, j.NotBefore = ledger.Running, a.owner, ledger.Staging, time.Time{}
		j.StartedAt = cmp.Or(j.StartedAt, time.Now().UTC())
		j.Note(fmt.Sprintf("attempt %d started on %s", j.Attempts, a.name))
		return nil
	})
	if err != nil {
		return false, err
	}
	a.job = job
	return job.Owner == a.owner, nil
}

// guards reports whether holding our slot proves that a row's owner has stopped.
func (a *attempt) guards(owner ledger.Owner) bool {
	return cmp.Or(owner.Pool, a.owner.Pool) == a.owner.Pool && time.Now().Before(a.slot.Deadline())
}

// recover deals with a job that is marked running though no one holds its slot.
func (a *attempt) recover(j *ledger.Job) {
	previous := j.Owner
	switch {
	case previous.Worker == a.name:
		j.Attempts--
		j.Requeue("interrupted while the ledger was unreachable", "", 0)
	case j.Crashed != "" && j.Attempts >= a.pipeline.MaxAttempts:
		// Only a job that was running alone takes the blame. It is taken in order to be failed.
		j.Owner = a.owner
		a.doom = fmt.Errorf("its worker died while running only this job, on attempt %d of %d; the file may need more memory or disk than workers have",
			j.Attempts, a.pipeline.MaxAttempts)
	default:
		j.Crashed = previous.Token
		j.Requeue("worker "+previous.Worker+" vanished; the job will run alone", "", 0)
	}
}
