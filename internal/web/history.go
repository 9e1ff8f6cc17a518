package web

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/operate"
)

const (
	// historyLength matches the longest span of the charts.
	historyLength = 15 * time.Minute
	// minSampleGap keeps many open tabs from growing the history.
	minSampleGap = 500 * time.Millisecond
	// unwatchedInterval is how often the pools are read while no page asks for them.
	unwatchedInterval = 5 * time.Second
)

// sample is every pool's rates at a moment, which is in Unix milliseconds.
type sample struct {
	At    int64            `json:"at"`
	Pools map[string]rates `json:"pools"`
}

type rates struct {
	Written       float64 `json:"written"`
	Allowed       float64 `json:"allowed"`
	LatencyMillis float64 `json:"latency_ms"`
}

// history is the recent samples, oldest first. It is safe for concurrent use.
type history struct {
	mu      sync.Mutex
	samples []sample
}

func (h *history) add(pools []operate.PoolStatus) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if len(h.after(now.Add(-minSampleGap).UnixMilli())) > 0 {
		return
	}
	s := sample{now.UnixMilli(), map[string]rates{}}
	for _, pool := range pools {
		s.Pools[pool.Name] = rates{pool.RowsPerSecond, pool.AllowedRowsPerSecond, pool.LatencyMillis}
	}
	h.samples = append(h.after(now.Add(-historyLength).UnixMilli()), s)
}

// since returns a copy of the samples after a moment.
func (h *history) since(at int64) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]sample{}, h.after(at)...)
}

func (h *history) after(at int64) []sample {
	if i := slices.IndexFunc(h.samples, func(s sample) bool { return s.At > at }); i >= 0 {
		return h.samples[i:]
	}
	return nil
}

// sampleWhileUnwatched gives a page that opens later a past to show.
func (d *dashboard) sampleWhileUnwatched(ctx context.Context) {
	for clock.Sleep(ctx, unwatchedInterval) == nil {
		if len(d.history.since(time.Now().Add(-unwatchedInterval/2).UnixMilli())) == 0 {
			d.samplePools(ctx)
		}
	}
}

// samplePools reads no job. A failure shows as a gap in the charts.
func (d *dashboard) samplePools(ctx context.Context) {
	if pools, err := d.operator.Pools(ctx); err == nil {
		d.history.add(pools)
	}
}
