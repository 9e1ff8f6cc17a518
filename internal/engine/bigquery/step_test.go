package bigquery

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
)

func (w *world) mustExport(j *testJob) {
	w.t.Helper()
	out, err := j.export(w.t.Context(), w.engine)
	if err != nil || out.Good != 2 || len(out.Cells) != 2 {
		w.t.Fatalf("got %v, %v; want two rows exported", out, err)
	}
}

func TestReattachRunsEachStepOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	j := w.newJob(twoUsers + "too,many,fields\n")
	j.pipeline.MaxBadRows = 1
	steps := []string{stepStage, stepCheck, engine.StepExport}
	for _, step := range steps {
		running, release := w.dieDuring(j, step)
		if ended, err := w.engine.Ended(t.Context(), location, running.ID); ended || err != nil {
			t.Fatalf("%s: Ended = %v, %v while it runs", step, ended, err)
		}
		release()
	}
	opened := j.opened
	w.mustExport(j)
	w.mustExport(j) // as after a crash just before the job's own record

	j.wantSteps("stage-1 done", "check-1 done", "export-1 done")
	if jobs := w.model.Jobs(); len(jobs) != len(steps) || jobs[2].Labels[labelPipeline] != "users" || jobs[2].Labels[labelJob] != j.id {
		t.Errorf("BigQuery saw %v, want one labelled job a step", jobs)
	}
	if len(j.rejects) != 1 || j.rejects[0].Line != 4 || j.opened != opened {
		t.Errorf("the last attempt rejected %v and opened the upload %d times; want line 4, and never", j.rejects, j.opened-opened)
	}
	if j.steps[2].SlotMillis == 0 && j.steps[0].SlotMillis == 0 {
		t.Errorf("no statistics in %v", j.steps)
	}
}

func TestLostTableIsStagedAgainAfterTheRunningExport(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	j := w.newJob(twoUsers)
	running, release := w.dieDuring(j, engine.StepExport)
	release()
	w.awaitEnd(running.ID)
	must(t, w.engine.Cleanup(t.Context(), j.id))
	w.mustExport(j)
	j.wantSteps("stage-1 done", "check-1 done", "export-1 done", "stage-2 done", "check-2 done")
}

func TestForgottenJobsRunAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	j := w.newJob(twoUsers)
	w.dieDuring(j, engine.StepExport)
	w.restartModel(simbq.Options{})
	w.mustExport(j)
	j.wantSteps("stage-1 done", "check-1 done", "export-1 failed", "stage-2 done", "check-2 done", "export-2 done")
}

func TestChangedSQLIsStagedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	j := w.newJob(twoUsers)
	_, release := w.dieDuring(j, stepStage)
	release()
	j.pipeline.SQL = "SELECT * FROM upload WHERE rowkey = 'a'"
	if out, err := j.stream(t.Context(), w.engine); err != nil || out.Good != 1 {
		t.Errorf("got %v, %v; want the new query's one row", out, err)
	}
	j.wantSteps("stage-1 done", "stage-2 done")
}

func TestCancelledExportMovesToTheNextID(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	j := w.newJob(twoUsers)
	running, release := w.dieDuring(j, engine.StepExport)
	w.model.Inject(simbq.Fault{At: simbq.AtCancel, Reason: "backendError"})
	must(t, w.engine.Cancel(t.Context(), location, running.ID))
	if job := w.model.Jobs()[2]; job.Reason != reasonStopped || len(w.ReadTable("serving", j.id)) != 0 {
		t.Fatalf("after Cancel the job is %v, and the table holds %v", job, w.ReadTable("serving", j.id))
	}
	release()
	w.mustExport(j)
	j.wantSteps("stage-1 done", "check-1 done", "export-1 failed", "export-2 done")
}

func TestExportCancelledTooLateIsDone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	j := w.newJob(twoUsers)
	running, release := w.dieDuring(j, engine.StepExport)
	release()
	w.awaitEnd(running.ID)
	must(t, w.engine.Cancel(t.Context(), location, running.ID))
	j.steps[2].State = engine.StepFailed
	w.mustExport(j)
	j.wantSteps("stage-1 done", "check-1 done", "export-1 done")
}

// A worker freezes between naming its export and submitting it.
func TestUsedUpIDCannotBeSubmitted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	j := w.newJob(twoUsers)
	j.pipeline.Input.Files, j.pipeline.SQL = config.FilesNone, ownExport(j, "overwrite = true", "SELECT 'a' AS rowkey, 'x' AS f")
	job, lostSlot := j.attempt(), errors.New("the slot is lost")
	job.Record = func(ctx context.Context, step engine.Step) error {
		if len(j.steps) > 0 {
			return lostSlot
		}
		if ended, err := w.engine.Ended(ctx, step.Location, step.ID); !ended || err != nil {
			t.Errorf("Ended = %v, %v for a job that does not exist", ended, err)
		}
		return j.record(ctx, step)
	}
	if err := w.engine.RunStatement(t.Context(), job); !errors.Is(err, lostSlot) || w.count(engine.StepExport) != 0 {
		t.Fatalf("the woken worker got %v, and ran %d exports", err, w.count(engine.StepExport))
	}
	must(t, w.engine.RunStatement(t.Context(), j.attempt()))
	j.wantSteps("export-1 failed", "export-2 done")

	must(t, w.engine.Cancel(t.Context(), location, "never-submitted"))
	if w.count(stepVoid) != 2 {
		t.Errorf("Cancel left the ID of a missing job free: %v", w.model.Jobs())
	}
}

func trivialJob(w *world) *testJob {
	j := w.newJob("")
	j.pipeline.Input.Files, j.pipeline.SQL = config.FilesNone, "SELECT 'a' AS rowkey, 1 AS n"
	return j
}

func TestErrorReasons(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	for class, reasons := range map[fault.Class][]string{
		fault.ClassTransient: {"backendError", "internalError", "jobBackendError", "jobInternalError", "tableUnavailable"},
		fault.ClassOverload:  {"rateLimitExceeded", "jobRateLimitExceeded", "quotaExceeded"},
		fault.ClassPermanent: {"resourcesExceeded", "responseTooLarge", "timeout", "invalid", "invalidQuery", "accessDenied", "billingNotEnabled", "blocked", "notFound"},
	} {
		for _, reason := range reasons {
			for _, at := range []simbq.Point{simbq.AtRun, simbq.AtInsert} {
				j := trivialJob(w)
				t.Run(fmt.Sprint(reason, " at ", at), func(t *testing.T) {
					t.Parallel()
					j.t = t
					w.model.Inject(simbq.Fault{At: at, Reason: reason, Match: func(job simbq.Job) bool { return job.Labels[labelJob] == j.id }})
					_, err := w.engine.Stage(t.Context(), j.attempt())
					if pressed := len(j.pressures) > 0; class == fault.ClassOverload && !pressed {
						t.Error("no pressure was reported")
					}
					if at == simbq.AtInsert && class != fault.ClassPermanent && reason != reasonQuota {
						must(t, err)
						j.wantSteps("stage-1 done")
						return
					}
					wantError(t, err, class, reason)
					j.wantSteps("stage-1 failed")
					_, err = w.engine.Stage(t.Context(), j.attempt())
					must(t, err)
					j.wantSteps("stage-1 failed", "stage-2 done")
				})
			}
		}
	}
}

func TestUncertainCallsKeepTheID(t *testing.T) {
	t.Parallel()
	for name, faults := range map[string][]simbq.Fault{
		"bare 503":            {{At: simbq.AtInsert}},
		"lost reply":          {{At: simbq.AtInsertReply}},
		"lost, then refused":  {{At: simbq.AtInsertReply}, {At: simbq.AtInsert, Reason: reasonQuota, Match: secondTime()}},
		"polling has trouble": {{At: simbq.AtInsertReply}, {At: simbq.AtGet}, {At: simbq.AtGet, Reason: "rateLimitExceeded"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, simbq.Options{})
			for _, f := range faults {
				w.model.Inject(f)
			}
			j := trivialJob(w)
			_, err := w.engine.Stage(t.Context(), j.attempt())
			must(t, err)
			if j.wantSteps("stage-1 done"); len(w.model.Jobs()) != 1 {
				t.Errorf("BigQuery saw %v, want one job", w.model.Jobs())
			}
		})
	}
}

func secondTime() func(simbq.Job) bool {
	calls := 0
	return func(simbq.Job) bool { calls++; return calls == 2 }
}

func TestOutageLeavesTheStepRunning(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	w.engine.patience = 1
	w.model.Inject(simbq.Fault{At: simbq.AtInsertReply})
	j := trivialJob(w)
	_, err := w.engine.Stage(t.Context(), j.attempt())
	wantError(t, err, fault.ClassTransient, "HTTP 503")
	j.wantSteps("stage-1 running")
	_, err = w.engine.Stage(t.Context(), j.attempt())
	must(t, err)
	j.wantSteps("stage-1 done")
}

func TestWaitingForSlotsIsPressure(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{Slots: 1})
	hog, release := w.dieDuring(trivialJob(w), stepStage)
	_, err := w.model.Await(t.Context(), func(job simbq.Job) bool { return job.ID == hog.ID && !job.Started.IsZero() })
	must(t, err)
	w.engine.starvedAfter = 1e7
	j := trivialJob(w)
	job := j.attempt()
	job.Pressure = func(string) { release() } // nothing else frees the slot
	_, err = w.engine.Stage(t.Context(), job)
	must(t, err)
	if j.steps[0].QueueMillis == 0 {
		t.Errorf("no queue time in %v", j.steps)
	}
}

func TestBadSQLFailsOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	for sql, want := range map[string]string{
		"SELECT nope FROM upload":             "nope",
		"SELECT 'a":                           "Syntax error",
		"SELECT 1 AS a; SELECT * FROM upload": "destinationTable cannot be set",
		"DELETE FROM crm.users WHERE TRUE":    "destinationTable cannot be set",
	} {
		j := w.newJob(twoUsers)
		j.pipeline.SQL = sql
		_, err := w.engine.Stage(t.Context(), j.attempt())
		wantError(t, err, fault.ClassPermanent, want)
		if j.wantSteps("stage-1 failed"); j.steps[0].Error == "" {
			t.Errorf("%s: the step has no message", sql)
		}
	}
}

func TestTablesExpireAndCleanupLeavesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	j := w.newJob(twoUsers)
	w.mustExport(j)
	api, err := w.engine.clients.BigQuery()
	must(t, err)
	for _, step := range []string{stepStage, stepCheck} {
		ref := tableOf(w.engine.config, j.id, step)
		if table, err := api.Tables.Get(ref.ProjectId, ref.DatasetId, ref.TableId).Do(); err != nil || table.ExpirationTime == 0 {
			t.Errorf("the %s table is %v, %v; want one that expires", step, table, err)
		}
	}
	for range 2 {
		must(t, w.engine.Cleanup(t.Context(), j.id))
	}
	for object, err := range w.Buckets.List(t.Context(), blob.Ref{Bucket: "state", Name: "files/"}) {
		t.Errorf("left behind: %v, %v", object, err)
	}
	if tables := w.model.Tables(); tables != nil {
		t.Errorf("left behind: %v", tables)
	}
}
