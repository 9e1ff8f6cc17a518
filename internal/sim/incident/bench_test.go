package incident

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/sim/simtable"
	"github.com/jaguchi/jaguchi/internal/testenv"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

// These benchmarks run real workers in real time, once each. Their results are
// the metrics, all seen from the modelled table's side; they need a quiet machine.

func startPaced(b *testing.B, model simtable.Config, files *bucket) *paced {
	model.Noise, model.Seed = noise, 1
	r, err := newRig(b.Context(), model, files)
	testenv.Must(b, err)
	b.Cleanup(func() { testenv.Must(b, r.close()) })
	b.ReportMetric(0, "ns/op")
	return &paced{rig: r}
}

// runFor keeps the workers busy for a time, and reports the jobs that failed.
func runFor(b *testing.B, p *paced, replicas int, span time.Duration) simtable.Report {
	report, err := p.run(b.Context(), replicas, p.serve, func(ctx context.Context) error { return clock.Sleep(ctx, span-p.elapsed()) })
	testenv.Must(b, err)
	if p.loaded() == len(p.bucket.uploads) {
		b.Fatal("the uploads ran out")
	}
	_, failures, err := p.history(b.Context())
	testenv.Must(b, err)
	b.ReportMetric(float64(failures), "failed-jobs")
	if testing.Verbose() {
		b.Log("rows in each second:", perSecond(report))
	}
	return report
}

func perSecond(report simtable.Report) (rows []int64) {
	for points := range slices.Chunk(report.Timeline, int(time.Second/simtable.Tick)) {
		rows = append(rows, accepted(points))
	}
	return rows
}

func accepted(points []simtable.Point) (rows int64) {
	for _, point := range points {
		rows += point.Accepted
	}
	return rows
}

// BenchmarkCapacity is a minute in which capacity drops by 60%, rises tenfold and drops again.
// The targets: 90% used, under 0.5% refused, no failed job, reads under 100 ms.
func BenchmarkCapacity(b *testing.B) {
	const step, ms = 15 * time.Second, time.Millisecond
	usual := simtable.Config{Base: baseLatency, QueueTime: queueTime}
	for _, c := range []struct {
		name                 string
		model                simtable.Config
		replicas, valueBytes int
	}{
		{"usual", usual, 1, valueBytes},
		{"usual", usual, 2, valueBytes},
		{"usual", usual, 4, valueBytes},
		{"2ms-never-refuses", simtable.Config{Base: 2 * ms}, 2, valueBytes},
		{"50ms", simtable.Config{Base: 50 * ms, QueueTime: queueTime}, 2, valueBytes},
		{"short-queue", simtable.Config{Base: baseLatency, QueueRows: 1000}, 2, valueBytes},
		{"10kB-rows", usual, 2, 10_000},
	} {
		b.Run(fmt.Sprintf("%s/replicas=%d", c.name, c.replicas), func(b *testing.B) {
			c.model.Capacity, c.model.Step = []float64{35_000, 14_000, 140_000, 56_000}, step
			// An upload is some seconds of the table's work, so slots change hands often.
			files := newBucket(30, 200_000/max(1, c.valueBytes/1000), c.valueBytes)
			report := runFor(b, startPaced(b, c.model, files), c.replicas, 4*step)
			b.ReportMetric(100*report.Used, "%used")
			b.ReportMetric(100*report.RefusedShare(), "%refused")
			b.ReportMetric(report.ReadP99.Seconds()*1000, "read-p99-ms")
		})
	}
}

// BenchmarkCeiling sets max_rows_per_second on a table with no limit of its own.
// The targets: no 5 s window over 105% of it, and a mean of at least 95%.
func BenchmarkCeiling(b *testing.B) {
	const ceiling, span, window = 20_000, 20 * time.Second, int(5 * time.Second / simtable.Tick)
	for _, c := range []struct {
		name                    string
		replicas, uploads, rows int
	}{
		{"one-job", 4, 1, 500_000},
		{"many-jobs", 1, 20, 40_000},
		{"many-jobs", 2, 20, 40_000},
		{"many-jobs", 4, 20, 40_000},
	} {
		b.Run(fmt.Sprintf("%s/replicas=%d", c.name, c.replicas), func(b *testing.B) {
			p := startPaced(b, simtable.Config{Base: baseLatency}, newBucket(c.uploads, c.rows, valueBytes))
			p.config.Pools[config.DefaultPool].MaxRowsPerSecond = ceiling
			ticks := runFor(b, p, c.replicas, span).Timeline[:span/simtable.Tick]
			share := func(points []simtable.Point) float64 {
				return 100 * float64(accepted(points)) / (ceiling * float64(len(points)) * simtable.Tick.Seconds())
			}
			var highest float64
			for i := window; i <= len(ticks); i++ {
				highest = max(highest, share(ticks[i-window:i]))
			}
			// The mean starts with the first write: until then the first file is being read.
			first := slices.IndexFunc(ticks, func(p simtable.Point) bool { return p.Accepted > 0 })
			if first < 0 {
				b.Fatal("nothing was written")
			}
			b.ReportMetric(highest, "%highest-5s")
			b.ReportMetric(share(ticks[first:]), "%mean")
		})
	}
}

// BenchmarkPause reports the slowest of several pauses. The target is 3 s.
func BenchmarkPause(b *testing.B) {
	const pauses = 4
	for _, replicas := range []int{2, 4} {
		b.Run(fmt.Sprintf("replicas=%d", replicas), func(b *testing.B) {
			model := simtable.Config{Capacity: []float64{40_000}, QueueTime: queueTime, Base: baseLatency}
			p := startPaced(b, model, newBucket(12, 300_000, valueBytes))
			var lastWrite, slotsFree time.Duration
			_, err := p.run(b.Context(), replicas, p.serve, func(ctx context.Context) error {
				for range pauses {
					wrote, freed, err := timePause(ctx, p.rig)
					if err != nil {
						return err
					}
					lastWrite, slotsFree = max(lastWrite, wrote), max(slotsFree, freed)
				}
				return nil
			})
			testenv.Must(b, err)
			_, failures, err := p.history(b.Context())
			testenv.Must(b, err)
			b.ReportMetric(lastWrite.Seconds(), "last-write-s")
			b.ReportMetric(slotsFree.Seconds(), "slots-free-s")
			b.ReportMetric(float64(failures), "failed-jobs")
		})
	}
}

// timePause pauses a fleet that is writing with every slot taken, and then resumes it.
func timePause(ctx context.Context, r *rig) (lastWrite, slotsFree time.Duration, err error) {
	const poll, silence, patience = 10 * time.Millisecond, 3 * time.Second, time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var slots int
	offered := r.table.Report().Counts
	look := func() (wrote bool, err error) {
		if err := clock.Sleep(ctx, poll); err != nil {
			return false, err
		}
		view, err := fleet.Inspect(ctx, r.operator.Ledger.Table(), config.DefaultPool)
		before := offered
		slots, offered = len(view.Slots), r.table.Report().Counts
		return offered.Accepted+offered.Refused > before.Accepted+before.Refused, err
	}

	for wrote := false; !wrote || slots < r.config.Pools[config.DefaultPool].MaxJobs; {
		if wrote, err = look(); err != nil {
			return 0, 0, fmt.Errorf("wait for writes: %w", err)
		}
	}
	// Workers poll for a pause, so each should come at another point of their cycle.
	if err := clock.Sleep(ctx, time.Second+rand.N(time.Second)); err != nil {
		return 0, 0, err
	}
	asked := time.Now()
	if _, err := r.operator.Pause(ctx, pipelineName); err != nil {
		return 0, 0, err
	}
	for slots > 0 || time.Since(asked) < lastWrite+silence {
		held := slots > 0
		wrote, err := look()
		if err != nil {
			return 0, 0, fmt.Errorf("wait for the pause: %w", err)
		}
		if wrote {
			lastWrite = time.Since(asked)
		}
		if held {
			slotsFree = time.Since(asked)
		}
	}
	_, err = r.operator.Resume(ctx, pipelineName)
	return lastWrite, slotsFree, err
}
