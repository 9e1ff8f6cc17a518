package bigquery

import (
	"errors"
	"testing"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
)

// manyRows is enough for several batches in each stream.
const (
	manyRows       = 40_000
	selectManyRows = "SELECT n AS rowkey, n AS v FROM UNNEST(GENERATE_ARRAY(1, 40000)) AS n"
)

func TestReadResumesBrokenStreams(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	j := trivialJob(w)
	j.pipeline.SQL = selectManyRows
	w.model.Inject(simbq.Fault{At: simbq.AtReadRows, Times: 3})
	w.model.Inject(simbq.Fault{At: simbq.AtReadRows, Reason: "rateLimitExceeded"})
	out, err := j.stream(t.Context(), w.engine)
	if err != nil || out.Good != manyRows || len(out.Cells) != manyRows || len(j.pressures) == 0 {
		t.Errorf("got %d rows, %d cells, pressure %q and %v; want each row once, and pressure", out.Good, len(out.Cells), j.pressures, err)
	}
}

func TestReadFailsRatherThanLoseRows(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	j := trivialJob(w)
	j.pipeline.SQL = selectManyRows

	w.model.Inject(simbq.Fault{At: simbq.AtReadRows, Reason: "stopped"})
	_, err := j.stream(t.Context(), w.engine)
	wantError(t, err, fault.ClassTransient, "rows of 40000")

	w.model.Inject(simbq.Fault{At: simbq.AtReadRows, Reason: "accessDenied"})
	_, err = j.stream(t.Context(), w.engine)
	wantError(t, err, fault.ClassPermanent, "PermissionDenied")

	staged, err := w.engine.Stage(t.Context(), j.attempt())
	must(t, err)
	plan, err := j.plan(staged)
	must(t, err)
	full := errors.New("the disk is full")
	if err := staged.Read(t.Context(), plan, func(*cells.Batch) error { return full }); !errors.Is(err, full) {
		t.Errorf("got %v, want emit's error", err)
	}
	j.wantSteps("stage-1 done")
}

func TestNoRows(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	j := w.newJob("rowkey,score\n")
	if out := j.agree(t, w.engine); out.Good != 0 {
		t.Errorf("got %v", out)
	}
}
