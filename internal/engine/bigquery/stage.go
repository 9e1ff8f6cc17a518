package bigquery

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/fault"
)

const (
	// copyUpload is the query of a pipeline that has none.
	copyUpload = "SELECT * FROM upload"
	// tableGrace is how long a table outlives the attempt that last used it, should Cleanup never come.
	tableGrace = 24 * time.Hour
)

// Staged is a query's result, in a BigQuery table. It implements engine.Result.
type Staged struct {
	attempt *attempt
	table   *bq.Table
	// clean is set once Check has found no bad row.
	clean bool
}

// Stage runs the pipeline's query over the upload, unless an earlier attempt has.
func (e *Engine) Stage(ctx context.Context, job *Job) (*Staged, error) {
	return e.attempt(job).stage(ctx, job.Pipeline.SQL)
}

func (a *attempt) stage(ctx context.Context, sql string) (*Staged, error) {
	query := &bq.JobConfigurationQuery{Query: sql}
	if sql == "" {
		query.Query = copyUpload
	}
	bindCaptures(query, a.job.Captures)
	var upload uploadNote
	if len(a.job.Files) > 0 {
		var err error
		if upload, query.TableDefinitions, err = a.shareUpload(ctx); err != nil {
			return nil, err
		}
	}
	table, err := a.fill(ctx, task{stepStage, query, digest(query.Query, fmt.Sprint(a.job.Captures))})
	if err != nil {
		return nil, err
	}
	staged := &Staged{attempt: a, table: table}
	if sql == "" {
		// These names become qualifiers, which must not depend on the engine.
		for _, name := range upload.Columns {
			if !slices.ContainsFunc(staged.Schema(), func(f cells.Field) bool { return f.Name == name }) {
				return nil, fault.Permanentf("BigQuery does not keep the column name %q; rename the column, or use engine duckdb", name)
			}
		}
	}
	return staged, nil
}

// bindCaptures makes a parameter of each capture that the query mentions.
func bindCaptures(query *bq.JobConfigurationQuery, captures config.Captures) {
	text := strings.ToLower(strings.ReplaceAll(query.Query, "`", ""))
	for _, name := range slices.Sorted(maps.Keys(captures)) {
		if strings.Contains(text, "@"+strings.ToLower(name)) {
			bind(query, name, "STRING", captures[name])
		}
	}
}

func bind(query *bq.JobConfigurationQuery, name, sqlType, value string) {
	query.ParameterMode = "NAMED"
	query.QueryParameters = append(query.QueryParameters, &bq.QueryParameter{
		Name:           name,
		ParameterType:  &bq.QueryParameterType{Type: sqlType},
		ParameterValue: &bq.QueryParameterValue{Value: value},
	})
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:12])
}

// fill returns the table that holds the task's result, running the task unless
// an earlier attempt's result is still there and still wanted.
func (a *attempt) fill(ctx context.Context, t task) (*bq.Table, error) {
	// Having a destination is also what makes BigQuery refuse a script or DML.
	t.query.DestinationTable, t.query.WriteDisposition = tableOf(a.config, a.job.ID, t.name), "WRITE_TRUNCATE"
	if step, _ := a.latest(t.name); step.State == engine.StepDone {
		job, err := a.find(ctx, step)
		if err != nil && statusOf(err) != http.StatusNotFound {
			return nil, fmt.Errorf("look up BigQuery job %s: %w", step.ID, err)
		}
		if err == nil {
			if table, err := a.keep(ctx, t, job); table != nil || err != nil {
				return table, err
			}
		}
	}
	// The first run may only re-attach to a job whose result is of no use.
	for range 2 {
		job, err := a.run(ctx, t)
		if err != nil {
			return nil, err
		}
		if table, err := a.keep(ctx, t, job); table != nil || err != nil {
			return table, err
		}
	}
	return nil, fmt.Errorf("table %s was gone as soon as it was made", t.query.DestinationTable.TableId)
}

// keep returns the table that job filled, set to expire after this attempt. It
// returns nil if the table is gone, or if job did other work than t.
func (a *attempt) keep(ctx context.Context, t task, job *bq.Job) (*bq.Table, error) {
	if labelOf(job, labelWork) != t.work {
		return nil, nil
	}
	ref := t.query.DestinationTable
	expiry := &bq.Table{ExpirationTime: time.Now().Add(a.job.Pipeline.Timeout + tableGrace).UnixMilli()}
	table, err := call(ctx, a.Engine, a.job.Pressure, func(ctx context.Context, api *bq.Service) (*bq.Table, error) {
		return api.Tables.Patch(ref.ProjectId, ref.DatasetId, ref.TableId, expiry).Context(ctx).Do()
	})
	if err != nil && statusOf(err) != http.StatusNotFound {
		return nil, fmt.Errorf("set the expiry of table %s: %w", ref.TableId, err)
	}
	return table, nil
}

// Schema implements engine.Result.
func (s *Staged) Schema() []cells.Field {
	if s.table.Schema == nil {
		return nil
	}
	return fieldsOf(s.table.Schema.Fields)
}

// Locate implements engine.Result. BigQuery keeps no order, so rows are known only by key.
func (*Staged) Locate(context.Context, []*engine.BadRow) error { return nil }

// Close implements engine.Result. The table stays for the next attempt, until Cleanup.
func (*Staged) Close() error { return nil }

func fieldsOf(columns []*bq.TableFieldSchema) []cells.Field {
	var fields []cells.Field
	for _, column := range columns {
		field := cells.Field{Name: column.Name, SQLType: column.Type}
		switch column.Type {
		case "STRING":
			field.Type = cells.String
		case "BYTES":
			field.Type = cells.Bytes
		case "INTEGER", "INT64":
			field.Type, field.SQLType = cells.Int64, "INT64"
		case "FLOAT", "FLOAT64":
			field.Type, field.SQLType = cells.Float64, "FLOAT64"
		case "BOOLEAN", "BOOL":
			field.Type, field.SQLType = cells.Bool, "BOOL"
		case "TIMESTAMP":
			field.Type = cells.Timestamp
		case "DATE":
			field.Type = cells.Date
		case "NUMERIC", "BIGNUMERIC":
			field.Type = cells.Decimal
		case "RECORD", "STRUCT":
			field.Type, field.SQLType, field.Fields = cells.Struct, "STRUCT", fieldsOf(column.Fields)
		}
		if column.Mode == "REPEATED" {
			field = cells.Field{Name: column.Name, SQLType: "ARRAY<" + field.SQLType + ">"}
		}
		fields = append(fields, field)
	}
	return fields
}
