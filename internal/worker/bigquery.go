package worker

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/stage"
)

const (
	// cancelTimeout bounds the wait for a cancelled BigQuery job. Past it, the
	// slot stays pinned until some worker sees that job end.
	cancelTimeout  = 2 * time.Minute
	cleanupTimeout = 30 * time.Second
	// slowReadsForPressure keeps one slow probe from lowering the job count.
	slowReadsForPressure = 3
)

// A pin names the BigQuery job that a slot stands for, even after its worker dies.
func pinOf(step engine.Step) string { return step.Location + "." + step.ID }

func parsePin(pin string) (location, id string) {
	location, id, _ = strings.Cut(pin, ".")
	return location, id
}

// reap tells the fleet whether an orphaned slot can be freed.
func (w *Worker) reap(ctx context.Context, pin string) (ended bool, err error) {
	location, id := parsePin(pin)
	return w.bigquery.Ended(ctx, location, id)
}

// recordStep keeps the slot pinned for at least as long as the ledger says
// that a BigQuery job is running.
func (a *attempt) recordStep(ctx context.Context, step engine.Step) error {
	running := step.State == engine.StepRunning
	if running {
		if a.slot.Pin(ctx, pinOf(step)) != nil {
			return errSlotLost
		}
		a.progress.setStep(step)
	}
	job, err := a.update(ctx, a.job.ID, func(j *ledger.Job) error {
		if j.Owner != a.owner {
			return ledger.ErrUnchanged
		}
		a.progress.copyTo(j)
		j.SetStep(step)
		return nil
	})
	switch {
	case err != nil:
		return err
	case job.Owner != a.owner:
		return errSlotLost
	case running:
		return nil
	}
	a.progress.setStep(step)
	if a.slot.Pinned() == pinOf(step) && a.slot.Pin(ctx, "") != nil {
		return errSlotLost
	}
	return nil
}

// settleInheritedPin ends a BigQuery job that came with the slot but that this
// job will not re-attach to, so that the slot never stands for two.
func (a *attempt) settleInheritedPin(ctx context.Context) error {
	pin := a.slot.Pinned()
	if step := a.progress.runningStep(); pin == "" || step != nil && pinOf(*step) == pin {
		return nil
	}
	location, id := parsePin(pin)
	if err := a.bigquery.Cancel(ctx, location, id); err != nil {
		return err
	}
	if a.slot.Pin(ctx, "") != nil {
		return errSlotLost
	}
	return nil
}

// cancelStep stops the attempt's BigQuery job, if one is running, and waits.
func (a *attempt) cancelStep(why error) {
	step := a.progress.runningStep()
	if step == nil {
		return
	}
	ctx, cancel := context.WithTimeout(a.recording, cancelTimeout)
	defer cancel()
	err := a.bigquery.Cancel(ctx, step.Location, step.ID)
	if err == nil {
		stopped := *step
		stopped.State, stopped.Error = engine.StepFailed, "cancelled by Jaguchi: "+why.Error()
		err = a.recordStep(ctx, stopped)
	}
	if err != nil {
		a.Logger.Warn("BigQuery job may still be running; its slot stays taken", "job", a.job.ID, "bigquery_job", step.ID, "error", err)
	}
}

// export has BigQuery write the rows. That cannot be paced, so slow reads lower
// the pool's job count instead.
func (a *attempt) export(ctx context.Context, staged *stage.Staged) error {
	ctx, span := startSpan(ctx, "export")
	defer span.End()
	a.progress.change(func(p *ledger.Progress) { p.Phase, p.ToWrite = ledger.Exporting, staged.Good })
	slowReads := 0
	defer a.probeReads(ctx, new(atomic.Pointer[[]byte]), func(latency time.Duration) {
		if slowReads++; latency <= a.pool.settings.MaxReadLatency {
			slowReads = 0
		} else if slowReads >= slowReadsForPressure {
			a.pool.pressure("slow reads")
		}
	})()

	err := staged.Export(ctx)
	if a.pipeline.OwnStatement { // it reads the upload only now
		err = a.reportBadRows(ctx, staged, err)
	}
	if err == nil {
		a.progress.change(func(p *ledger.Progress) { p.Written = staged.Good })
	}
	return err
}

// cleanUp removes what a finished job staged for BigQuery. It all expires anyway.
func (w *Worker) cleanUp(job *ledger.Job) {
	if w.Config.Pipelines[job.Pipeline].Engine == config.EngineDuckDB {
		return
	}
	ctx, cancel := context.WithTimeout(w.recording, cleanupTimeout)
	defer cancel()
	if err := w.bigquery.Cleanup(ctx, job.RunID()); err != nil {
		w.Logger.Warn("staged data is left to expire", "job", job.ID, "error", err)
	}
}
