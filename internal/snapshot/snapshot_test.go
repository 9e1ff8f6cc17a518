package snapshot_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/fault"
)

func never() bool { return false }

func wantPermanent(t *testing.T, err error, want string) {
	t.Helper()
	if fault.ClassOf(err) != fault.ClassPermanent || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a permanent error with %q", err, want)
	}
}

// nextUpload mostly changes a few rows, and sometimes the columns.
func nextUpload(t *rapid.T, last upload) upload {
	u := upload{last.columns, maps.Clone(last.rows)}
	row := func() []string {
		return rapid.SliceOfN(rapid.SampledFrom([]string{"x", "y", ""}), len(u.columns), len(u.columns)).Draw(t, "row")
	}
	if rapid.IntRange(0, 5).Draw(t, "reshape") == 5 {
		u.columns = rapid.SampledFrom([][]string{{"v"}, {"w"}, {"v", "w"}, {"u", "w"}}).Draw(t, "columns")
		for _, key := range slices.Sorted(maps.Keys(u.rows)) {
			u.rows[key] = row()
		}
	}
	for _, key := range rapid.SliceOfN(rapid.IntRange(0, 7), 0, 4).Draw(t, "keys") {
		if key := strconv.Itoa(key); rapid.Bool().Draw(t, "leaves") {
			delete(u.rows, key)
		} else {
			u.rows[key] = row()
		}
	}
	return u
}

// difference is what a run must report and write, when its columns are those of a run that completed.
func difference(from, to upload) (d outcome) {
	for key, values := range to.rows {
		switch old, ok := from.rows[key]; {
		case !ok:
			d.added++
		case slices.Equal(old, values):
			d.unchanged++
		default:
			d.changed++
		}
	}
	d.removed = int64(len(from.rows)) - d.changed - d.unchanged
	d.writes = d.added + d.changed + d.removed
	return d
}

func TestRandomHistories(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		w.pipeline.To.Nulls = rapid.SampledFrom([]config.Nulls{config.NullsDelete, config.NullsEmpty, config.NullsSkip}).Draw(t, "nulls")
		w.pipeline.MaxDeletePercent = rapid.SampledFrom([]float64{100, 30}).Draw(t, "max_delete_percent")
		// Uploads are at most two days apart.
		maxAge := rapid.SampledFrom([]time.Duration{0, 5 * day, 12 * day}).Draw(t, "max age")
		w.families["f"] = maxAge
		// others are the cells that the series must leave alone.
		others := map[place]cell{
			{"users", "1", cells.Address{Family: "other", Qualifier: "v"}}: {value: "kept"},
		}
		maps.Copy(w.cells, others)

		u, base := list(0, 6, "x"), upload{}
		var started []string // the columns of the last run that passed the guards
		for i := range rapid.IntRange(1, 14).Draw(t, "runs") {
			if rapid.IntRange(0, 9).Draw(t, "move") == 9 {
				maps.Copy(others, w.cells)
				started = nil
				if rapid.Bool().Draw(t, "to a new table") {
					w.pipeline.To.Table, base = fmt.Sprint("table", i), upload{}
				} else {
					w.pipeline.To.Family, base.columns = fmt.Sprint("family", i), nil
					w.families[w.pipeline.To.Family] = maxAge
				}
			}
			// Otherwise the same job runs again.
			if rapid.IntRange(0, 4).Draw(t, "retry") < 4 {
				u = nextUpload(t, u)
				w.now = w.now.Add(time.Duration(rapid.IntRange(1, 48).Draw(t, "hours")) * time.Hour)
			}
			maps.DeleteFunc(w.cells, func(at place, c cell) bool {
				_, other := others[at]
				return !other && maxAge > 0 && w.now.Sub(c.written) >= maxAge
			})

			a, wasComplete := attempt{force: rapid.IntRange(0, 7).Draw(t, "force") == 7}, w.series.Complete
			if rapid.Bool().Draw(t, "dies") {
				a.lands = func() bool { return rapid.Bool().Draw(t, "lands") }
			}
			got, err := w.run(u, a)
			want := difference(base, u)
			if got.added != want.added || got.removed != want.removed {
				t.Fatalf("got %+v, want to add and remove as in %+v", got, want)
			}
			stay := slices.DeleteFunc(slices.Clone(started), func(c string) bool { return !slices.Contains(u.columns, c) })
			had, left := len(base.rows)*len(started), (len(base.rows)-int(want.removed))*len(stay)
			tooMany := float64(want.removed)*100 > w.pipeline.MaxDeletePercent*float64(len(base.rows)) ||
				float64(had-left)*100 > w.pipeline.MaxDeletePercent*float64(had)
			if refuse := !a.force && (len(u.rows) == 0 || tooMany); refuse != (err != nil) {
				t.Fatalf("got %v for %+v", err, got)
			}
			if err == nil {
				started = u.columns
			}
			if wasComplete && got.full == "" && got != want {
				t.Fatalf("got %+v, want %+v", got, want)
			}
			if wasComplete && !a.force && maxAge == 0 && slices.Equal(base.columns, u.columns) && got.full != "" {
				t.Fatalf("every row was written because %s", got.full)
			}
			if err == nil && a.lands == nil {
				w.mustHold(u)
				base = u
			}
		}
		for at, want := range others {
			if w.cells[at] != want {
				t.Fatalf("%v was changed, and is not the series'", at)
			}
		}
	})
}

func TestUnfinishedRunIsUndone(t *testing.T) {
	w := newWorld(t)
	w.load(list(0, 100, "x"))
	for _, u := range []upload{list(10, 120, "x"), list(0, 95, "x")} {
		_, err := w.run(u, attempt{lands: func() bool { return true }})
		w.must(err)
	}
	// The 10 and 5 that were removed, and the 20 that were added.
	if got, want := w.load(list(0, 100, "x")), (outcome{changed: 15, unchanged: 85, writes: 35}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	w.mustHold(list(0, 100, "x"))
	if got := w.load(list(0, 100, "x")); got.writes != 0 {
		t.Errorf("the same snapshot again cost %d writes", got.writes)
	}
}

func TestGuards(t *testing.T) {
	w := newWorld(t)
	_, err := w.run(list(0, 0, "x"), attempt{})
	wantPermanent(t, err, "the snapshot is empty;")

	w.load(list(0, 100, "x"))
	// New rows do not make up for those that go, and an unfinished run does not move the base.
	_, err = w.run(list(30, 500, "x"), attempt{lands: never})
	w.must(err)
	_, err = w.run(list(31, 500, "x"), attempt{})
	wantPermanent(t, err, "would remove 31 of 100 rows (31.0%), and max_delete_percent is 30")

	w.pipeline.MaxDeletePercent = 100
	_, err = w.run(list(0, 0, "x"), attempt{})
	wantPermanent(t, err, "would remove every row of its series (100)")
	w.mustHold(list(0, 100, "x"))

	_, err = w.run(list(0, 0, "x"), attempt{force: true})
	w.must(err)
	w.mustHold(list(0, 0, "x"))
}

func TestLostColumnsCountAsDeletes(t *testing.T) {
	w := newWorld(t)
	with := func(columns ...string) upload { return upload{columns, map[string][]string{"k": columns}} }
	w.load(with("a", "b", "c", "d"))
	w.load(with("a", "b", "c"))
	_, err := w.run(with("a", "b", "renamed"), attempt{})
	wantPermanent(t, err, `lacks the columns ["f:c"], so it would delete 33.3% of its series' cells`)
	w.mustHold(with("a", "b", "c"))
}

func TestForceMendsATableThatOthersChanged(t *testing.T) {
	w := newWorld(t)
	w.load(list(0, 10, "x"))
	clear(w.cells)
	_, err := w.run(list(0, 10, "x"), attempt{force: true})
	w.must(err)
	w.mustHold(list(0, 10, "x"))
}

func TestUnchangedRowsAreRenewedBeforeTheyExpire(t *testing.T) {
	for _, c := range []struct{ gap, renewals int }{{gap: 1, renewals: 8}, {gap: 7, renewals: 40}, {gap: 25, renewals: 120}} {
		w, renewals := newWorld(t), 0
		w.families["f"] = 30 * day
		for range 120 {
			if w.load(list(0, 1, "x")).writes > 0 {
				renewals++
			}
			w.now = w.now.Add(time.Duration(c.gap-1) * day)
			for _, cell := range w.cells {
				if age := w.now.Add(day).Sub(cell.written); age >= 30*day {
					t.Fatalf("every %d days: a cell is %s old at the next upload", c.gap, age)
				}
			}
		}
		if renewals != c.renewals {
			t.Errorf("every %d days: %d of 120 uploads wrote everything, want %d", c.gap, renewals, c.renewals)
		}
	}
}

func TestColumnGoesAfterItsFamilyWasDropped(t *testing.T) {
	w := newWorld(t)
	w.pipeline.To.Family = ""
	w.load(upload{[]string{"f", "g"}, map[string][]string{"k": {"1", "2"}}})
	delete(w.families, "g")
	if got := w.load(upload{[]string{"f"}, map[string][]string{"k": {"1"}}}); got.full != "the columns have changed" {
		t.Errorf("got %+v", got)
	}
}
