package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Each of these has values that are another's prefix, or hold a separator.
var (
	anyPipeline = rapid.SampledFrom([]string{"p", "p2"})
	anyName     = rapid.SampledFrom([]string{"a", "a#b", "a/蛇\U0010ffff", "b"})
	anySeries   = rapid.SampledFrom([]string{"s", "s/x"})
	anyState    = rapid.SampledFrom(States())
	anyFailure  = rapid.SampledFrom([]failure{works, requestLost, replyLost})
)

// TestLedgerAgreesWithAMap holds every reader to a plain map of jobs, while
// lost requests and replies fill the index with stale entries.
func TestLedgerAgreesWithAMap(t *testing.T) {
	w := newWorld(t)
	rapid.Check(t, func(t *rapid.T) {
		l, model := w.ledger(t), map[string]*Job{}
		write := func(t *rapid.T, do func() error) (applied bool) {
			f := anyFailure.Draw(t, "failure")
			w.fail(f)
			equal(t, do() == nil, f == works)
			return f != requestLost
		}
		t.Repeat(map[string]func(*rapid.T){
			"record": func(t *rapid.T) {
				job := jobAt(anyPipeline.Draw(t, "pipeline"), anyName.Draw(t, "name"), rapid.IntRange(0, 3).Draw(t, "upload"))
				if model[job.ID] != nil {
					t.Skip()
				}
				job.QueuedAt, job.Series = jobAt("", "", rapid.IntRange(0, 3).Draw(t, "queued")).QueuedAt, anySeries.Draw(t, "series")
				if write(t, func() error { _, _, err := l.Record(t.Context(), job); return err }) {
					model[job.ID] = job
				}
			},
			"update": func(t *rapid.T) {
				if len(model) == 0 {
					t.Skip()
				}
				id, state := rapid.SampledFrom(slices.Sorted(maps.Keys(model))).Draw(t, "job"), anyState.Draw(t, "state")
				if write(t, func() error { _, err := l.Update(t.Context(), id, moveTo(state)); return err }) {
					model[id].State = state
				}
			},
			"list":   func(t *rapid.T) { checkList(t, l, slices.Collect(maps.Values(model))) },
			"series": func(t *rapid.T) { checkSeries(t, l, slices.Collect(maps.Values(model))) },
		})
	})
}

func checkList(t *rapid.T, l *Ledger, jobs []*Job) {
	filter := Filter{
		Pipeline: rapid.SampledFrom([]string{"", "p", "p2"}).Draw(t, "pipeline"),
		States:   rapid.SliceOfN(anyState, 0, 4).Draw(t, "states"),
		Object:   rapid.SampledFrom([]string{"", "gs://b/", "gs://b/a", "gs://b/a#", "gs://b/a/蛇"}).Draw(t, "object"),
	}
	slices.SortFunc(jobs, func(a, b *Job) (byObject int) {
		if filter.Object != "" {
			byObject = cmp.Compare(a.Object, b.Object)
		}
		return cmp.Or(byObject, b.QueuedAt.Compare(a.QueuedAt), cmp.Compare(a.ID, b.ID))
	})
	var want []string
	for _, job := range jobs {
		if cmp.Or(filter.Pipeline, job.Pipeline) == job.Pipeline && strings.HasPrefix(job.Object, filter.Object) &&
			(len(filter.States) == 0 || slices.Contains(filter.States, job.State)) {
			want = append(want, job.ID)
		}
	}
	equal(t, listed(t, l, filter, rapid.IntRange(1, 4).Draw(t, "limit")), want)
}

func checkSeries(t *rapid.T, l *Ledger, jobs []*Job) {
	series, newest := anySeries.Draw(t, "series"), rapid.Bool().Draw(t, "newest")
	jobs = slices.DeleteFunc(jobs, func(j *Job) bool { return j.Series != series || j.State.Final() })
	slices.SortFunc(jobs, func(a, b *Job) int { return cmp.Or(a.UploadedAt.Compare(b.UploadedAt), cmp.Compare(a.ID, b.ID)) })
	// A job that runs in this order must never find itself overtaken.
	for i := 1; i < len(jobs); i++ {
		older, newer := jobs[i-1], jobs[i]
		equal(t, (&Series{NewestJob: older.ID, NewestUpload: older.UploadedAt}).Overtook(newer), false)
		equal(t, (&Series{NewestJob: newer.ID, NewestUpload: newer.UploadedAt}).Overtook(older), true)
	}
	if newest {
		slices.Reverse(jobs)
	}
	next := got(l.NextInSeries(t.Context(), series, newest))(t)
	if equal(t, next == nil, len(jobs) == 0); next != nil {
		equal(t, next.ID, jobs[0].ID)
	}
}

func TestPageEndingBeforeAChangingJobDoesNotSkipIt(t *testing.T) {
	w := newWorld(t)
	l := w.ledger(t)
	older, newer := store(t, l, jobAt("p", "a", 0)), store(t, l, jobAt("p", "a", 1))
	w.fail(replyLost)
	_, _ = l.Update(t.Context(), older.ID, moveTo(Running))
	equal(t, listed(t, l, Filter{Pipeline: "p"}, 1), []string{newer.ID, older.ID})
}

func TestPageLargerThanOneRead(t *testing.T) {
	l := newWorld(t).ledger(t)
	var want []string
	for second := range readAtOnce + 5 {
		want = append(want, store(t, l, jobAt("p", "a", second)).ID)
	}
	slices.Reverse(want)
	equal(t, listed(t, l, Filter{}, readAtOnce+3), want)
}
