package operate

import (
	"io"
	"strings"
	"testing"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/upload"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

func TestWhatAJobIsWaitingFor(t *testing.T) {
	w := newWorld(t)
	waits := func(job *ledger.Job, want string) {
		t.Helper()
		detail, err := w.Job(t.Context(), job.ID)
		must(t, err)
		if !strings.HasPrefix(detail.WaitingFor, want) || want == "" && detail.WaitingFor != "" {
			t.Errorf("%s waits for %q, want %q", job.Object, detail.WaitingFor, want)
		}
	}
	job := w.job("profiles/a.csv")
	waits(job, "a worker: none is running")
	waits(w.record(ledger.NewJob("gone", w.newObject("x"))), "a worker whose config has pipeline gone")

	worker := w.join(ledger.Report{})
	waits(job, "its message to reach a worker")
	_, err := worker.Acquire(t.Context(), fleet.Claim{Key: "other"})
	must(t, err)
	waits(job, "a slot in pool default (1 of 1 in use)")
	waits(w.job("profiles/b.csv", starts, backsOff), "its next attempt, in ")
	waits(w.job("profiles/c.csv", starts, exports), "BigQuery job bq1")
	waits(w.job("profiles/d.csv", starts, func(j *ledger.Job) { j.CancelRequested = true }), "its worker to cancel it")
	waits(w.job("profiles/e.csv", starts), "")
	waits(w.job("profiles/f.csv", starts, fails), "")

	older, newer := w.job("changes/1.csv"), w.job("changes/2.csv")
	waits(newer, "job "+older.ID)
	waits(older, "a slot")
	older, newer = w.job("lists/1.csv"), w.job("lists/2.csv")
	waits(older, "job "+newer.ID)

	_, err = w.Pause(t.Context(), "default")
	must(t, err)
	waits(job, "`jaguchi resume default`")
}

func TestETA(t *testing.T) {
	w := newWorld(t)
	job := w.job("profiles/a.csv", starts, func(j *ledger.Job) { j.ToWrite, j.Written, j.RowsPerSecond = 1000, 400, 200 })
	detail, err := w.Job(t.Context(), job.ID)
	must(t, err)
	equal(t, detail.ETASeconds, 3)
}

func TestStatusSumsTheFleet(t *testing.T) {
	w := newWorld(t)
	done := w.job("profiles/a.csv", starts, succeeds)
	running := w.job("profiles/b.csv", starts)
	w.job("profiles/c.csv", starts, fails)
	w.job("profiles/d.csv")
	w.job("profiles/e.csv", starts, backsOff)
	w.record(upload.Unmatched(w.newObject("x")))
	w.record(ledger.NewUnreadable([]byte("?"), nil, io.EOF))
	w.join(ledger.Report{Rate: 100, Allowed: 150, LatencyMillis: 9, LimitedBy: "input"})
	_, err := w.join(ledger.Report{Rate: 200, Allowed: 200, LatencyMillis: 4, LimitedBy: "latency"}).Acquire(t.Context(), fleet.Claim{Key: running.ID})
	must(t, err)

	s, err := w.Status(t.Context())
	must(t, err)
	equal(t, s.Pools, []PoolStatus{
		{
			Name: "default", Slots: 1, SlotsUsed: 1, Limit: ledger.Limit{MaxJobs: 1}, workers: 2,
			RowsPerSecond: 300, AllowedRowsPerSecond: 350, LatencyMillis: 9, LimitedBy: "latency",
		},
		{Name: "exports", Slots: 2, Limit: ledger.Limit{MaxJobs: 2}, LimitedBy: "no workers"},
	})
	equal(t, s.Pipelines[3], PipelineStatus{Name: "profiles", Pool: "default", Engine: "duckdb", Queued: 2, Running: 1, Failed: 1, NewestLoaded: done.UploadedAt})
	equal(t, idsOf(s.Running...), idsOf(running))
	equal(t, []Count{Count(s.Workers), s.Unmatched, s.Unreadable}, []Count{2, 1, 1})
}
