package operate

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/upload"
)

func TestRetry(t *testing.T) {
	w := newWorld(t)
	failed, done, waiting := w.job("profiles/a.csv", starts, fails), w.job("profiles/b.csv", starts, succeeds), w.job("profiles/c.csv", starts, backsOff)
	cancelling := w.job("export/a.csv", starts, exports, backsOff, func(j *ledger.Job) { j.CancelRequested = true })
	for why, job := range map[string]*ledger.Job{
		"add --force":         done,
		"is running":          w.job("profiles/d.csv", starts),
		"being cancelled":     cancelling,
		"never found":         w.job("profiles/e.csv", func(j *ledger.Job) { j.Generation = 0 }, fails),
		"no pipeline matched": w.record(upload.Unmatched(w.newObject("x"))),
		"could not be read":   w.record(ledger.NewUnreadable([]byte("?"), nil, io.EOF)),
	} {
		_, err := w.Retry(t.Context(), job.ID, false)
		refused(t, err, why)
	}
	equal(t, w.published(), nil)

	type round struct {
		State           ledger.State
		Round, Attempts int
		Force, Waits    bool
	}
	retry := func(id string, force bool) round {
		job, err := w.Retry(t.Context(), id, force)
		must(t, err)
		return round{job.State, job.Round, job.Attempts, job.Force, !job.NotBefore.IsZero()}
	}
	equal(t, retry(failed.ID[:8], false), round{State: ledger.Queued, Round: 1})
	equal(t, retry(done.ID, true), round{State: ledger.Queued, Round: 1, Force: true})
	equal(t, retry(waiting.ID, false), round{State: ledger.Queued, Attempts: 1})
	equal(t, w.published(), idsOf(failed, done, waiting))
	equal(t, w.nudged(), idsOf(waiting))
}

func TestRetryAllGoesOldestUploadFirst(t *testing.T) {
	w := newWorld(t)
	var failed []*ledger.Job
	for range 2 * callsAtOnce {
		failed = append(failed, w.job("changes/a.csv", starts, fails))
	}
	w.job("changes/a.csv", starts, succeeds)
	w.record(ledger.NewUnreadable([]byte("?"), nil, io.EOF))
	retried, refusals, err := w.RetryAll(t.Context(), ledger.Filter{States: []ledger.State{ledger.Failed}}, false)
	must(t, err)
	equal(t, idsOf(retried...), idsOf(failed...))
	equal(t, w.published(), idsOf(failed...))
	equal(t, refusals, 1)
}

func TestRetryThatCannotPublishLeavesTheJobForTheSweep(t *testing.T) {
	w := newWorld(t)
	w.Config.Topic = "missing"
	job, err := w.Retry(t.Context(), w.job("profiles/a.csv", starts, fails).ID, false)
	if err == nil || job.State != ledger.Queued {
		t.Errorf("the job is %s, with error %v", job.State, err)
	}
}

func TestCancel(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		steps     []step
		state     ledger.State
		requested bool
		cause     string
	}{
		{nil, ledger.Cancelled, false, "cancelled by an operator"},
		{[]step{starts}, ledger.Running, true, ""},
		{[]step{starts, exports, backsOff}, ledger.Queued, true, "reset"}, // its BigQuery job must be stopped first
		{[]step{starts, fails}, ledger.Cancelled, false, "dismissed by an operator after it failed: line 3"},
	} {
		id := w.job("export/a.csv", c.steps...).ID
		for range 2 {
			job, err := w.Cancel(t.Context(), id)
			must(t, err)
			equal(t, []any{job.State, job.CancelRequested, job.Error, job.NotBefore.IsZero()}, []any{c.state, c.requested, c.cause, true})
		}
		equal(t, slices.Contains(w.nudged(), id), true)
	}
	_, err := w.Cancel(t.Context(), w.job("profiles/a.csv", starts, succeeds).ID)
	refused(t, err, "already ended")
	if _, err := w.Cancel(t.Context(), ""); !errors.Is(err, ledger.ErrNoJob) {
		t.Errorf("with no ID: %v", err)
	}
}

func TestSubmitFindsOnlyWhatWasNeverLoaded(t *testing.T) {
	w := newWorld(t)
	uploaded := func(name string) *ledger.Job {
		return upload.Jobs(w.Config, w.env.Upload("gs://uploads/profiles/"+name, []byte("x")), "")[0]
	}
	w.record(uploaded("loaded.csv"), starts, succeeds)
	w.record(uploaded("failed.csv"), starts, fails)
	w.record(uploaded("replaced.csv"), starts, succeeds)
	want := idsOf(uploaded("unheard.csv"), uploaded("replaced.csv"), w.record(uploaded("message-lost.csv")))
	for _, name := range []string{"profiles/notes.txt", "profiles/", "lists/elsewhere.csv"} {
		w.env.Upload("gs://uploads/"+name, nil)
	}
	submit := func(url string, opts SubmitOptions) *Submission {
		s, err := w.Submit(t.Context(), url, opts)
		must(t, err)
		return s
	}

	before := w.env.ReadTable("serving", "state")
	dry := submit("gs://uploads/profiles/", SubmitOptions{DryRun: true})
	equal(t, w.env.ReadTable("serving", "state"), before)
	equal(t, w.published(), nil)
	for _, s := range []*Submission{dry, submit("gs://uploads/profiles/", SubmitOptions{})} {
		equal(t, idsOf(s.Queued...), want)
		equal(t, s.Ended, map[ledger.State]int{ledger.Done: 1, ledger.Failed: 1})
		equal(t, s.Unmatched, 1)
	}
	equal(t, w.published(), want)

	uploaded("unheard.csv.old.csv")
	equal(t, idsOf(submit("gs://uploads/profiles/unheard.csv", SubmitOptions{}).Queued...), want[:1])
	equal(t, len(submit("gs://uploads", SubmitOptions{Pipeline: "lists"}).Queued), 1)
	for url, why := range map[string]string{"gs://uploads/none/": "no object", "gs://uploads/profiles/notes.txt": "no pipeline matches", "a.csv": "not a gs://"} {
		_, err := w.Submit(t.Context(), url, SubmitOptions{})
		refused(t, err, why)
	}
}

func TestPauseAndResumeSayWhatWillNotStopOrStart(t *testing.T) {
	w := newWorld(t)
	notes := func(change *Change, err error) []string {
		must(t, err)
		return change.Notes
	}
	w.job("export/staging.csv", starts)
	id := w.job("export/a.csv", starts, exports).ID
	equal(t, notes(w.Pause(t.Context(), "exports")), []string{"the running export of job " + id + " will finish; `jaguchi cancel " + id + "` stops it"})
	equal(t, notes(w.Resume(t.Context(), "export")), []string{"pipeline export stays paused until `jaguchi resume exports`"})
	equal(t, notes(w.Resume(t.Context(), "exports")), []string{})
	equal(t, notes(w.Resume(t.Context(), "exports")), []string{"exports was not paused"})
	_, err := w.Pause(t.Context(), "nope")
	refused(t, err, "neither a pipeline")
}

func TestLimitsAddUpUntilCleared(t *testing.T) {
	w := newWorld(t)
	limit := func(limit ledger.Limit, clear bool) ledger.Limit {
		pool, err := w.Limit(t.Context(), "default", limit, clear)
		must(t, err)
		return pool.Limit
	}
	equal(t, limit(ledger.Limit{MaxRowsPerSecond: 10}, false), ledger.Limit{MaxJobs: 1, MaxRowsPerSecond: 10})
	equal(t, limit(ledger.Limit{MaxJobs: 5}, false), ledger.Limit{MaxJobs: 5, MaxRowsPerSecond: 10})
	equal(t, limit(ledger.Limit{}, false), ledger.Limit{MaxJobs: 5, MaxRowsPerSecond: 10})
	equal(t, limit(ledger.Limit{}, true), ledger.Limit{MaxJobs: 1})
	_, err := w.Limit(t.Context(), "exports", ledger.Limit{MaxRowsPerSecond: 10}, false)
	refused(t, err, "no rate can hold")
}
