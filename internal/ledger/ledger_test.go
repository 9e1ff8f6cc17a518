package ledger

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"cloud.google.com/go/bigtable"

	"github.com/jaguchi/jaguchi/internal/config"
)

func TestContendedWritesAreNeverLost(t *testing.T) {
	const writers, each = 8, 15 // past revision 10 and 100, where one is another's prefix
	l := newWorld(t).ledger(t)
	var created atomic.Int32
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			job, first, err := l.Record(t.Context(), jobAt("p", "a", 0))
			if first {
				created.Add(1)
			}
			for i := 0; i < each && err == nil; i++ {
				_, err = l.Update(t.Context(), job.ID, func(j *Job) error {
					j.Attempts++
					j.State = States()[(writer+i)%len(States())]
					return nil
				})
			}
			if err != nil {
				t.Error(err)
			}
			// Readers repair the index while others are still writing.
			_, _ = l.List(t.Context(), Filter{Pipeline: "p"}, "", 5)
		})
	}
	group.Wait()
	job := got(l.Job(t.Context(), jobAt("p", "a", 0).ID))(t)
	equal(t, []int{int(created.Load()), job.Attempts}, []int{1, writers * each})
	equal(t, listed(t, l, Filter{States: []State{job.State}}, 5), []string{job.ID})
}

func TestLostReplyIsAnErrorAndAppliesOnce(t *testing.T) {
	w := newWorld(t)
	l, job := w.ledger(t), jobAt("p", "a", 0)
	w.fail(replyLost)
	if _, _, err := l.Record(t.Context(), job); err == nil {
		t.Fatal("Record claims to know its outcome")
	}
	w.fail(replyLost)
	if _, err := l.Update(t.Context(), job.ID, func(j *Job) error { j.Attempts++; return nil }); err == nil {
		t.Fatal("Update claims to know its outcome")
	}
	stored, created, err := l.Record(t.Context(), job)
	equal(t, got(stored, err)(t).Attempts, 1)
	equal(t, created, false)
}

func TestListingRepairsTheIndex(t *testing.T) {
	w := newWorld(t)
	l := w.ledger(t)
	job := store(t, l, jobAt("p", "a", 0))
	counts := func() []int {
		return []int{got(l.Count(t.Context(), "p", Queued, 9))(t), got(l.Count(t.Context(), "p", Failed, 9))(t)}
	}
	w.fail(replyLost)
	_, _ = l.Update(t.Context(), job.ID, moveTo(Failed))
	equal(t, counts(), []int{1, 1})
	equal(t, listed(t, l, Filter{States: []State{Queued}}, 9), nil)
	equal(t, counts(), []int{0, 1})
}

func TestRepairSparesTheEntryOfAChangeInFlight(t *testing.T) {
	l := newWorld(t).ledger(t)
	job, failed := store(t, l, jobAt("p", "a", 0)), Filter{States: []State{Failed}}
	// The steps of an update, with a reader between them.
	r := got(read[Job](t.Context(), l, jobPrefix+job.ID))(t)
	r.Value.State = Failed
	got(0, l.addEntries(t.Context(), indexKeys(&r.Value), r.revision+1, &r.Value))(t)
	equal(t, listed(t, l, failed, 9), nil)
	equal(t, got(swap(t.Context(), l, jobPrefix+job.ID, r))(t), true)
	equal(t, listed(t, l, failed, 9), []string{job.ID})
}

func TestFindNeedsOneMatch(t *testing.T) {
	l := newWorld(t).ledger(t)
	for _, id := range []string{"ab01", "ab02"} {
		job := jobAt("p", id, 0)
		job.ID = id
		store(t, l, job)
	}
	equal(t, got(l.Find(t.Context(), "ab02"))(t).ID, "ab02")
	for prefix, want := range map[string]string{"ab": "more than one", "ac": "no such job", "": "no such job", "ab011": "no such job"} {
		if _, err := l.Find(t.Context(), prefix); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Find(%q): %v", prefix, err)
		}
	}
	if _, err := l.Update(t.Context(), "ab", moveTo(Done)); !errors.Is(err, ErrNoJob) {
		t.Errorf("Update of no job: %v", err)
	}
}

func TestForgetLeavesNothingOfAJob(t *testing.T) {
	l, job := newWorld(t).ledger(t), jobAt("", "a", 0)
	job.Finish(Unmatched, "none")
	got(0, l.Forget(t.Context(), store(t, l, job)))(t)
	equal(t, rowKeys(t, l), []string{pipelinePrefix})
}

func TestNewestLoadedIgnoresTheOrderOfFinishing(t *testing.T) {
	l := newWorld(t).ledger(t)
	older, newer, failed := jobAt("p", "a", 1), jobAt("p", "a", 2), jobAt("p", "a", 3)
	got(l.Update(t.Context(), store(t, l, newer).ID, moveTo(Done)))(t)
	got(l.Update(t.Context(), store(t, l, older).ID, moveTo(Done)))(t)
	got(l.Update(t.Context(), store(t, l, failed).ID, moveTo(Failed)))(t)
	equal(t, got(l.Pipelines(t.Context()))(t), []Pipeline{{"p", newer.UploadedAt, newer.ID}})

	got(l.Update(t.Context(), failed.ID, moveTo(Done)))(t)
	versions := got(l.table.ReadRow(t.Context(), pipelinePrefix+"p", bigtable.RowFilter(bigtable.ColumnFilter(loadedColumn))))(t)
	equal(t, len(versions[Family]), 1)
}

func TestJobStaysSmall(t *testing.T) {
	job := jobAt("p", "a", 0)
	for i := range 3 * maxTimeline {
		job.Requeue(fmt.Sprint(i), strings.Repeat("蛇", maxTextBytes), 0)
	}
	last := job.Timeline[len(job.Timeline)-1].Text
	if len(job.Timeline) != maxTimeline || job.Timeline[0].Text != "recorded" || !strings.HasPrefix(last, "149: ") {
		t.Errorf("the timeline has %d lines, from %q to %q", len(job.Timeline), job.Timeline[0].Text, last)
	}
	if len(job.Error) > maxTextBytes+len("…") || !utf8.ValidString(job.Error) {
		t.Errorf("the error is %q", job.Error)
	}
}

func TestControls(t *testing.T) {
	l := newWorld(t).ledger(t)
	pipeline, pool := &config.Pipeline{Name: "p", Pool: "slow"}, &config.Pool{Name: "slow", MaxJobs: 3, MaxRowsPerSecond: 100}
	before := got(l.Controls(t.Context()))(t)
	equal(t, rowKeys(t, l), nil) // reading is no write
	got(l.UpdateControls(t.Context(), func(c *Controls) error {
		c.Paused["slow"], c.Limits["slow"] = epoch, Limit{MaxJobs: 1}
		c.Nudge("a")
		return nil
	}))(t)
	after := got(l.Controls(t.Context()))(t)
	by, _ := after.PausedBy(pipeline)
	equal(t, by, "slow")
	equal(t, []Limit{before.LimitOf(pool), after.LimitOf(pool)}, []Limit{{3, 100}, {1, 100}})
	equal(t, [][]string{after.NudgesSince(before), after.NudgesSince(after)}, [][]string{{"a"}, {}})
	equal(t, len(before.NudgesSince(after)), 0) // as when the table has been emptied

	for i := range 2 * maxNudges {
		after.Nudge(fmt.Sprint(i))
	}
	unseen := after.NudgesSince(before)
	equal(t, []string{unseen[0], unseen[len(unseen)-1]}, []string{"200", "399"})
}

func TestSetupAddsOnlyWhatIsMissing(t *testing.T) {
	w, state := newWorld(t), config.State{Instance: "main", Table: "half"}
	if _, err := got(Open(w.Clients, state))(t).Controls(t.Context()); err == nil || !strings.Contains(err.Error(), "jaguchi setup") {
		t.Errorf("with no table: %v", err)
	}
	w.CreateTable(state.Instance, state.Table, Family)
	l := got(Open(w.Clients, state))(t)
	job := store(t, l, jobAt("p", "a", 0))
	equal(t, got(Setup(t.Context(), w.Clients, state))(t), true)
	equal(t, got(Setup(t.Context(), w.Clients, state))(t), false)
	equal(t, got(l.Job(t.Context(), job.ID))(t), job)
}
