package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

const (
	// MaxCount is where counting stops, so that status reads no more as history grows.
	MaxCount = 1000
	// maxRunning bounds the running jobs that a Status lists.
	maxRunning = 100
	// clockSlack is how far a worker's clock may be behind before it is shown as gone.
	clockSlack = 30 * time.Second
)

// Status is the whole deployment at a glance.
type Status struct {
	// Workers counts the live replicas.
	Workers   int              `json:"workers"`
	Pools     []PoolStatus     `json:"pools"`
	Pipelines []PipelineStatus `json:"pipelines"`
	Running   []*ledger.Job    `json:"running"`
	// Unmatched uploads and Unreadable messages reached no pipeline.
	Unmatched  Count `json:"unmatched"`
	Unreadable Count `json:"unreadable"`
}

// Count is a number of jobs. MaxCount means that many or more.
type Count int

func (c Count) String() string {
	if c >= MaxCount {
		return fmt.Sprintf("%d+", MaxCount)
	}
	return fmt.Sprint(int(c))
}

// PoolStatus is a pool's slots and rate, summed over the fleet.
type PoolStatus struct {
	Name   string `json:"name"`
	Paused bool   `json:"paused"`
	// Slots is the limit in force, which pressure or another worker's config may put below MaxJobs.
	Slots     int `json:"slots"`
	SlotsUsed int `json:"slots_used"`
	// Orphans are used slots whose BigQuery job has outlived its worker.
	Orphans int `json:"orphans"`
	// Limit is the config's, with Override applied.
	ledger.Limit
	Override ledger.Limit `json:"override,omitzero"`

	RowsPerSecond        float64 `json:"rows_per_second"`
	AllowedRowsPerSecond float64 `json:"allowed_rows_per_second"`
	LatencyMillis        float64 `json:"latency_ms"`
	// LimitedBy says in a few words what holds the pool back.
	LimitedBy string `json:"limited_by"`

	workers int
}

// PipelineStatus is a pipeline's backlog, failures and freshness.
type PipelineStatus struct {
	Name    string        `json:"name"`
	Pool    string        `json:"pool"`
	Engine  config.Engine `json:"engine"`
	Paused  bool          `json:"paused"`
	Queued  Count         `json:"queued"`
	Running Count         `json:"running"`
	Failed  Count         `json:"failed"`
	// NewestLoaded is when the newest upload that is live was made.
	NewestLoaded time.Time `json:"newest_loaded,omitzero"`
}

// Status reads the state of every pool and pipeline.
func (o *Operator) Status(ctx context.Context) (*Status, error) {
	controls, err := o.Ledger.Controls(ctx)
	if err != nil {
		return nil, err
	}
	s := &Status{Pipelines: make([]PipelineStatus, len(o.Config.Pipelines))}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
	count := func(into *Count, pipeline string, state ledger.State) {
		group.Go(func() error {
			n, err := o.Ledger.Count(ctx, pipeline, state, MaxCount)
			*into = Count(n)
			return err
		})
	}
	var known []ledger.Pipeline
	group.Go(func() (err error) {
		known, err = o.Ledger.Pipelines(ctx)
		return err
	})
	group.Go(func() error {
		page, err := o.Ledger.List(ctx, ledger.Filter{States: []ledger.State{ledger.Running}}, "", maxRunning)
		s.Running = page.Jobs
		return err
	})
	group.Go(func() (err error) {
		s.Pools, err = o.pools(ctx, controls)
		return err
	})
	for i, name := range names(o.Config.Pipelines) {
		pipeline := o.Config.Pipelines[name]
		_, paused := controls.PausedBy(pipeline)
		s.Pipelines[i] = PipelineStatus{Name: name, Pool: pipeline.Pool, Engine: pipeline.Engine, Paused: paused}
		count(&s.Pipelines[i].Queued, name, ledger.Queued)
		count(&s.Pipelines[i].Failed, name, ledger.Failed)
	}
	count(&s.Unmatched, "", ledger.Unmatched)
	count(&s.Unreadable, "", ledger.Failed)
	if err := group.Wait(); err != nil {
		return nil, err
	}

	for i := range s.Pipelines {
		p := &s.Pipelines[i]
		if at := slices.IndexFunc(known, func(k ledger.Pipeline) bool { return k.Name == p.Name }); at >= 0 {
			p.NewestLoaded = known[at].NewestLoaded
		}
		for _, job := range s.Running {
			if job.Pipeline == p.Name {
				p.Running++
			}
		}
	}
	for _, pool := range s.Pools {
		s.Workers = max(s.Workers, pool.workers)
	}
	return s, nil
}

// Pools is the part of Status that reads no job.
func (o *Operator) Pools(ctx context.Context) ([]PoolStatus, error) {
	controls, err := o.Ledger.Controls(ctx)
	if err != nil {
		return nil, err
	}
	return o.pools(ctx, controls)
}

func (o *Operator) pools(ctx context.Context, controls *ledger.Controls) ([]PoolStatus, error) {
	pools := make([]PoolStatus, len(o.Config.Pools))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
	for i, name := range names(o.Config.Pools) {
		group.Go(func() (err error) {
			pools[i], err = o.poolStatus(ctx, o.Config.Pools[name], controls)
			return err
		})
	}
	return pools, group.Wait()
}

func (o *Operator) poolStatus(ctx context.Context, pool *config.Pool, controls *ledger.Controls) (PoolStatus, error) {
	view, err := o.Ledger.Pool(ctx, pool.Name)
	if err != nil {
		return PoolStatus{}, err
	}
	s := PoolStatus{Name: pool.Name, Limit: controls.LimitOf(pool), Override: controls.Limits[pool.Name], SlotsUsed: len(view.Slots)}
	_, s.Paused = controls.Paused[pool.Name]
	for _, slot := range view.Slots {
		if slot.Orphaned {
			s.Orphans++
		}
	}
	var fastest ledger.Report
	var pressure string
	for _, member := range view.Members {
		if time.Since(member.Seen) > member.Lease+clockSlack {
			continue // no live worker was left to remove it
		}
		report := ledger.ParseReport(member.Info)
		s.workers++
		s.RowsPerSecond += report.Rate
		s.AllowedRowsPerSecond += report.Allowed
		s.LatencyMillis = max(s.LatencyMillis, report.LatencyMillis)
		pressure = cmp.Or(pressure, report.Pressure)
		if report.LimitedBy != "" && report.Rate >= fastest.Rate {
			fastest = report
		}
	}
	if s.Slots = s.MaxJobs; s.workers > 0 {
		s.Slots = min(view.Limit, cmp.Or(s.Override.MaxJobs, view.Limit)) // workers take a moment to hear of an override
	}
	switch {
	case s.Paused:
		s.LimitedBy = "paused"
	case s.workers == 0:
		s.LimitedBy = "no workers"
	case pressure != "":
		s.LimitedBy = pressure
	case fastest.LimitedBy != "":
		s.LimitedBy = fastest.LimitedBy
	case s.SlotsUsed >= s.Slots:
		s.LimitedBy = "max_jobs"
	case s.SlotsUsed > 0:
		s.LimitedBy = "nothing"
	default:
		s.LimitedBy = "idle"
	}
	return s, nil
}
