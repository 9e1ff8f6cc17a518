package operate

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/ledger"
)

// live gives the deployment what is on screen: a few jobs of each kind.
func (w *world) live() (waiting *ledger.Job) {
	for i := range 3 {
		w.job(fmt.Sprintf("profiles/running-%d.csv", i), starts)
		w.job(fmt.Sprintf("profiles/failed-%d.csv", i), starts, fails)
		w.job(fmt.Sprintf("export/rare-%d.csv", i), starts, succeeds)
		waiting = w.job(fmt.Sprintf("changes/waiting-%d.csv", i))
	}
	w.join(ledger.Report{})
	return waiting
}

// addHistory adds finished jobs. Each goes through its states as under a
// worker, since the emulator keeps the index rows that those leave empty.
func (w *world) addHistory(jobs int) {
	var group sync.WaitGroup
	for first := range callsAtOnce {
		group.Go(func() {
			for i := first; i < jobs; i += callsAtOnce {
				steps := []step{starts, succeeds}
				if i%20 == 0 {
					steps = []step{starts, backsOff, starts, succeeds}
				}
				w.job(fmt.Sprintf("%s/%06d.csv", []string{"profiles", "changes", "lists"}[i%3], i), steps...)
			}
		})
	}
	group.Wait()
}

type query struct {
	name string
	ask  func(context.Context) error
}

// queries are what status, jobs and job ask, with pages of that size.
func (w *world) queries(waiting *ledger.Job, page int) []query {
	jobs := func(filter ledger.Filter) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := w.Ledger.List(ctx, filter, "", page)
			return err
		}
	}
	in := func(states ...ledger.State) []ledger.State { return states }
	return []query{
		{"status", func(ctx context.Context) error { _, err := w.Status(ctx); return err }},
		{"job", func(ctx context.Context) error { _, err := w.Job(ctx, waiting.ID[:10]); return err }},
		{"jobs", jobs(ledger.Filter{})},
		{"jobs/done", jobs(ledger.Filter{States: in(ledger.Done)})},
		{"jobs/failed", jobs(ledger.Filter{States: in(ledger.Failed)})},
		{"jobs/unfinished", jobs(ledger.Filter{States: in(ledger.Queued, ledger.Running)})},
		{"jobs/pipeline", jobs(ledger.Filter{Pipeline: "profiles"})},
		{"jobs/object", jobs(ledger.Filter{Object: waiting.Object})},
		{"jobs/bucket", jobs(ledger.Filter{Object: "gs://uploads/"})},
		{"jobs/bucket+failed", jobs(ledger.Filter{Object: "gs://uploads/", States: in(ledger.Failed)})},
		{"jobs/bucket+pipeline", jobs(ledger.Filter{Object: "gs://uploads/", Pipeline: "export"})},
	}
}

func TestReadsDoNotGrowWithHistory(t *testing.T) {
	w := newWorld(t)
	queries := w.queries(w.live(), 5)
	measure := func() map[string]int64 {
		w.addHistory(150)
		rows := map[string]int64{}
		for _, q := range queries {
			before := w.rowsRead.Load()
			must(t, q.ask(t.Context()))
			rows[q.name] = w.rowsRead.Load() - before
		}
		return rows
	}
	first := measure()
	equal(t, measure(), first)
}

// BenchmarkHistory asks with 100,000 jobs in the ledger. The emulator sorts a
// whole range before it applies a limit, so its times grow where rows/op do not.
func BenchmarkHistory(b *testing.B) {
	w := newWorld(b)
	w.addHistory(100_000)
	queries := w.queries(w.live(), 100)
	for _, q := range queries {
		b.Run(q.name, func(b *testing.B) {
			runtime.GC() // or the emulator's heap is collected on the clock
			rows, cpu := w.rowsRead.Load(), cpuTime(b)
			for b.Loop() {
				must(b, q.ask(b.Context()))
			}
			b.ReportMetric(float64(w.rowsRead.Load()-rows)/float64(b.N), "rows/op")
			b.ReportMetric((cpuTime(b)-cpu).Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}

// cpuTime is the process's, so it includes the emulator's.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
