// Package stage does all that comes before a write: it reads an upload, runs
// the pipeline's SQL on its engine, checks the result and keeps it.
package stage

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/bigquery"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/spool"
)

// Input is an upload to stage.
type Input struct {
	// Job is the request, and what a BigQuery engine also needs. Run sets its Reject and wraps its Record.
	Job      *bigquery.Job
	BigQuery *bigquery.Engine
	Uploaded time.Time
	// Fit checks the plan against the destination table. It is nil for a preview.
	Fit func(context.Context, *cells.Plan) error
	// Sample is how many of the first rows to keep in their order, for a
	// preview. With any, even an export's rows are read and checked here.
	Sample int
}

// Staged is a checked result.
type Staged struct {
	Schema []cells.Field
	// Plan is nil for a user's own EXPORT DATA statement.
	Plan *cells.Plan
	// Rows has one row for each key and timestamp.
	Rows   *spool.Spool
	Sample []cells.Row
	// Good counts the rows that passed, repeats included.
	Good int64
	Bad  BadRows
	// Export has BigQuery write the rows. It is nil unless the engine is export.
	Export func(context.Context) error

	result engine.Result
}

// Run stages an upload. Even with an error it returns a Staged, which holds
// the bad rows found so far and must be closed.
func Run(ctx context.Context, in Input) (*Staged, error) {
	pipeline := in.Job.Pipeline
	s := &Staged{Rows: spool.New(in.Job.Scratch)}
	if pipeline.Mode != config.ModeSnapshot { // a row left out of a snapshot would be deleted
		s.Bad.allowed = pipeline.MaxBadRows
	}
	in.Job.Reject = s.Bad.reject
	record, refused := in.Job.Record, false
	in.Job.Record = func(ctx context.Context, step engine.Step) error {
		// A file that has already failed is not worth a query, and must not reach an export.
		if err := s.Bad.verdict(); err != nil && step.State == engine.StepRunning {
			refused = true
			return err
		}
		return record(ctx, step)
	}

	if pipeline.OwnStatement {
		s.Export = func(ctx context.Context) error { return in.BigQuery.RunStatement(ctx, in.Job) }
		return s, nil
	}
	err := s.readAndCheck(ctx, in)
	if err == nil || s.Bad.stopped || refused {
		if err = s.Bad.locate(ctx, s.result); err == nil {
			err = s.Bad.verdict()
		}
	} else if verdict := s.Bad.verdict(); verdict != nil && fault.ClassOf(err) == fault.ClassPermanent {
		// The rows that were left out may be why a column is missing.
		err = fault.Permanentf("%w; also, %w", verdict, err)
	}
	if s.Export == nil {
		// Give back the engine's memory before a write that may take hours.
		err = errors.Join(err, s.closeResult())
	}
	return s, err
}

func (s *Staged) readAndCheck(ctx context.Context, in Input) (err error) {
	pipeline := in.Job.Pipeline
	var table *bigquery.Staged
	if pipeline.Engine == config.EngineDuckDB {
		s.result, err = duckdb.Query(ctx, in.Job.Request)
	} else if table, err = in.BigQuery.Stage(ctx, in.Job); err == nil {
		s.result = table
	}
	if err != nil {
		return err
	}

	s.Schema = s.result.Schema()
	if s.Plan, err = cells.Compile(s.Schema, pipeline, in.Job.Captures, in.Uploaded); err != nil {
		return err
	}
	// A file whose columns have moved must give the same rows.
	slices.SortFunc(s.Plan.Columns, func(a, b cells.Column) int { return strings.Compare(a.String(), b.String()) })
	if in.Fit != nil {
		if err := in.Fit(ctx, s.Plan); err != nil {
			return err
		}
	}

	if pipeline.Engine == config.EngineExport && in.Sample == 0 {
		s.Export = func(ctx context.Context) error { return table.Export(ctx, s.Plan) }
		unread := s.Bad.Count
		var bad int64
		s.Good, bad, err = table.Check(ctx, s.Plan)
		s.Bad.Count = max(s.Bad.Count, unread+bad)
		return err
	}
	if err := s.fill(ctx, in.Sample); err != nil {
		return err
	}
	return s.settleDuplicates(ctx)
}

func (s *Staged) closeResult() error {
	result := s.result
	if s.result = nil; result == nil {
		return nil
	}
	return result.Close()
}

// Close frees what is staged on the worker.
func (s *Staged) Close() error { return errors.Join(s.closeResult(), s.Rows.Close()) }
