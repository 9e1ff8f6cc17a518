package worker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/pace"
	"github.com/jaguchi/jaguchi/internal/writer"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

const (
	// tendInterval is how often limits and demand are passed to the fleet,
	// which decides for itself when that is worth a write.
	tendInterval = 50 * time.Millisecond
	// boundless stands for any rate at all, in a form that JSON can hold.
	boundless = 1e9
)

type pools struct {
	mu     sync.Mutex
	byName map[string]*pool
}

func (p *pools) all() []*pool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.byName))
}

// find returns nil for a pool that has not been joined.
func (p *pools) find(name string) *pool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byName[name]
}

// pool is this worker's part in one pool: its slots, and the tap that its jobs share.
type pool struct {
	*fleet.Pool
	settings *config.Pool
	tap      *writer.Tap
	routes   string

	mu           sync.Mutex
	jobLimit     *pace.JobLimit
	lastPressure string
}

// routesOf identifies which uploads a config sends to which pipelines.
func routesOf(cfg *config.Config) string {
	var sum uint64
	for name, pipeline := range cfg.Pipelines {
		sum += xxh3.HashString(name + " " + pipeline.Match.String())
	}
	return strconv.FormatUint(sum, 36)
}

func (w *Worker) joinPools(ctx context.Context) error {
	for name := range w.Config.Pools {
		if _, err := w.pool(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// pool joins a pool on first use. In one that the config lacks, the worker has no say in the limits.
func (w *Worker) pool(ctx context.Context, name string) (*pool, error) {
	w.pools.mu.Lock()
	defer w.pools.mu.Unlock()
	if p, ok := w.pools.byName[name]; ok {
		return p, nil
	}
	p := &pool{settings: cmp.Or(w.Config.Pools[name], &config.Pool{Name: name}), routes: routesOf(w.Config), jobLimit: pace.NewJobLimit()}
	limit := w.controls.limit(p.settings)
	options := fleet.Options{
		Pool: name, Member: w.name, Limit: limit.MaxJobs, Lease: w.Config.Lease,
		Info: ledger.Report{Routes: p.routes}.String(), Reap: w.reap, Logger: w.Logger,
	}
	var err error
	if p.Pool, err = fleet.Join(ctx, w.ledger.Table(), options); err != nil {
		return nil, fmt.Errorf("join pool %s: %w", name, err)
	}
	p.tap = writer.NewTap(writer.TapOptions{Ceiling: p.Share, MaxReadLatency: p.settings.MaxReadLatency, Observe: w.metrics.writeObserver(name)})
	p.tend(limit)
	w.pools.byName[name] = p
	return p, nil
}

func (w *Worker) leavePools(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	var leaving sync.WaitGroup
	for _, p := range w.pools.all() {
		leaving.Go(func() {
			if err := p.Leave(ctx); err != nil {
				w.Logger.Warn("slots are left to expire", "pool", p.settings.Name, "error", err)
			}
		})
	}
	leaving.Wait()
}

func (w *Worker) tendPools() {
	for _, p := range w.pools.all() {
		p.tend(w.controls.limit(p.settings))
	}
}

// tend tells the fleet this worker's limits, its demand for rows, and how it is doing.
func (p *pool) tend(limit ledger.Limit) {
	report := ledger.Report{Routes: p.routes}
	jobs := limit.MaxJobs
	if jobs > 0 {
		p.mu.Lock()
		if jobs = p.jobLimit.Limit(time.Now(), jobs); jobs < limit.MaxJobs {
			report.Pressure = p.lastPressure
		}
		p.mu.Unlock()
	}
	p.SetLimit(jobs)

	demand := min(p.tap.Demand(), boundless)
	if _, limited := p.Share(); !limited && limit.MaxRowsPerSecond == 0 {
		demand = 0
	}
	p.Want(demand, float64(limit.MaxRowsPerSecond))

	if status := p.tap.Status(); status.Limit != pace.LimitIdle {
		report.Rate, report.Allowed = math.Round(status.Rate), math.Round(min(status.Allowed, boundless))
		report.LatencyMillis, report.LimitedBy = float64(status.Latency.Microseconds())/1000, string(status.Limit)
	}
	p.SetInfo(report.String())
}

// pressure lowers the pool's job count for a while. The lowest among workers applies to all.
func (p *pool) pressure(reason string) {
	running := len(p.View().Slots)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.jobLimit.Pressure(time.Now(), running)
	p.lastPressure = reason
}
