package web_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/testenv"
	"github.com/jaguchi/jaguchi/internal/upload"
)

func rowOf(job *ledger.Job) string { return fmt.Sprintf("[data-job=%q] ", job.ID) }

func TestWatchPauseAndResumeAJob(t *testing.T) {
	const rows = 20_000
	s := newSite(t)
	b := openDashboard(t, s)
	b.see("body", "0 workers", "No workers", "No jobs yet")
	b.picture("empty")
	s.startWorker()
	b.see("body", "1 worker", "Idle")

	// At this rate the job outlasts the test's patience.
	b.press(labelled("Limit default"))
	b.keys("50\r")
	b.see("#pools", "Override: 50 rows/s")
	b.focusIsOn(labelled("Limit default"))
	// A worker reads the controls whole, so once it shows this limit it knows the rate too.
	_, err := s.operator.Limit(t.Context(), "default", ledger.Limit{MaxJobs: 4}, false)
	testenv.Must(t, err)
	b.see("#pools", "0 of 4 slots in use")

	job := s.load("profiles/users.csv", users(rows))
	b.see("#pools", "1 of 4 slots in use", "users.csv", "Limited by its ceiling")
	b.until(`document.querySelector("path.allowed").getTotalLength() > 0 && document.querySelector(".slot progress").value > 0`)
	b.press(rowOf(job) + "a")
	b.see("#detail", "Partly live", "of 20,000 rows written", "left")
	b.picture("running")

	b.do(chromedp.Click(chromedp.CSS(labelled("Pause default"))))
	b.see("#pools", "Paused", "0 of 4 slots in use")
	b.see("#detail", "Waiting for `jaguchi resume default`")
	b.see(rowOf(job), "queued", "Paused")

	// The button has kept the focus through every refresh since the click.
	b.focusIsOn(labelled("Resume default"))
	b.keys("\r")
	b.see(rowOf(job), "running")
	b.press(labelled("Limit default"))
	b.keys(kb.End + kb.Backspace + kb.Backspace + "\r")
	b.see(".verdict", "Live", "20,000 rows")
	if got, attempts := len(s.ReadTable("serving", "users")), s.job(job.ID).Attempts; got != rows || attempts != 1 {
		t.Errorf("the table has %d rows after %d attempts, want %d after 1", got, attempts, rows)
	}
	b.keys(kb.Escape)
	b.focusIsOn(rowOf(job) + "a")
}

func TestRetryFailedJobs(t *testing.T) {
	s := newSite(t)
	s.startWorker()
	b := openDashboard(t, s)
	var jobs []*ledger.Job
	for i := range 3 {
		jobs = append(jobs, s.load(fmt.Sprintf("scores/%d.csv", i), fmt.Appendf(nil, "user_id,score\nu%d,7\n", i)))
	}
	b.press(labelled("3 failed in scores"))
	b.see("#jobs nav [aria-current]", "Failed")
	b.press(rowOf(jobs[0]) + "a")
	b.see(".verdict", "Not live", "score")

	admin, err := s.BigtableAdmin("serving")
	testenv.Must(t, err)
	testenv.Must(t, admin.CreateColumnFamily(t.Context(), "users", "score"))
	b.press("#detail .primary")
	b.see(".verdict", "Live", "1 row")
	b.focusIsOn("#detail") // the button has gone, and the keyboard stays near it
	if got := s.ReadTable("serving", "users"); len(got) != 1 || got["u0"]["score:score"] != "7" {
		t.Errorf("after one retry the table has %v", got)
	}

	b.press("#jobs header button")
	b.see("dialog", "Every failed job of pipeline scores")
	b.press("dialog .primary")
	b.see("#notice", "Queued 2 jobs")
	b.see("#jobs", "No failed jobs in scores")
	b.press("#jobs nav a")
	b.see(rowOf(jobs[1]), "done")
	b.see(rowOf(jobs[2]), "done")
}

func TestUsersTextStaysText(t *testing.T) {
	const (
		markup = `<img src=x onerror=alert(1)>`
		raw    = markup + "\x1b[31m\u202e"
		shown  = markup + `\x1b[31m\u202e`
	)
	s := newSite(t)
	s.startWorker()
	b := openDashboard(t, s)
	job := s.load("profiles/"+raw+".csv", []byte("user_id,name\nu1,Aki\n,"+raw+"\nu2,Mio,"+raw+"\n"))
	b.see(rowOf(job), "failed", shown+".csv")
	_, err := s.operator.Ledger.Update(t.Context(), job.ID, func(j *ledger.Job) error {
		j.Finish(ledger.Failed, "cannot read "+raw) // the worker's own errors come already quoted
		return nil
	})
	testenv.Must(t, err)
	b.see(rowOf(job)+".result", "cannot read "+shown)
	b.press(rowOf(job) + "a")
	for _, part := range []string{".subject", ".verdict", ".bad-rows", ".timeline"} {
		b.see(part, shown)
	}
	b.picture("failed")
	b.press(rowOf(job) + "button")
	b.see("#notice", shown)
	b.until(`document.images.length === 1 && !/[\x1b\u202e]/.test(document.documentElement.outerHTML)`)
}

func TestFindSubmitAndCancel(t *testing.T) {
	s := newSite(t)
	oldest := s.record("segments/news/oldest.csv", ledger.Done)
	for i := range 30 {
		s.record(fmt.Sprintf("profiles/%02d.csv", i), ledger.Done)
	}
	b := openDashboard(t, s)
	listed := func(rows int) {
		t.Helper()
		b.until(`document.querySelectorAll("[data-job]").length === a`, rows)
	}
	listed(25)
	b.press(".pager a:last-child")
	listed(6)
	b.see(rowOf(oldest), "oldest.csv")
	b.press(".pager a:first-child")
	listed(25)

	b.do(chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error { // KeyEvent would type it even so
		_, err := cdp.Call(ctx, tab, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
		return err
	}))
	b.keys("acme-uploads/profiles/1")
	listed(10)
	b.keys(kb.Escape)
	listed(25)
	b.keys(oldest.ID[:8])
	b.see("#detail", oldest.ID, "Live")

	// An upload whose notification never came.
	s.Upload(bucket+"profiles/missed.csv", users(1))
	b.keys(kb.Escape + bucket + "profiles/mis")
	b.see("#jobs", "Jobs for "+bucket+"profiles/mis", "No job has an object that starts with this")
	b.press("#jobs .empty button")
	b.press("dialog footer button:nth-child(2)")
	b.see("dialog", "Would queue 1 job", "missed.csv")
	b.picture("submit")
	listed(0)
	b.focus("dialog input")
	b.keys(kb.End + "x\r")
	b.see("dialog", "there is no object at or under")
	b.keys(kb.Backspace + "\r")
	b.see("#jobs", "missed.csv", "No worker is running")
	b.press("#jobs header > a")
	b.press(labelled("Pause profiles"))
	b.see("#jobs", "missed.csv", "Paused")
	b.focusIsOn(labelled("Resume profiles"))

	b.press(labelled("Cancel " + bucket + "profiles/missed.csv"))
	b.press("dialog .primary")
	b.see("#jobs", "cancelled by an operator")
}

func TestDetailsOfJobsThatWaitOrReachedNoPipeline(t *testing.T) {
	s := newSite(t)
	export := s.record("segments/news/a.csv", ledger.Failed)
	_, err := s.operator.Ledger.Update(t.Context(), export.ID, func(j *ledger.Job) error {
		j.Restart(false)
		j.SetStep(engine.Step{Name: engine.StepExport, ID: "bq_1", Location: "US", State: engine.StepFailed, Error: "quota", BytesBilled: 3 << 30})
		j.Requeue("attempt 1 failed", "quota", time.Hour)
		return nil
	})
	testenv.Must(t, err)
	unreadable, _, err := s.operator.Ledger.Record(t.Context(), ledger.NewUnreadable([]byte("蛇口\x07"), nil, errors.New("not JSON")))
	testenv.Must(t, err)
	stray, _, err := s.operator.Ledger.Record(t.Context(), upload.Unmatched(objectNamed("notes.txt")))
	testenv.Must(t, err)

	b := openDashboard(t, s)
	b.see("#pipelines", "Uploads that match no pipeline: 1", "Unreadable messages: 1")
	b.press(rowOf(unreadable) + "a")
	b.see("#detail", "Not live", "not JSON", `蛇口\x07`)
	b.press(rowOf(stray) + "a")
	b.see("#detail", "Not live", "no pipeline matches")
	b.until(`!document.querySelector("#detail button")`)
	b.press(rowOf(export) + "a")
	b.see("#detail", "Not fully loaded yet", "Waiting for a worker", "US.bq_1", "3 GiB", "Retry now")
	b.picture("bigquery")
}

func TestAnOutageShowsAndPasses(t *testing.T) {
	s := newSite(t)
	job := s.record("profiles/users.csv", ledger.Done)
	b := openDashboard(t, s)
	b.see(rowOf(job), "done")

	s.stopDashboard()
	b.see("#outage", "Disconnected", "server does not answer", "Showing how things stood")
	b.see(rowOf(job), "done")
	b.press(labelled("Pause default"))
	b.see("#notice", "server does not answer")
	b.picture("outage")

	s.startDashboard(s.address)
	b.until(`!document.querySelector("#outage p")`)

	admin, err := s.BigtableAdmin("serving")
	testenv.Must(t, err)
	testenv.Must(t, admin.DeleteTable(t.Context(), "state"))
	b.see("#outage", "jaguchi setup")
}
