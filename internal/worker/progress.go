package worker

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

// saveInterval bounds how stale a job's progress is, and how long a cancel takes.
const saveInterval = time.Second

// progress is what a running attempt knows and the ledger may not yet.
type progress struct {
	urgent chan struct{}

	mu     sync.Mutex
	latest ledger.Progress
	object *blob.Object
	// step is the BigQuery job that the slot is pinned to, if any.
	step *engine.Step
}

func newProgress(job *ledger.Job) *progress {
	p := &progress{urgent: make(chan struct{}, 1), latest: job.Progress}
	if step, ok := job.RunningStep(); ok {
		p.step = &step
	}
	return p
}

func (p *progress) change(do func(*ledger.Progress)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do(&p.latest)
}

func (p *progress) setObject(object blob.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.object = &object
}

func (p *progress) setStep(step engine.Step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if step.State == engine.StepRunning {
		p.step = &step
	} else if p.step != nil && p.step.ID == step.ID {
		p.step = nil
	}
}

func (p *progress) runningStep() *engine.Step {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.step
}

func (p *progress) saveSoon() {
	select {
	case p.urgent <- struct{}{}:
	default:
	}
}

// copyTo brings a job up to date, and reports whether that changed its progress.
func (p *progress) copyTo(j *ledger.Job) (changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.object != nil {
		j.SetObject(*p.object)
	}
	if j.Phase != p.latest.Phase {
		j.Note(string(p.latest.Phase))
	}
	changed = !reflect.DeepEqual(j.Progress, p.latest)
	j.Progress = p.latest
	return changed
}

// watch saves progress while the attempt runs, and interrupts it when an
// operator or another owner says so.
func (a *attempt) watch(ctx context.Context, interrupt context.CancelCauseFunc) {
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for {
		gate := a.controls.gate(a.pipeline.Name)
		// An export that stopped could only start again from nothing, so it finishes.
		if gate.paused && !a.exportUnderWay() {
			interrupt(errPaused)
		}
		select {
		case <-ctx.Done():
			return
		case <-gate.spell.Done():
			continue
		case <-ticker.C:
		case <-a.progress.urgent:
		}
		job, err := a.ledger.Update(ctx, a.job.ID, func(j *ledger.Job) error {
			if j.Owner != a.owner || !a.progress.copyTo(j) {
				return ledger.ErrUnchanged
			}
			return nil
		})
		switch {
		case errors.Is(err, ledger.ErrNoJob), err == nil && job.Owner != a.owner:
			interrupt(errSlotLost)
		case err == nil && job.CancelRequested:
			interrupt(errCancelled)
		}
	}
}

func (a *attempt) exportUnderWay() bool {
	step := a.progress.runningStep()
	return step != nil && step.Name == engine.StepExport
}
