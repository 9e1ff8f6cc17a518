package duckdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/engine"
)

// WriteParquet reads the request's files as Query does, and writes the table
// `upload` to path, in req.Scratch, in types that BigQuery reads. It does not
// run the pipeline's SQL.
func WriteParquet(ctx context.Context, req engine.Request, path string) ([]cells.Field, error) {
	if len(req.Files) == 0 {
		return nil, errors.New("write the upload as Parquet: it has no files")
	}
	s, err := newSession(ctx, req, false)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	fields, err := s.writeParquet(ctx, path)
	if err != nil {
		return nil, s.explain(err)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("write the upload as Parquet: %w", err)
	}
	return fields, req.Scratch.Spend(info.Size())
}

func (s *session) writeParquet(ctx context.Context, path string) ([]cells.Field, error) {
	s.output = path
	if err := s.open(ctx); err != nil {
		return nil, err
	}
	columns, from, err := describe(ctx, s.db, "FROM upload")
	if err != nil {
		return nil, err
	}
	var values []string
	for _, c := range columns {
		values = append(values, c.forBigQuery()+" AS "+identifier(c.Name))
	}
	sql := fmt.Sprintf("COPY (SELECT %s FROM %s) TO %s (FORMAT parquet, COMPRESSION snappy, ROW_GROUP_SIZE_BYTES '16MiB', USE_TMP_FILE false)",
		strings.Join(values, ", "), from, literal(path))
	return fieldsOf(columns), s.withEnoughMemory(ctx, func() (bool, error) { return false, s.db.Exec(ctx, sql) })
}

// forBigQuery returns the SQL that gives the column in a Parquet type that
// BigQuery reads as the same cells.Type.
func (c column) forBigQuery() string {
	switch c.Type {
	case cells.String:
		return cast(c.value, "VARCHAR")
	case cells.Int64:
		return cast(c.value, "BIGINT")
	case cells.Float64:
		return cast(c.value, "DOUBLE")
	case cells.Timestamp: // one with no zone could be read as a DATETIME
		return "make_timestamptz(" + c.forCell() + ")"
	case cells.Decimal:
		if c.isWideInteger() { // Parquet files hold none wider than UBIGINT
			return cast(c.value, "DECIMAL(20,0)")
		}
	case cells.Struct:
		var members []string
		for _, m := range c.members {
			members = append(members, literal(m.Name)+": "+m.forBigQuery())
		}
		return "CASE WHEN " + c.value + " IS NOT NULL THEN {" + strings.Join(members, ", ") + "} END"
	}
	return c.value
}
