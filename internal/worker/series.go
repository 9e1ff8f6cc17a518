package worker

import (
	"cmp"
	"context"
	"errors"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/scratch"
	"github.com/jaguchi/jaguchi/internal/snapshot"
	"github.com/jaguchi/jaguchi/internal/stage"
)

// overtaken is the end of a job that is older than one which has started writing.
func overtaken(pipeline *config.Pipeline) (ledger.State, string) {
	if pipeline.Mode == config.ModeSnapshot {
		return ledger.Superseded, "a newer snapshot replaces it"
	}
	return ledger.Failed, errOvertaken.Error() + ", and this one could bring deleted cells back; upload the file again if it is still wanted"
}

func (w *Worker) updateSeries(ctx context.Context, name string, change func(*ledger.Series) error) (*ledger.Series, error) {
	return fetch(ctx, w, func(ctx context.Context) (*ledger.Series, error) { return w.ledger.UpdateSeries(ctx, name, change) })
}

// firstInSeries returns the job that must run first: the newest snapshot, or
// else the oldest upload. It may be one whose message is elsewhere.
func (w *Worker) firstInSeries(ctx context.Context, job *ledger.Job) (*ledger.Job, error) {
	newest := w.Config.Pipelines[job.Pipeline].Mode == config.ModeSnapshot
	return fetch(ctx, w, func(ctx context.Context) (*ledger.Job, error) { return w.ledger.NextInSeries(ctx, job.Series, newest) })
}

// nextInSeries returns the job to claim a slot for, and the owner to take over
// from. It returns no job if it ended one instead, which needs no slot.
func (w *Worker) nextInSeries(ctx context.Context, held *ledger.Job) (*ledger.Job, ledger.Owner, error) {
	series, err := fetch(ctx, w, func(ctx context.Context) (*ledger.Series, error) { return w.ledger.Series(ctx, held.Series) })
	if err != nil {
		return nil, ledger.Owner{}, err
	}
	next := held
	if !series.Overtook(held) {
		if next, err = w.firstInSeries(ctx, held); err != nil || next == nil {
			return nil, ledger.Owner{}, err
		}
	}
	tooLate := func(j *ledger.Job) bool { return j.State == ledger.Queued && !hasLooseEnds(j) && series.Overtook(j) }
	if tooLate(next) {
		state, cause := overtaken(w.Config.Pipelines[next.Pipeline])
		return nil, ledger.Owner{}, w.finishIf(ctx, next.ID, state, cause, tooLate)
	}
	return next, cmp.Or(series.Owner, next.Owner), nil
}

// takeSeries makes the attempt the series' owner, unless the wait for the slot
// has outdated its choice of job.
func (a *attempt) takeSeries(ctx context.Context) (taken bool, err error) {
	series, err := a.updateSeries(ctx, a.job.Series, func(s *ledger.Series) error {
		if !a.guards(s.Owner) {
			return ledger.ErrUnchanged
		}
		s.Owner = a.owner
		return nil
	})
	if err != nil || series.Owner != a.owner {
		return false, err
	}
	if a.series = series; series.Overtook(a.job) {
		return true, nil // to be ended
	}
	first, err := a.firstInSeries(ctx, a.job)
	return first != nil && first.ID == a.job.ID, err
}

func (a *attempt) releaseSeries(name string) {
	// If this fails, the next holder of the slot takes the series over.
	_, _ = a.ledger.UpdateSeries(a.recording, name, func(s *ledger.Series) error {
		if s.Owner != a.owner {
			return ledger.ErrUnchanged
		}
		s.Owner = ledger.Owner{}
		return nil
	})
}

// changeSeries changes the series if the attempt still owns it.
func (a *attempt) changeSeries(ctx context.Context, change func(*ledger.Series)) error {
	series, err := a.updateSeries(ctx, a.job.Series, func(s *ledger.Series) error {
		if s.Owner != a.owner {
			return ledger.ErrUnchanged
		}
		change(s)
		return nil
	})
	if err == nil && series.Owner != a.owner {
		return errSlotLost
	}
	return err
}

// beginWriting shuts older uploads out of the series for good. Manifest is a snapshot's, or "".
func (a *attempt) beginWriting(ctx context.Context, manifest string) error {
	if a.series.Overtook(a.job) { // the job's time is exact only now
		return errOvertaken
	}
	if manifest == "" {
		// An older upload that arrived during staging can still be saved.
		if first, err := a.firstInSeries(ctx, a.job); err != nil {
			return err
		} else if first != nil && first.ID != a.job.ID && a.series.NewestJob != a.job.ID {
			return errYield
		}
	}
	return a.changeSeries(ctx, func(s *ledger.Series) {
		s.NewestJob, s.NewestUpload, s.Manifest, s.Complete = a.job.ID, a.job.UploadedAt, manifest, false
	})
}

// writeSnapshot writes what differs from the series' last snapshot.
func (a *attempt) writeSnapshot(ctx context.Context, staged *stage.Staged, dir *scratch.Dir) error {
	diff, err := snapshot.Compare(ctx, snapshot.Input{
		Pipeline: a.pipeline, Plan: staged.Plan, Rows: staged.Rows,
		Series: a.series, Store: a.store, Scratch: dir, Force: a.job.Force,
	})
	if err != nil {
		return err
	}
	defer diff.Close()
	if err := diff.Guard(); err != nil {
		return err
	}
	a.progress.change(func(p *ledger.Progress) { p.Removed = diff.Removed })

	manifest := a.files.Join("snapshots/" + a.pipeline.Name + "/" + a.job.ID + "-" + a.owner.Token)
	if err := diff.Save(ctx, manifest); err != nil {
		return err
	}
	if err := a.beginWriting(ctx, manifest.URL()); err != nil {
		return err
	}
	if previous, err := blob.ParseURL(a.series.Manifest); err == nil {
		if err := a.store.Delete(ctx, previous); err != nil && !errors.Is(err, context.Canceled) {
			a.Logger.Warn("an old snapshot file was not deleted", "job", a.job.ID, "error", err)
		}
	}
	if err := a.write(ctx, staged); err != nil {
		return err
	}
	return a.changeSeries(ctx, func(s *ledger.Series) { s.Complete = true })
}
