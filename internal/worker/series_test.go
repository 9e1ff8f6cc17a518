package worker_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

// lists returns a snapshot pipeline in which NAME/LIST/ owns the qualifier LIST.
func lists(name string, extra ...string) string {
	settings := pipeline(name, append(extra, "mode: snapshot", "series: [list]", `to.qualifiers: {v: "{list}"}`)...)
	return strings.Replace(settings, "/**", "/{list}/*.csv", 1)
}

// values is a file: the column v of each key. An empty one is NULL.
type values map[string]string

func (v values) csv() string {
	var file strings.Builder
	file.WriteString("rowkey,v\n")
	for _, key := range slices.Sorted(maps.Keys(v)) {
		fmt.Fprintf(&file, "%s,%s\n", key, v[key])
	}
	return file.String()
}

// randomValues draws about two thirds of some keys, with values that often repeat.
func randomValues(random *rand.Rand, keys int) values {
	v := values{}
	for i := range keys {
		if random.IntN(3) > 0 {
			v[fmt.Sprint("k", i)] = fmt.Sprint(random.IntN(3))
		}
	}
	return v
}

// load is the plain way to put a file in one column of a table.
func load(table testenv.Rows, column string, file values) {
	for key, value := range file {
		if table[key] == nil {
			table[key] = map[string]string{}
		}
		if table[key][column] = value; value == "" {
			delete(table[key], column)
		}
		if len(table[key]) == 0 {
			delete(table, key)
		}
	}
}

// cancelLatestWriter cancels the job that sent the latest batch, unless it has ended.
func (w *world) cancelLatestWriter() {
	batches := w.bigtable.log()
	for _, job := range w.bigtable.unfinished() {
		if job.State == ledger.Running && job.Owner.Token == batches[len(batches)-1].owner {
			_, _ = w.Cancel(w.t.Context(), job.ID) // it may have just ended
			w.until("it has ended", func() bool { return w.bigtable.job(job.ID).State.Final() })
		}
	}
}

func TestLastSnapshotIsTheWholeTruth(t *testing.T) {
	t.Parallel()
	for seed, engine := range []string{"duckdb", "bigquery", "duckdb"} {
		t.Run(fmt.Sprint(engine, seed), func(t *testing.T) {
			t.Parallel()
			const keys = 1500
			random := rand.New(rand.NewPCG(uint64(seed), 8))
			w := newWorld(t, 3, lists("a", "engine: "+engine, "max_delete_percent: 100", "max_attempts: 100"))
			p := w.startProcess(impatient)
			neighbour := randomValues(random, keys)
			w.expect(w.upload("a/neighbour/1.csv", neighbour.csv()), ledger.Done)

			for round := range 4 {
				// One to three uploads arrive in any order, and the first to write is stopped part-way.
				var uploads []blob.Object
				for range 1 + random.IntN(3) {
					uploads = append(uploads, w.put("a/list/all.csv", randomValues(random, keys).csv()))
				}
				stalled, release := w.bigtable.stallAfter(1 + random.IntN(keys/4))
				for _, i := range random.Perm(len(uploads)) {
					w.notify(uploads[i])
				}
				w.until("a snapshot is part written", func() bool {
					newest := w.bigtable.job(idOf(uploads[len(uploads)-1]))
					return stalled() || newest != nil && newest.State.Final()
				})
				if (round+seed)%3 == 0 {
					p.end(syscall.SIGKILL)
					p = w.startProcess(impatient)
				} else {
					w.cancelLatestWriter()
				}
				release()
				if random.IntN(2) == 0 && round < 3 {
					continue // the next ones arrive before any of these completes
				}

				last := randomValues(random, keys)
				w.expect(w.upload("a/list/all.csv", last.csv()), ledger.Done)
				want := testenv.Rows{}
				load(want, "a:neighbour", neighbour)
				load(want, "a:list", last)
				w.expectTable(want)
			}
		})
	}
}

func TestSnapshotWritesOnlyWhatChangedOnAnyWorker(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, lists("a"))
	stop := w.startWorker()
	old := w.put("a/list/all.csv", "rowkey,v\nghost,1\n")
	w.expect(w.upload("a/list/all.csv", "rowkey,v\na,1\nb,1\nc,1\nd,1\ne,1\n"), ledger.Done)
	stop()

	w.startWorker()
	second := w.upload("a/list/all.csv", "rowkey,v\nb,2\nc,1\nd,1\ne,1\nf,1\n")
	if job, sent := w.expect(second, ledger.Done), w.bigtable.rowsOf(second); sent != 3 || job.Removed != 1 {
		t.Errorf("%d rows sent and %d removed, for one added, one changed and one removed", sent, job.Removed)
	}
	w.notify(old)
	w.expect(old, ledger.Superseded)
	want := testenv.Rows{}
	load(want, "a:list", values{"b": "2", "c": "1", "d": "1", "e": "1", "f": "1"})
	w.expectTable(want)
}

func TestSuspiciousSnapshotNeedsForce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, lists("a"))
	w.startWorker()
	w.expect(w.upload("a/list/all.csv", csvOf("k", 10, "x")), ledger.Done)
	for _, rows := range []int{3, 0} {
		object := w.upload("a/list/all.csv", csvOf("k", rows, "x"))
		if job := w.expect(object, ledger.Failed); !strings.Contains(job.Error, "--force") || w.bigtable.rowsOf(object) > 0 {
			t.Fatalf("%d rows sent by %s", w.bigtable.rowsOf(object), describe(job))
		}
		_, err := w.Retry(t.Context(), idOf(object), true)
		must(t, err)
		w.expect(object, ledger.Done)
		if stored := len(w.ReadTable("serving", liveTable)); stored != rows {
			t.Errorf("%d rows are left of a snapshot of %d", stored, rows)
		}
	}
}

func TestDeletingPipelineRunsInUploadOrder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("a", "to.nulls: delete"))
	late := w.put("a/late.csv", "rowkey,v\ngone,back\n")
	uploads := []blob.Object{
		w.put("a/1.csv", "rowkey,v\ngone,1\nkept,1\n"),
		w.put("a/2.csv", "rowkey,v\ngone,2\n"),
		w.put("a/3.csv", "rowkey,v\ngone,\n"),
	}
	_, err := w.Pause(t.Context(), "a")
	must(t, err)
	w.startWorker()
	w.startWorker()
	for _, object := range slices.Backward(uploads) {
		w.notify(object)
		w.awaitRecorded(object)
	}
	_, err = w.Resume(t.Context(), "a")
	must(t, err)
	for _, object := range uploads {
		w.expect(object, ledger.Done)
	}
	w.expectAtMost(1)

	w.notify(late)
	w.expect(late, ledger.Failed)
	w.expectTable(testenv.Rows{"kept": {"a:v": "1"}})
}

func TestEmptyJSONLinesNeedsNoFamily(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"duckdb", "bigquery", "export"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			settings, left := pipeline("a", "engine: "+engine), testenv.Rows{"k": {"a:": "x"}}
			if engine != "export" {
				settings, left = pipeline("a", "engine: "+engine, "mode: snapshot"), testenv.Rows{}
			}
			w := newWorld(t, 1, strings.Replace(settings, ", family: a", "", 1))
			w.startWorker()
			w.expect(w.upload("a/all.jsonl", `{"rowkey":"k","a":"x"}`), ledger.Done)
			empty := w.upload("a/all.jsonl", "")
			if engine != "export" {
				w.expect(empty, ledger.Failed) // an empty snapshot needs approval
				_, err := w.Retry(t.Context(), idOf(empty), true)
				must(t, err)
			}
			w.expect(empty, ledger.Done)
			w.expectTable(left)
		})
	}
}
