// Package duckdb runs a pipeline's SQL on the worker, and is every engine's
// reader: it turns an upload's files into the table `upload`.
package duckdb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
)

// Query prepares the pipeline's SQL over the request's files. With no SQL, the
// result is the upload itself. Bad rows are all reported by the end of Read.
func Query(ctx context.Context, req engine.Request) (engine.Result, error) {
	if err := checkCaptures(req.Pipeline.SQL, req.Captures); err != nil {
		return nil, err
	}
	asIs := req.Pipeline.SQL == ""
	s, err := newSession(ctx, req, asIs)
	if err != nil {
		return nil, err
	}
	if asIs && s.isPlainText() {
		return textResult{s}, nil
	}
	r := &sqlResult{session: s}
	if err := r.prepare(ctx); err != nil {
		_ = s.Close()
		return nil, s.explain(err)
	}
	return r, nil
}

// textResult is an upload that needs neither SQL nor casts, and so no database.
type textResult struct{ *session }

func (r textResult) Schema() []cells.Field {
	var fields []cells.Field
	for _, column := range r.upload.Columns {
		fields = append(fields, cells.Field{Name: column.Name, Type: cells.String, SQLType: "VARCHAR"})
	}
	return fields
}

func (r textResult) Read(ctx context.Context, plan *cells.Plan, emit func(*cells.Batch) error) error {
	schema := r.Schema()
	var columns []int
	for _, source := range plan.Sources() {
		columns = append(columns, slices.IndexFunc(schema, func(f cells.Field) bool { return f.Name == source.Path[0] }))
	}
	return r.upload.Read(ctx, columns, emit)
}

// sqlResult is a query that DuckDB runs.
type sqlResult struct {
	*session
	// from is the query as a FROM clause, with its columns named by position.
	from    string
	columns []column
}

func (r *sqlResult) prepare(ctx context.Context) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	sql := r.req.Pipeline.SQL
	if sql == "" {
		sql = "SELECT * FROM upload"
	} else if err := r.checkSelect(ctx, sql); err != nil {
		return err
	}
	sql = withoutTerminator(sql)
	var err error
	if r.columns, r.from, err = describe(ctx, r.db, sql); err != nil {
		return err
	}
	for i, c := range r.columns {
		// A sum of integers is a HUGEINT, and is expected as 8 bytes like any other.
		if r.req.Pipeline.To.Encoding == config.EncodingBinary && !strings.EqualFold(c.Name, r.req.Pipeline.Key) {
			r.columns[i].narrow()
		}
	}
	return respell(ctx, r.db, sql, r.columns)
}

func (r *sqlResult) Schema() []cells.Field { return fieldsOf(r.columns) }

func (r *sqlResult) Read(ctx context.Context, plan *cells.Plan, emit func(*cells.Batch) error) error {
	var values []string
	for _, source := range plan.Sources() {
		c, ok := find(r.columns, source.Path)
		if !ok {
			return fmt.Errorf("read the result: it has no column %q", source.Name())
		}
		values = append(values, c.forCell())
	}
	sql := "SELECT " + strings.Join(values, ", ") + " FROM " + r.from

	return r.explain(r.withEnoughMemory(ctx, func() (started bool, err error) {
		err = r.db.Stream(ctx, sql, len(values), func(batch *cells.Batch) error {
			started = true
			return emit(batch)
		})
		return started, err
	}))
}
