package worker_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
	"github.com/jaguchi/jaguchi/internal/spool"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

// expectLittleRewritten checks that a job went on from its checkpoint, and left no row out.
func (w *world) expectLittleRewritten(object blob.Object, rows int) {
	w.t.Helper()
	twice := w.bigtable.rowsOf(object) - rows
	w.t.Logf("%d of %d rows were sent twice (%.1f%%)", twice, rows, 100*float64(twice)/float64(rows))
	if stored := len(w.ReadTable("serving", liveTable)); stored != rows || twice >= rows/5 {
		w.t.Errorf("%d of %d rows stored, %d sent twice", stored, rows, twice)
	}
}

func TestKilledJobResumesFromItsCheckpoint(t *testing.T) {
	t.Parallel()
	const rows = 300_000
	w := newWorld(t, 3, pipeline("a"))
	victim := w.startProcess(asReleased)
	object := w.upload("a/big.csv", csvOf("k", rows, "x"))
	w.until("the job writes", func() bool { return w.bigtable.rowsOf(object) > 0 })
	w.startProcess(asReleased)
	w.until("two thirds are sent", func() bool { return w.bigtable.rowsOf(object) >= rows*2/3 })
	victim.end(syscall.SIGKILL)
	killed := time.Now()

	if job := w.expect(object, ledger.Done); job.Attempts != 2 {
		t.Errorf("a crash costs one attempt: %s", describe(job))
	}
	spells := w.spells()
	t.Logf("writes resumed %.1f leases after the kill", spells[len(spells)-1].from.Sub(killed).Seconds()/w.Config.Lease.Seconds())
	w.expectLittleRewritten(object, rows)
}

func TestTerminatedWorkerHandsItsJobOver(t *testing.T) {
	t.Parallel()
	const rows = 40_000
	w := newWorld(t, 1, pipeline("a"))
	stalled, release := w.bigtable.stallAfter(rows / 2)
	leaving := w.startProcess(asReleased)
	object := w.upload("a/big.csv", csvOf("k", rows, "x"))
	w.until("half is written", stalled)
	written := w.awaitCheckpoint(object)
	signalled := time.Now()
	if status := leaving.end(syscall.SIGTERM); status != 0 {
		t.Errorf("exit status %d", status)
	}
	t.Logf("exited %v after SIGTERM", time.Since(signalled).Round(time.Millisecond))
	job := w.bigtable.job(idOf(object))
	if pool := w.pool(); job.State != ledger.Queued || job.Attempts != 0 || len(pool.Slots)+len(pool.Members) > 0 {
		t.Fatalf("left behind %+v and %s", pool, describe(job))
	}

	release()
	before := w.bigtable.rowsOf(object)
	w.startWorker()
	w.expect(object, ledger.Done)
	w.expectResumed(object, rows, written, before)
}

// awaitCheckpoint waits until the ledger holds a checkpoint, and returns the rows written by then.
// Rows that have only been sent do not count: their replies may still be on the way.
func (w *world) awaitCheckpoint(object blob.Object) (written int) {
	w.t.Helper()
	w.await(object, "checkpointed", func(j *ledger.Job) bool {
		written = int(j.Written)
		return j.Checkpoint.Partitions > 1
	})
	return written
}

// expectResumed checks that of the rows written before a stop, only a last, partial partition was sent again.
func (w *world) expectResumed(object blob.Object, rows, written, sentBefore int) {
	w.t.Helper()
	largePartition := 2 * rows / spool.Partitions
	stored, after := len(w.ReadTable("serving", liveTable)), w.bigtable.rowsOf(object)-sentBefore
	if stored != rows || after > rows-written+largePartition {
		w.t.Errorf("%d of %d rows stored; %d were written before the stop and %d sent after it", stored, rows, written, after)
	}
}

func TestCheckpointIsVoidOnceTheRowsChange(t *testing.T) {
	t.Parallel()
	const rows = 20_000
	w := newWorld(t, 1, pipeline("a"))
	stalled, release := w.bigtable.stallAfter(rows / 2)
	stop := w.startWorker()
	object := w.upload("a/big.csv", csvOf("k", rows, "x"))
	w.until("half is written", stalled)
	stop()
	release()

	w.configure(1, pipeline("a", "sql: SELECT rowkey, upper(v) AS v FROM upload"))
	w.startWorker()
	w.expect(object, ledger.Done)
	for key, row := range w.ReadTable("serving", liveTable) {
		if row["a:v"] != "X" {
			t.Fatalf("row %s is still %v", key, row)
		}
	}
}

func TestFileThatKillsWorkersFailsAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("a", "max_attempts: 2"))
	poison, neighbour := w.put("a/poison.csv", csvOf("p", 1, "x")), w.put("a/neighbour.csv", csvOf("n", 1, "x"))
	w.notify(poison)
	w.notify(neighbour)
	w.bigtable.stallAfter(0)
	p := w.startProcess(impatient)
	w.until("both write", func() bool { return w.bigtable.rowsOf(poison) > 0 && w.bigtable.rowsOf(neighbour) > 0 })
	p.end(syscall.SIGKILL)

	w.bigtable.stallIf(func(batch write) bool { return batch.micros == microsOf(poison) })
	for ended := false; !ended; {
		sent := w.bigtable.rowsOf(poison)
		p = w.startProcess(impatient)
		w.until("the poison is taken again, or both have ended", func() bool {
			ended = len(w.bigtable.unfinished()) == 0
			return ended || w.bigtable.rowsOf(poison) > sent
		})
		if running := w.bigtable.jobsIn(ledger.Running); len(running) > 1 {
			t.Fatalf("it has company:\n%s", w.bigtable.describeUnfinished())
		}
		p.end(syscall.SIGKILL)
	}
	w.expect(neighbour, ledger.Done)
	if job := w.expect(poison, ledger.Failed); !strings.Contains(job.Error, "worker died") {
		t.Errorf("unclear: %s", describe(job))
	}
}

func isExport(job simbq.Job) bool { return job.Export }

func (w *world) exports() []simbq.Job {
	return slices.DeleteFunc(w.bigquery.Jobs(), func(job simbq.Job) bool { return !job.Export })
}

func TestExportOutlivesItsWorkerAndKeepsItsSlot(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, 1, pipeline("export", "engine: export"), pipeline("a"))
			release := w.bigquery.Hold(isExport)
			first := w.startProcess(impatient)
			object := w.upload("export/1.csv", csvOf("k", 1, "x"))
			_, err := w.bigquery.Await(t.Context(), isExport)
			must(t, err)
			owner := w.bigtable.job(idOf(object)).Owner
			first.end(signal)

			waiting := w.upload("a/1.csv", csvOf("k", 1, "y"))
			w.startProcess(impatient)
			w.await(object, "re-attached", func(j *ledger.Job) bool { return j.State == ledger.Running && j.Owner != owner })
			release()
			job := w.expect(object, ledger.Done)
			w.expect(waiting, ledger.Done)
			if exports := w.exports(); len(exports) != 1 || exports[0].Error != "" || job.Steps[len(job.Steps)-1].ID != exports[0].ID {
				t.Errorf("exports %+v for steps %+v", exports, job.Steps)
			}
			w.expectAtMost(1)
			w.expectTable(testenv.Rows{"k0": {"export:v": "x", "a:v": "y"}})
		})
	}
}

func TestTimeoutCancelsTheBigQueryJob(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, pipeline("export", "engine: export", "timeout: 5s", "max_attempts: 1"))
	w.bigquery.Hold(func(job simbq.Job) bool { return job.Labels["jaguchi-step"] == "stage" })
	w.startWorker()
	w.expect(w.upload("export/1.csv", csvOf("k", 1, "x")), ledger.Failed)
	for _, job := range w.bigquery.Jobs() {
		if job.Ended.IsZero() {
			t.Errorf("%s is still running", job.ID)
		}
	}
}

func TestRateLimitsLowerTheJobCountAndCostNoAttempt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("export", "engine: export", "max_attempts: 1"))
	w.bigquery.Inject(simbq.Fault{At: simbq.AtRun, Reason: "rateLimitExceeded", Times: 2})
	w.startWorker()
	object := w.upload("export/1.csv", csvOf("k", 1, "x"))
	w.until("the limit falls", func() bool { limit := w.pool().Limit; return limit > 0 && limit < 3 })
	w.expect(object, ledger.Done)
}
