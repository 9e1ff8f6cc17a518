package worker_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/worker"
)

var stuckUploads = flag.Int("stuck", 600, "uploads for the stuck pipeline; the workers' window is half as many")

// announce publishes uploads that the test never lets run, so they need not exist.
func (w *world) announce(pipeline string, from, to int) {
	for i := from; i < to; i++ {
		w.PubSubServer.Publish(topic, fmt.Appendf(nil, `{"bucket":"uploads","name":"%s/%d.csv","generation":1}`, pipeline, i), nil)
	}
}

func TestStuckPipelineBlocksNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("stuck"), pipeline("a"))
	_, err := w.Pause(t.Context(), "stuck")
	must(t, err)
	w.announce("stuck", 0, *stuckUploads)
	behind := w.upload("a/1.csv", csvOf("k", 1, "x"))
	w.startWorker(func(o *worker.Options) { o.Window = *stuckUploads / 2 })
	w.expect(behind, ledger.Done)
	w.until("every stuck upload is recorded", func() bool { return w.bigtable.recorded() == *stuckUploads+1 })
	w.expect(w.upload("a/2.csv", csvOf("k", 1, "x")), ledger.Done)
}

func TestLedgerTrafficDoesNotGrowWithBacklogOrHistory(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, pipeline("a"), pipeline("export", "engine: export"))
	w.bigquery.Hold(isExport)
	w.startWorker(withShortLease)
	w.upload("export/endless.csv", csvOf("k", 1, "x"))
	w.until("the one slot is taken", func() bool { return len(w.exports()) > 0 })

	var jobs int
	// rowsWith returns the state table's traffic over two leases, with n jobs waiting and n finished.
	rowsWith := func(n int) int64 {
		w.announce("a", jobs, n)
		w.announce("unmatched", jobs, n)
		jobs = n
		w.until("all are recorded", func() bool { return w.bigtable.recorded() == 2*n+1 })
		w.awaitRenewals(4)
		before := w.bigtable.ledgerRows.Load()
		w.awaitRenewals(8)
		return w.bigtable.ledgerRows.Load() - before
	}
	few, many := rowsWith(200), rowsWith(1000)
	t.Logf("rows read or written over two leases: %d with 400 jobs, %d with 2,000", few, many)
	if many > 2*few { // the sweep passes once to three times in that span
		t.Errorf("five times the jobs took the traffic from %d to %d rows", few, many)
	}
}
