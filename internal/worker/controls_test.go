package worker_test

import (
	"strings"
	"testing"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

func TestPauseFreesTheSlotAndResumeContinues(t *testing.T) {
	t.Parallel()
	const rows = 40_000
	w := newWorld(t, 1, pipeline("a", "max_attempts: 1"))
	stalled, release := w.bigtable.stallAfter(rows / 2)
	w.startWorker()
	w.startWorker()
	object := w.upload("a/big.csv", csvOf("k", rows, "x"))
	w.until("half is written", stalled)
	written := w.awaitCheckpoint(object)

	_, err := w.Pause(t.Context(), "default")
	must(t, err)
	w.await(object, "paused", func(j *ledger.Job) bool { return j.State == ledger.Queued })
	w.until("its slot is free", func() bool { return len(w.pool().Slots) == 0 })
	release()
	before := w.bigtable.rowsOf(object)
	w.awaitRenewals(1)
	if sent := w.bigtable.rowsOf(object) - before; sent > 0 {
		t.Fatalf("%d rows were written during the pause", sent)
	}

	_, err = w.Resume(t.Context(), "default")
	must(t, err)
	if job := w.expect(object, ledger.Done); job.Attempts != 1 {
		t.Errorf("the pause cost an attempt: %s", describe(job))
	}
	w.expectResumed(object, rows, written, before)
}

func TestCancelEndsRunningAndWaitingJobs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, pipeline("a"))
	stalled, _ := w.bigtable.stallAfter(0)
	w.startWorker()
	running := w.upload("a/running.csv", csvOf("k", 1, "x"))
	w.until("it writes", stalled)
	waiting := w.upload("a/waiting.csv", csvOf("k", 1, "y"))
	w.awaitRecorded(waiting)

	for _, id := range []string{idOf(waiting), idOf(running)} {
		_, err := w.Cancel(t.Context(), id)
		must(t, err)
	}
	w.expect(running, ledger.Cancelled)
	w.expect(waiting, ledger.Cancelled)
	w.awaitAllAcked()
	w.expectTable(testenv.Rows{})
}

func TestPauseLetsAnExportFinishAndCancelStopsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, pipeline("export", "engine: export"))
	release := w.bigquery.Hold(isExport)
	w.startWorker()
	finishing, cancelled := w.upload("export/1.csv", csvOf("one", 1, "x")), w.upload("export/2.csv", csvOf("two", 1, "x"))
	w.until("both export", func() bool { return len(w.exports()) == 2 })

	change, err := w.Pause(t.Context(), "export")
	must(t, err)
	if len(change.Notes) != 2 || !strings.Contains(change.Notes[0], "will finish") {
		t.Errorf("pause said %q", change.Notes)
	}
	_, err = w.Cancel(t.Context(), idOf(cancelled))
	must(t, err)
	w.expect(cancelled, ledger.Cancelled)
	release()
	w.expect(finishing, ledger.Done)
	w.expectTable(testenv.Rows{"one0": {"export:v": "x"}})
	w.until("the slots are free", func() bool { return len(w.pool().Slots) == 0 })
}
