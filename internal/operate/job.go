package operate

import (
	"context"
	"fmt"
	"time"

	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

// Detail is a job, and what stands between it and the table.
type Detail struct {
	*ledger.Job
	// WaitingFor is empty for a job that has ended or is under way.
	WaitingFor string `json:"waiting_for,omitempty"`
	// ETASeconds is how long the write has left at its mean rate, or 0 if that is unknown.
	ETASeconds float64 `json:"eta_seconds,omitempty"`
}

// Job describes the job whose ID starts with id.
func (o *Operator) Job(ctx context.Context, id string) (*Detail, error) {
	job, err := o.Ledger.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	detail := &Detail{Job: job}
	if job.State == ledger.Running && job.RowsPerSecond > 0 {
		detail.ETASeconds = float64(max(0, job.ToWrite-job.Written)) / job.RowsPerSecond
	}
	if !job.State.Final() {
		detail.WaitingFor, err = o.waitingFor(ctx, job)
	}
	return detail, err
}

func (o *Operator) waitingFor(ctx context.Context, job *ledger.Job) (string, error) {
	pipeline, ok := o.Config.Pipelines[job.Pipeline]
	if !ok {
		return fmt.Sprintf("a worker whose config has pipeline %s", job.Pipeline), nil
	}
	controls, err := o.Ledger.Controls(ctx)
	if err != nil {
		return "", err
	}
	pool, err := o.poolStatus(ctx, o.Config.Pools[pipeline.Pool], controls)
	if err != nil {
		return "", err
	}
	step, inBigQuery := job.RunningStep()
	pausedBy, paused := controls.PausedBy(pipeline)
	switch {
	case paused && job.State == ledger.Queued && !inBigQuery:
		return fmt.Sprintf("`jaguchi resume %s`", pausedBy), nil
	case pool.workers == 0:
		return "a worker: none is running", nil
	case job.CancelRequested:
		return "its worker to cancel it", nil
	case inBigQuery:
		return "BigQuery job " + step.ID, nil
	case job.State == ledger.Running:
		return "", nil
	case time.Now().Before(job.NotBefore):
		return fmt.Sprintf("its next attempt, in %s", time.Until(job.NotBefore).Round(time.Second)), nil
	}
	if job.Series != "" {
		first, err := o.Ledger.NextInSeries(ctx, job.Series, pipeline.Mode == config.ModeSnapshot)
		if err != nil {
			return "", err
		}
		if first != nil && first.ID != job.ID {
			return fmt.Sprintf("job %s, which goes first in series %s", first.ID, job.Series), nil
		}
	}
	if pool.SlotsUsed < pool.Slots && job.Holder == "" {
		return "its message to reach a worker", nil
	}
	return fmt.Sprintf("a slot in pool %s (%d of %d in use)", pool.Name, pool.SlotsUsed, pool.Slots), nil
}

// Wait returns the jobs once each is final, or is queued in a paused pipeline.
func (o *Operator) Wait(ctx context.Context, jobs []*ledger.Job) ([]*ledger.Job, error) {
	const firstPause, longestPause = 10 * time.Millisecond, 500 * time.Millisecond
	ended := make([]*ledger.Job, 0, len(jobs))
	for pause := firstPause; len(ended) < len(jobs); {
		job, err := o.Ledger.Job(ctx, jobs[len(ended)].ID)
		if err != nil {
			return ended, err
		}
		stopped := job.State.Final()
		if pipeline, ok := o.Config.Pipelines[job.Pipeline]; ok && job.State == ledger.Queued {
			controls, err := o.Ledger.Controls(ctx)
			if err != nil {
				return ended, err
			}
			_, stopped = controls.PausedBy(pipeline)
		}
		if stopped {
			ended, pause = append(ended, job), firstPause
			continue
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return ended, err
		}
		pause = min(pause*5/4, longestPause)
	}
	return ended, nil
}
