package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/bigquery"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/scratch"
	"github.com/jaguchi/jaguchi/internal/stage"
	"github.com/jaguchi/jaguchi/internal/upload"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

const (
	// everyone is the weight of Worker.company that leaves room for no other job.
	everyone = 1 << 30
	// firstBadRows is how many bad rows the ledger shows without the report.
	firstBadRows = 5
)

// attempt is one slot's use for one job.
type attempt struct {
	*Worker
	pool     *pool
	slot     *fleet.Slot
	owner    ledger.Owner
	pipeline *config.Pipeline
	// captures is nil if the pipeline no longer matches the object.
	captures config.Captures
	// job is the job as it was taken; later changes go through progress.
	job      *ledger.Job
	progress *progress
	// series is the job's series as it was taken, if it has one.
	series *ledger.Series
	// doom, if set, fails the job without running it.
	doom error
}

func (w *Worker) newAttempt(pool *pool, slot *fleet.Slot, pipeline *config.Pipeline, job *ledger.Job) *attempt {
	captures, _ := pipeline.Match.Match(job.Ref().Bucket, job.Ref().Name)
	return &attempt{
		Worker: w, pool: pool, slot: slot, pipeline: pipeline, captures: captures, job: job,
		owner: ledger.Owner{Pool: pool.settings.Name, Worker: w.name, Token: newToken()},
	}
}

// make takes the job, runs it and records the outcome. It returns the job as it
// then stands, or nil if that is not known.
func (a *attempt) make(ctx context.Context) *ledger.Job {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	defer context.AfterFunc(a.slot.Context(), func() { interrupt(errSlotLost) })()

	weight := int64(1)
	if a.job.Crashed != "" {
		weight = everyone
	}
	if a.company.Acquire(ctx, weight) != nil {
		return nil
	}
	defer a.company.Release(weight)

	if a.job.Series != "" {
		defer a.releaseSeries(a.job.Series)
		if taken, err := a.takeSeries(ctx); err != nil || !taken {
			return nil
		}
	}
	if taken, err := a.take(ctx); err != nil {
		return nil
	} else if !taken {
		return a.job
	}

	ctx, span := startSpan(ctx, "job", attribute.String("jaguchi.job", a.job.ID), attribute.String("jaguchi.pipeline", a.job.Pipeline))
	defer span.End()
	a.Logger.InfoContext(ctx, "job started", "job", a.job.ID, "pipeline", a.job.Pipeline, "object", a.job.Object, "attempt", a.job.Attempts)
	running := a.metrics.running.WithLabelValues(a.pipeline.Name)
	running.Inc()
	defer running.Dec()

	a.progress = newProgress(a.job)
	timeout := time.AfterFunc(a.pipeline.Timeout, func() { interrupt(fmt.Errorf("%w after %s", errTimeout, a.pipeline.Timeout)) })
	defer timeout.Stop()
	var watcher sync.WaitGroup
	watcher.Go(func() { a.watch(ctx, interrupt) })
	err := a.run(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	interrupt(nil)
	watcher.Wait()
	return a.conclude(ctx, err)
}

// run is a job's path: read, stage, check, write.
func (a *attempt) run(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			a.Logger.Error("job panicked", "job", a.job.ID, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	switch {
	case a.doom != nil:
		return fault.Permanent(a.doom)
	case a.job.CancelRequested:
		return errCancelled
	case a.series != nil && a.series.Overtook(a.job):
		return errOvertaken // even if its generation is gone
	case a.captures == nil:
		return a.whyNoMatch(a.job)
	}
	if err := a.settleInheritedPin(ctx); err != nil {
		return err
	}
	dir, err := scratch.New(a.ScratchDir, a.ScratchLimit)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Remove() }()

	files, err := a.findFiles(ctx)
	if err != nil {
		return err
	}
	staged, err := a.stage(ctx, files, dir)
	defer func() { _ = staged.Close() }() // a failed stage also leaves one, with its bad rows
	if err := a.reportBadRows(ctx, staged, err); err != nil {
		return err
	}
	a.progress.change(func(p *ledger.Progress) { p.Rows = staged.Good })

	switch {
	case staged.Export != nil:
		return a.export(ctx, staged)
	case a.pipeline.Mode == config.ModeSnapshot:
		return a.writeSnapshot(ctx, staged, dir)
	case a.pipeline.Deletes():
		if err := a.beginWriting(ctx, ""); err != nil {
			return err
		}
	}
	return a.write(ctx, staged)
}

// findFiles pins what the job reads: the upload, or the parts beside it.
func (a *attempt) findFiles(ctx context.Context) ([]engine.File, error) {
	object, err := a.store.Stat(ctx, a.job.Ref())
	if err != nil {
		return nil, upload.ExplainGone(a.job.Ref(), err)
	}
	// Only Cloud Storage's own time is good enough for cells.
	a.job.SetObject(object)
	a.progress.setObject(object)

	glob := a.pipeline.Input.Files
	find := func() ([]blob.Object, error) { return upload.Inputs(ctx, a.store, object, glob) }
	if glob == "" || glob == config.FilesNone {
		inputs, err := find()
		return upload.Files(a.store, inputs), err
	}
	parts, err := fetch(ctx, a.Worker, func(ctx context.Context) ([]blob.Object, error) { return a.ledger.Parts(ctx, a.job) })
	if err == nil && parts == nil {
		if parts, err = find(); err == nil {
			err = a.persist(ctx, func(ctx context.Context) error { return a.ledger.PinParts(ctx, a.job, parts) })
		}
	}
	return upload.Files(a.store, parts), err
}

func (a *attempt) stage(ctx context.Context, files []engine.File, dir *scratch.Dir) (*stage.Staged, error) {
	ctx, span := startSpan(ctx, "stage")
	defer span.End()
	return stage.Run(ctx, stage.Input{
		Job: &bigquery.Job{
			Request:  engine.Request{Pipeline: a.pipeline, Captures: a.captures, Files: files, Scratch: dir},
			ID:       a.job.RunID(),
			Steps:    a.job.Steps,
			Record:   a.recordStep,
			Pressure: a.pool.pressure,
		},
		BigQuery: a.bigquery,
		Uploaded: a.job.UploadedAt,
		Fit:      func(ctx context.Context, plan *cells.Plan) error { return a.fit(ctx, a.pipeline.To, plan) },
	})
}

// reportBadRows stores the rows that were left out, and returns the error of
// the step that found them. A job that goes on must not lose the report.
func (a *attempt) reportBadRows(ctx context.Context, staged *stage.Staged, stepErr error) error {
	if staged.Bad.Count == 0 || ctx.Err() != nil {
		return stepErr
	}
	report := a.files.Join("bad-rows/" + a.job.ID + ".jsonl")
	err := a.store.Put(ctx, report, staged.Bad.WriteReport)
	a.progress.change(func(p *ledger.Progress) {
		p.BadRows, p.FirstBadRows = staged.Bad.Count, staged.Bad.First(firstBadRows)
		if err == nil {
			p.BadRowsFile = report.URL()
		}
	})
	return errors.Join(stepErr, err)
}
