package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/bigtable"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/clock"
)

const (
	probeInterval = 100 * time.Millisecond
	probeTimeout  = time.Second
)

// probeReads times reads of the table as serving would make them, until stopped.
// They follow key, where the writes are, or land anywhere while it is nil.
func (a *attempt) probeReads(ctx context.Context, key *atomic.Pointer[[]byte], observe func(time.Duration)) (stop func()) {
	to := a.pipeline.To
	if a.pool.settings.MaxReadLatency == 0 || to.Table == "" {
		return func() {}
	}
	// The instance's default profile, since the job's own has low priority.
	client, err := a.Clients.Bigtable(to.Instance, "")
	if err != nil {
		a.Logger.Warn("max_read_latency cannot be probed", "job", a.job.ID, "error", err)
		return func() {}
	}
	table := client.Open(to.Table)
	oneCell := bigtable.RowFilter(bigtable.ChainFilters(bigtable.CellsPerRowLimitFilter(1), bigtable.StripValueFilter()))
	ctx, cancel := context.WithCancel(ctx)
	var prober sync.WaitGroup
	var warn sync.Once
	prober.Go(func() {
		clock.Every(ctx, probeInterval, func() {
			row := newToken()
			if latest := key.Load(); latest != nil {
				row = string(*latest)
			}
			read, done := context.WithTimeout(ctx, probeTimeout)
			defer done()
			start := time.Now()
			_, err := table.ReadRow(read, row, oneCell)
			latency := time.Since(start)
			switch {
			case ctx.Err() != nil:
				return
			case status.Code(err) == codes.ResourceExhausted:
				latency = probeTimeout // a refused read is as bad as one that never ends
			case err != nil && read.Err() == nil:
				warn.Do(func() { a.Logger.Warn("max_read_latency cannot be probed", "job", a.job.ID, "error", err) })
				return
			}
			a.metrics.probeReads.WithLabelValues(a.pool.settings.Name).Observe(latency.Seconds())
			observe(latency)
		})
	})
	return func() {
		cancel()
		prober.Wait()
	}
}
