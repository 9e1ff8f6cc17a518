package worker_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

// onEachEngine runs a test on a world whose one pipeline is named after its engine.
func onEachEngine(t *testing.T, test func(t *testing.T, w *world, engine string), settings ...string) {
	t.Parallel()
	for _, engine := range []string{"duckdb", "bigquery", "export"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, 3, pipeline(engine, append([]string{"engine: " + engine}, settings...)...)), engine)
		})
	}
}

func TestMessageIsHeldUntilEveryJobIsFinal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("a"), strings.Replace(pipeline("b"), "uploads/b/", "uploads/a/", 1))
	_, err := w.Pause(t.Context(), "b")
	must(t, err)
	w.startWorker(withShortLease)
	object := w.put("a/1.csv", csvOf("k", 1, "x"))
	message := w.notify(object)
	w.expect(object, ledger.Done)
	w.awaitRenewals(2)
	if w.PubSubServer.Message(message).Acks > 0 {
		t.Fatal("acknowledged while pipeline b had not run")
	}
	_, err = w.Resume(t.Context(), "b")
	must(t, err)
	w.awaitAllAcked()
	w.expectTable(testenv.Rows{"k0": {"a:v": "x", "b:v": "x"}})
}

func TestLedgerOutageCostsNoMessageAndNoAttempt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("a"))
	stalled, release := w.bigtable.stallAfter(0)
	w.startWorker(withShortLease)
	running := w.upload("a/running.csv", csvOf("k", 1, "x"))
	w.until("the job writes", stalled)

	w.bigtable.outages.Add(1)
	arriving := w.upload("a/arriving.csv", csvOf("l", 1, "y"))
	start := time.Now()
	w.until("the outage has outlasted the lease", func() bool { return time.Since(start) > 2*shortLease })
	for _, message := range w.PubSubServer.Messages() {
		for _, extension := range message.Modacks {
			if extension.AckDeadline == 0 || message.Acks > 0 {
				t.Fatalf("message %s was given up: %+v", message.ID, message)
			}
		}
	}

	release()
	w.bigtable.outages.Add(-1)
	for _, object := range []blob.Object{running, arriving} {
		if job := w.expect(object, ledger.Done); job.Attempts != 1 {
			t.Errorf("the outage cost an attempt: %s", describe(job))
		}
	}
}

// versions returns every cell of the live table, old ones included.
func (w *world) versions() (cells []string) {
	client, err := w.Bigtable("serving", "")
	must(w.t, err)
	must(w.t, client.Open(liveTable).ReadRows(w.t.Context(), bigtable.InfiniteRange(""), func(row bigtable.Row) bool {
		for _, items := range row {
			for _, item := range items {
				cells = append(cells, fmt.Sprintf("%s %s@%d=%s", item.Row, item.Column, item.Timestamp, item.Value))
			}
		}
		return true
	}))
	return cells
}

func TestRepeatsAreHarmless(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w *world, engine string) {
		w.startWorker()
		w.startWorker()
		object := w.put(engine+"/1.csv", csvOf("k", 1, "x"))
		for range 2 { // while it runs, and once it is done
			for range 5 {
				w.notify(object)
			}
			w.awaitAllAcked()
		}
		if job, rows := w.expect(object, ledger.Done), w.bigtable.rowsOf(object); rows != 1 || job.Attempts != 1 {
			t.Errorf("%d rows written by %s", rows, describe(job))
		}

		_, err := w.Retry(t.Context(), idOf(object), true)
		must(t, err)
		w.expect(object, ledger.Done)
		want := fmt.Sprintf("[k0 %s:v@%d=x]", engine, microsOf(object))
		if got, rows := fmt.Sprint(w.versions()), w.bigtable.rowsOf(object); got != want || rows != 2 {
			t.Errorf("after %d writes the table has %s, want %s", rows, got, want)
		}
	})
}

func TestNewestUploadWinsInAnyOrder(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w *world, engine string) {
		uploads := []blob.Object{
			w.put(engine+"/same.csv", "rowkey,v\na,1\nb,1\nc,1\nd,1\n"),
			w.put(engine+"/other.csv", "rowkey,v\nb,2\nc,2\nd,2\n"),
			w.put(engine+"/same.csv", "rowkey,v\nc,3\nd,\n"), // a new generation
		}
		w.startWorker()
		for _, i := range []int{2, 0, 1} {
			w.notify(uploads[i])
			w.expect(uploads[i], ledger.Done)
		}
		column := engine + ":v"
		w.expectTable(testenv.Rows{"a": {column: "1"}, "b": {column: "2"}, "c": {column: "3"}, "d": {column: ""}})
	})
}

func TestBadFileWritesNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w *world, engine string) {
		w.startWorker()
		good := csvOf("k", 3000, "x")
		for i, bad := range []struct{ lastLine, cause string }{
			{"too,many,fields\n", "3002"},
			{"k7,different\n", "k7"},
			{",no key\n", "key"},
			{"k,\xff\xfe\xfd\n", "input.charset"},
		} {
			job := w.expect(w.upload(fmt.Sprintf("%s/%d.csv", engine, i), good+bad.lastLine), ledger.Failed)
			if !strings.Contains(job.Error, bad.cause) || job.Attempts != 1 {
				t.Errorf("want one attempt and an error naming %q, got %s", bad.cause, describe(job))
			}
		}
		if batches := w.bigtable.log(); len(batches) > 0 {
			t.Errorf("%d batches reached the table", len(batches))
		}
	})
}

func TestToleratedBadRowsAreReported(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w *world, engine string) {
		w.startWorker()
		job := w.expect(w.upload(engine+"/1.csv", "rowkey,v\na,1\nragged,1,2\n,keyless\nb,2\n"), ledger.Done)
		w.expectTable(testenv.Rows{"a": {engine + ":v": "1"}, "b": {engine + ":v": "2"}})

		ref, err := blob.ParseURL(job.BadRowsFile)
		must(t, err)
		store, err := w.Store()
		must(t, err)
		file, err := store.Open(t.Context(), ref)
		must(t, err)
		defer file.Close()
		report, err := io.ReadAll(file)
		must(t, err)
		if job.Rows != 2 || job.BadRows != 2 || strings.Count(string(report), "\n") != 2 {
			t.Errorf("%d rows, %d bad, and the report:\n%s", job.Rows, job.BadRows, report)
		}
	}, "max_bad_rows: 2")
}

func TestFailingTableUsesUpAttemptsAndRetryReplays(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("a", "max_attempts: 2", "timeout: 1s"))
	_, release := w.bigtable.stallAfter(0)
	stop := w.startWorker()
	object := w.upload("a/1.csv", csvOf("k", 1, "x"))
	if job := w.expect(object, ledger.Failed); job.Attempts != 2 || !strings.Contains(job.Error, "timed out") {
		t.Fatalf("want two attempts that timed out, got %s", describe(job))
	}
	w.awaitAllAcked()

	release()
	stop()
	w.configure(3, pipeline("a"))
	w.startWorker()
	_, err := w.Retry(t.Context(), idOf(object), false)
	must(t, err)
	w.expect(object, ledger.Done)
}

func TestRefusedWritesCostNoAttempt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("a", "max_attempts: 1"))
	w.bigtable.beforeWrites(func(context.Context, write) error {
		if len(w.bigtable.log()) < 5 {
			return status.Error(codes.ResourceExhausted, "full")
		}
		return nil
	})
	w.startWorker()
	w.expect(w.upload("a/1.csv", csvOf("k", 1, "x")), ledger.Done)
	w.expectTable(testenv.Rows{"k0": {"a:v": "x"}})
}
