package worker_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

// spell is a time during which the services saw a job at work.
type spell struct {
	from, to time.Time
	what     string
}

// spells returns each attempt's writes, first to last, and each BigQuery job.
func (w *world) spells() (spells []spell) {
	exported := map[int64]bool{}
	for _, job := range w.bigtable.jobsIn(ledger.States()...) {
		if strings.HasPrefix(job.Pipeline, "export") {
			exported[job.UploadedAt.UnixMilli()*1000] = true
		}
	}
	place := map[writer]int{}
	for _, batch := range w.bigtable.log() {
		if i, ok := place[batch.writer]; ok {
			spells[i].to = batch.at
		} else if !exported[batch.micros] { // the model's own writes are within its job
			place[batch.writer] = len(spells)
			spells = append(spells, spell{batch.at, batch.at, fmt.Sprintf("writes %+v", batch.writer)})
		}
	}
	for _, job := range w.bigquery.Jobs() {
		if job.Labels["jaguchi-step"] != "void" { // that only uses up an ID
			spells = append(spells, spell{job.Created, job.Ended, job.ID})
		}
	}
	return spells
}

// expectAtMost checks how many jobs the services ever saw at once, and returns that.
func (w *world) expectAtMost(maxJobs int) (peak int) {
	w.t.Helper()
	spells := w.spells()
	slices.SortFunc(spells, func(a, b spell) int { return a.from.Compare(b.from) })
	var open []spell
	for _, next := range spells {
		open = append(slices.DeleteFunc(open, func(s spell) bool { return s.to.Before(next.from) }), next)
		if peak = max(peak, len(open)); len(open) > maxJobs {
			w.t.Errorf("%d jobs at once, with max_jobs %d:", len(open), maxJobs)
			for _, s := range open {
				w.t.Logf("  %s to %s: %s", s.from.Format("15:04:05.000"), s.to.Format("15:04:05.000"), s.what)
			}
		}
	}
	return peak
}

// slowly gives the live table a latency, so that jobs last long enough to meet.
func slowly(ctx context.Context, _ write) error {
	select {
	case <-time.After(20 * time.Millisecond):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestLimitHoldsAcrossReplicas(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("a"), pipeline("b"))
	var uploads []blob.Object
	for i := range 12 {
		uploads = append(uploads, w.put(fmt.Sprintf("%c/%d.csv", 'a'+i%2, i), csvOf("k", 1500, "x")))
	}
	_, release := w.bigtable.stallAfter(0)
	for range 4 {
		w.startWorker()
	}
	for _, object := range uploads {
		w.notify(object)
	}
	w.until("all are recorded and three are writing", func() bool { return len(w.bigtable.unfinished()) == 12 && len(w.spells()) >= 3 })
	w.bigtable.beforeWrites(slowly)
	release()
	for _, object := range uploads {
		w.expect(object, ledger.Done)
	}
	if peak := w.expectAtMost(3); peak < 3 {
		t.Errorf("at most %d jobs ran at once; the slots were wasted", peak)
	}
}

func TestOperatorsLimitOverridesTheConfig(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("a"))
	_, err := w.Limit(t.Context(), "default", ledger.Limit{MaxJobs: 1}, false)
	must(t, err)
	w.bigtable.beforeWrites(slowly)
	w.startWorker()
	w.startWorker()
	var uploads []blob.Object
	for i := range 5 {
		uploads = append(uploads, w.upload(fmt.Sprintf("a/%d.csv", i), csvOf("k", 1000, "x")))
	}
	for _, object := range uploads {
		w.expect(object, ledger.Done)
	}
	w.expectAtMost(1)

	_, err = w.Limit(t.Context(), "default", ledger.Limit{}, true)
	must(t, err)
	w.bigtable.stallAfter(0)
	for i := range 3 {
		w.upload(fmt.Sprintf("a/more-%d.csv", i), csvOf("k", 10, "x"))
	}
	w.until("three run again", func() bool { return len(w.bigtable.jobsIn(ledger.Running)) == 3 })
}

func TestSmallUploadOvertakesAnotherPipelinesBurst(t *testing.T) {
	t.Parallel()
	const slots = 2
	w := newWorld(t, slots, pipeline("burst"), pipeline("small"), pipeline("urgent", "priority: 1"))
	_, releaseFirst := w.bigtable.stallAfter(0)
	for range 3 {
		w.startWorker()
	}
	for i := range 20 {
		w.upload(fmt.Sprintf("burst/%d.csv", i), csvOf("k", 1, "x"))
	}
	w.until("the burst fills the slots", func() bool { return len(w.spells()) == slots })
	small, urgent := w.upload("small/one.csv", csvOf("k", 1, "x")), w.upload("urgent/one.csv", csvOf("k", 1, "x"))
	w.awaitRecorded(small)
	w.awaitRecorded(urgent)
	w.awaitRenewals(2) // by then each worker has told the others what it is waiting for

	w.bigtable.stallAfter(0)
	releaseFirst()
	w.until("the slots have turned over", func() bool { return len(w.spells()) == 2*slots })
	if w.bigtable.rowsOf(small) == 0 || w.bigtable.rowsOf(urgent) == 0 {
		t.Errorf("the burst kept a slot:\n%s", w.bigtable.describeUnfinished())
	}
}

func TestPoolsDoNotShareSlots(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, pipeline("a"), pipeline("b", "pool: other"))
	w.bigtable.stallAfter(0)
	w.startWorker()
	w.upload("a/1.csv", csvOf("k", 1, "x"))
	w.upload("b/1.csv", csvOf("k", 1, "x"))
	w.until("both write", func() bool { return len(w.spells()) == 2 })
}
