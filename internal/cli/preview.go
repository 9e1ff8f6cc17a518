package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/bigquery"
	"github.com/jaguchi/jaguchi/internal/scratch"
	"github.com/jaguchi/jaguchi/internal/snapshot"
	"github.com/jaguchi/jaguchi/internal/stage"
	"github.com/jaguchi/jaguchi/internal/upload"
)

func (a *app) previewCommand() *cobra.Command {
	p := &preview{app: a}
	cmd := &cobra.Command{
		Use:   "preview PIPELINE FILE",
		Short: "Read, stage and check a file, and show its first cells; write nothing",
		Long: `Read, stage and check a file as a job would, and show its first cells. No table is
written or looked at. FILE is a path or a gs:// URL.

A path needs no connection, unless the pipeline runs on BigQuery or is a snapshot,
which is compared with its series. Add --local to keep those off Google Cloud too.`,
		Example: `  jaguchi preview profiles today.csv
  jaguchi preview --local audiences list.txt --capture segment=sports
  jaguchi preview segments today.csv --sql`,
		Args:              takes(2, 2),
		ValidArgsFunction: a.completeName(a.pipelineNames),
		RunE:              func(cmd *cobra.Command, args []string) error { return p.run(cmd.Context(), args[0], args[1]) },
	}
	cmd.Flags().BoolVar(&p.sql, "sql", false, "print the pipeline's statements instead, with no connection")
	cmd.Flags().IntVar(&p.rows, "rows", 10, "show the cells of the first `N` rows")
	cmd.Flags().StringToStringVar(&p.captures, "capture", nil, "a capture's `NAME=VALUE`, where the file's path does not give it")
	return cmd
}

type preview struct {
	*app
	sql      bool
	rows     int
	captures map[string]string
	request  engine.Request
}

type previewResult struct {
	Rows         int64           `json:"rows"`
	Cells        []previewCell   `json:"cells"`
	BadRows      int64           `json:"bad_rows"`
	FirstBadRows []engine.BadRow `json:"first_bad_rows,omitempty"`
	Snapshot     *snapshot.Diff  `json:"snapshot,omitempty"`
	Error        string          `json:"error,omitempty"`
}

type previewCell struct {
	Key    string `json:"key"`
	Column string `json:"column"`
	Value  string `json:"value"`
	Delete bool   `json:"delete,omitempty"`
	// Timestamp is set where the row has its own.
	Timestamp time.Time `json:"timestamp,omitzero"`
}

func (p *preview) run(ctx context.Context, pipelineName, file string) (err error) {
	if p.rows < 1 {
		return misusef("--rows must be at least 1")
	}
	if p.request.Pipeline, err = p.pipeline(pipelineName); err != nil {
		return err
	}
	if err := p.findInput(ctx, file); err != nil {
		return err
	}
	if p.request.Scratch, err = scratch.New("", scratch.DefaultLimit); err != nil {
		return err
	}
	p.closers = append(p.closers, p.request.Scratch.Remove)
	if p.sql {
		return p.showSQL(ctx)
	}
	if p.request.Pipeline.OwnStatement {
		return errors.New("a pipeline's own EXPORT DATA statement cannot run without writing; --sql prints it")
	}

	var clients *cloud.Clients
	if p.request.Pipeline.Engine != config.EngineDuckDB {
		if clients, err = p.clients(ctx); err == nil && p.local {
			p.noteModel(p.request.Pipeline)
			err = p.modelBigQuery()
		}
		if err != nil {
			return err
		}
	}
	staged, err := p.stage(ctx, clients)
	result := previewResult{Cells: []previewCell{}, BadRows: staged.Bad.Count, FirstBadRows: staged.Bad.First(p.rows)}
	if err == nil {
		result.Rows, result.Cells = staged.Good, cellsOf(staged)
		if p.request.Pipeline.Mode == config.ModeSnapshot {
			result.Snapshot, err = p.compare(ctx, staged)
		}
	}
	if err != nil {
		result.Error = err.Error()
	}
	return errors.Join(err, show(p.app, result, result.print))
}

// stage runs the job's own staging. Clients is nil for the duckdb engine.
func (p *preview) stage(ctx context.Context, clients *cloud.Clients) (*stage.Staged, error) {
	in := stage.Input{
		Job: &bigquery.Job{
			Request:  p.request,
			ID:       "preview-" + strconv.FormatInt(time.Now().UnixNano(), 36),
			Record:   func(context.Context, engine.Step) error { return nil },
			Pressure: func(string) {},
		},
		Uploaded: time.Now(),
		Sample:   p.rows,
	}
	if clients != nil {
		in.BigQuery = bigquery.New(clients, p.cfg)
		p.closers = append(p.closers, func() error {
			ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
			defer cancel()
			return in.BigQuery.Cleanup(ctx, in.Job.ID)
		})
	}
	staged, err := stage.Run(ctx, in)
	p.closers = append(p.closers, staged.Close)
	return staged, err
}

func (p *preview) compare(ctx context.Context, staged *stage.Staged) (*snapshot.Diff, error) {
	operator, err := p.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("compare with the series (--local uses the embedded one): %w", err)
	}
	request := p.request
	series, err := operator.Ledger.Series(ctx, upload.Series(request.Pipeline, request.Captures))
	if err != nil {
		return nil, err
	}
	store, err := operator.Clients.Store()
	if err != nil {
		return nil, err
	}
	diff, err := snapshot.Compare(ctx, snapshot.Input{
		Pipeline: request.Pipeline, Plan: staged.Plan, Rows: staged.Rows, Series: series, Store: store, Scratch: request.Scratch,
	})
	if err != nil {
		return nil, err
	}
	return diff, errors.Join(diff.Guard(), diff.Close())
}

func (p *preview) showSQL(ctx context.Context) (err error) {
	pipeline := p.request.Pipeline
	sql := cmp.Or(pipeline.SQL, "SELECT * FROM upload")
	if pipeline.Engine != config.EngineDuckDB {
		var schema []cells.Field
		if pipeline.Engine == config.EngineExport && !pipeline.OwnStatement {
			if schema, err = p.modelSchema(ctx); err != nil {
				p.notef("The export depends on the query's columns, which could not be found offline: %v", err)
			}
		}
		if sql, err = bigquery.Statements(p.cfg, pipeline, p.request.Captures, schema, time.Now()); err != nil {
			return err
		}
	}
	return show(p.app, map[string]string{"sql": sql}, func(w io.Writer) { fmt.Fprintln(w, printableLines(strings.TrimSpace(sql))) })
}

// modelSchema runs the query on the model of BigQuery, in a project made for the purpose.
func (p *preview) modelSchema(ctx context.Context) ([]cells.Field, error) {
	temporary := *p.cfg
	temporary.Dir = p.request.Scratch.Path("project")
	if err := os.Mkdir(temporary.Dir, 0o700); err != nil {
		return nil, err
	}
	if err := p.openLocal(ctx, &temporary, false); err != nil {
		return nil, err
	}
	if err := p.modelBigQuery(); err != nil {
		return nil, err
	}
	staged, err := p.stage(ctx, p.services.Clients)
	if staged.Schema != nil {
		return staged.Schema, nil
	}
	return nil, err
}

func cellsOf(staged *stage.Staged) []previewCell {
	shown, plan := []previewCell{}, staged.Plan
	for _, row := range staged.Sample {
		key, micros, values := row.Open(plan)
		for _, column := range plan.Columns {
			var value []byte
			if value, values = values.Next(); value == nil && plan.Nulls == config.NullsSkip {
				continue
			}
			cell := previewCell{Key: cellText(key), Column: column.String(), Value: cellText(value), Delete: value == nil}
			if micros != plan.Micros {
				cell.Timestamp = time.UnixMicro(micros).UTC()
			}
			shown = append(shown, cell)
		}
	}
	return shown
}

func (r previewResult) print(w io.Writer) {
	if len(r.Cells) > 0 {
		t := newTable("KEY", "COLUMN", "VALUE")
		for _, cell := range r.Cells {
			var note string
			if cell.Delete {
				note = "(deleted)"
			} else if !cell.Timestamp.IsZero() {
				note = "at " + cell.Timestamp.Format(time.RFC3339Nano)
			}
			t.row(cell.Key, cell.Column, shorten(cell.Value, 200), note)
		}
		t.print(w)
	}
	if len(r.FirstBadRows) > 0 {
		if len(r.Cells) > 0 {
			fmt.Fprintln(w)
		}
		printBadRows(w, r.FirstBadRows)
	}
	if d := r.Snapshot; d != nil {
		fmt.Fprintf(w, "\nAgainst the series: %s added, %s changed, %s removed, %s unchanged.\n",
			humanize.Comma(d.Added), humanize.Comma(d.Changed), humanize.Comma(d.Removed), humanize.Comma(d.Unchanged))
		if d.Full != "" {
			fmt.Fprintf(w, "Every row would be written: %s.\n", d.Full)
		}
	}
	if r.Error == "" {
		fmt.Fprintf(w, "\n%s, %s. Nothing was written.\n", count(r.Rows, "good row"), count(r.BadRows, "bad row"))
	}
}
