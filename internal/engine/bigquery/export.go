package bigquery

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
)

// Check finds the bad rows in SQL and passes each to the job's Reject. Exact
// repeats are good; rows that disagree about a cell are all bad.
func (s *Staged) Check(ctx context.Context, plan *cells.Plan) (goodRows, badRows int64, err error) {
	a := s.attempt
	sql, err := newExportSQL(a.config, a.job.Pipeline, plan, s.table.TableReference)
	if err != nil {
		return 0, 0, err
	}
	query := &bq.JobConfigurationQuery{Query: sql.check()}
	if plan.Timestamp != nil {
		// The limit moves with the clock. As a parameter it stays out of the digest.
		bind(query, oldestParameter, "INT64", strconv.FormatInt(plan.OldestMicros, 10))
	}
	stage, _ := a.latest(stepStage)
	bad, err := a.fill(ctx, task{stepCheck, query, digest(query.Query, stage.ID)})
	if err != nil {
		return 0, 0, err
	}
	s.clean = bad.NumRows == 0
	report := []cells.Source{{Path: []string{"rowkey"}, Type: cells.Bytes}, {Path: []string{"cause"}, Type: cells.String}}
	err = a.read(ctx, bad, report, func(batch *cells.Batch) error {
		keys, causes := batch.Vectors[0].Bytes, batch.Vectors[1].Bytes
		for i := range batch.Rows {
			if err := a.job.Reject(engine.BadRow{Key: string(keys[i]), Cause: string(causes[i])}); err != nil {
				return err
			}
		}
		return nil
	})
	return int64(s.table.NumRows - bad.NumRows), int64(bad.NumRows), err
}

// Export has BigQuery write the good rows to Bigtable, unless it already has.
func (s *Staged) Export(ctx context.Context, plan *cells.Plan) error {
	a := s.attempt
	sql, err := newExportSQL(a.config, a.job.Pipeline, plan, s.table.TableReference)
	if err != nil {
		return err
	}
	return a.export(ctx, &bq.JobConfigurationQuery{Query: sql.export(s.clean)})
}

// RunStatement runs a pipeline's own EXPORT DATA statement, unless an earlier attempt has.
func (e *Engine) RunStatement(ctx context.Context, job *Job) error {
	a := e.attempt(job)
	if readsUpload(job.Pipeline) {
		if _, err := a.stage(ctx, copyUpload); err != nil {
			return err
		}
	}
	query := &bq.JobConfigurationQuery{Query: ownStatement(job.Pipeline, tableOf(e.config, job.ID, stepStage))}
	bindCaptures(query, job.Captures)
	return a.export(ctx, query)
}

func (a *attempt) export(ctx context.Context, query *bq.JobConfigurationQuery) error {
	switch step, _ := a.latest(engine.StepExport); step.State {
	case engine.StepDone:
		return nil
	case engine.StepFailed:
		// An export that was cancelled too late is recorded as failed, but is complete.
		if job, err := a.find(ctx, step); err == nil && isOver(job) && !isVoid(job) && verdict(job) == nil {
			step.State, step.Error = engine.StepDone, ""
			return a.record(ctx, withStatistics(step, job))
		}
	}
	_, err := a.run(ctx, task{engine.StepExport, query, digest(query.Query)})
	return err
}

var uploadWord = regexp.MustCompile(`(?i)\bupload\b`)

func readsUpload(p *config.Pipeline) bool {
	return p.Input.Files != config.FilesNone && uploadWord.MatchString(p.SQL)
}

// ownStatement gives the statement its `upload` as a stored table, since Google
// does not say that an export may read an external one. The two share a line, so
// that BigQuery's messages count lines as the user's file does.
func ownStatement(p *config.Pipeline, staged *bq.TableReference) string {
	if !readsUpload(p) {
		return p.SQL
	}
	return "CREATE TEMP TABLE upload AS SELECT * FROM " + tableName(staged) + "; " + p.SQL
}

var terminated = regexp.MustCompile(`;(\s|--.*|#.*)*$`)

// Statements returns the SQL that a pipeline sends to BigQuery for an upload,
// and contacts nothing. result is the schema of the pipeline's query, which only
// a generated export needs; if it is nil, a comment stands in for that SQL.
func Statements(cfg *config.Config, p *config.Pipeline, captures config.Captures, result []cells.Field, uploaded time.Time) (string, error) {
	var out strings.Builder
	show := func(comment, sql string) {
		if sql = strings.TrimSpace(sql); !terminated.MatchString(sql) {
			sql += "\n;" // on its own line, in case the last one ends in a comment
		}
		fmt.Fprintf(&out, "-- %s\n%s\n\n", comment, sql)
	}
	for _, name := range slices.Sorted(maps.Keys(captures)) {
		fmt.Fprintf(&out, "-- @%s = %s\n", name, stringLiteral(captures[name]))
	}
	staged := tableOf(cfg, "JOB", stepStage)
	switch stage := "stage: into " + tableName(staged); {
	case p.OwnStatement && !readsUpload(p):
	case p.OwnStatement || p.SQL == "":
		show(stage, copyUpload)
	default:
		show(stage, p.SQL)
	}
	switch {
	case p.OwnStatement:
		show("export", ownStatement(p, staged))
	case p.Engine != config.EngineExport:
	case result == nil:
		out.WriteString("-- The check and the export depend on the columns of that query.\n")
	default:
		plan, err := cells.Compile(result, p, captures, uploaded)
		if err != nil {
			return "", err
		}
		sql, err := newExportSQL(cfg, p, plan, staged)
		if err != nil {
			return "", err
		}
		show("check: the bad rows, into "+tableName(tableOf(cfg, "JOB", stepCheck)), sql.check())
		show("export: if there are no bad rows", sql.export(true))
		if p.MaxBadRows > 0 {
			show("export: if there are some, within max_bad_rows", sql.export(false))
		}
	}
	return strings.TrimSpace(out.String()) + "\n", nil
}
