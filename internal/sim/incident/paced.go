package incident

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/worker"
)

// paced is Jaguchi: the production worker, as it comes.
type paced struct {
	*rig
	done atomic.Int64
}

func (p *paced) serve(ctx context.Context, clients *cloud.Clients) error {
	w, err := worker.New(worker.Options{Config: p.config, Clients: clients, ScratchDir: p.scratch, OnFinal: func(job *ledger.Job) {
		if job.State == ledger.Done {
			p.done.Add(1)
		}
	}})
	if err != nil {
		return err
	}
	return w.Run(ctx)
}

func (p *paced) loaded() int { return int(p.done.Load()) }

// history shows all of a job's attempts as one run, since each goes on from the last.
func (p *paced) history(ctx context.Context) (runs []Run, failures int, err error) {
	for job, err := range p.operator.Ledger.All(ctx, ledger.Filter{}) {
		if err != nil {
			return nil, 0, err
		}
		if job.StartedAt.IsZero() {
			continue
		}
		run := Run{
			Upload: p.bucket.index(job.Ref()),
			Start:  job.StartedAt.Sub(p.table.Start),
			End:    cmp.Or(job.FinishedAt, job.UpdatedAt).Sub(p.table.Start),
			Ending: Stopped,
		}
		// The ledger forgives an attempt that overload ended; the comparison must not.
		failures += job.Attempts + job.Overloads
		switch job.State {
		case ledger.Done:
			run.Ending = Loaded
			failures--
		case ledger.Failed:
			run.Ending = Failed
		}
		runs = append(runs, run)
	}
	return runs, failures, nil
}
