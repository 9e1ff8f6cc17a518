package duckdb

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb/capi"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb/input"
)

// origin ties a bad row of the result to the upload's row, counted from 1.
type origin struct {
	*engine.BadRow
	source int64
}

// Locate implements engine.Result.
func (s *session) Locate(ctx context.Context, rows []*engine.BadRow) (err error) {
	if s.upload == nil {
		return nil
	}
	var origins []origin
	for _, row := range rows {
		if row.Row > 0 {
			origins = append(origins, origin{row, row.Row})
		}
	}
	if s.req.Pipeline.SQL != "" {
		if origins, err = s.trace(ctx, origins); err != nil {
			return err
		}
	}
	parts, before := s.upload.Parts, int64(0)
	for _, o := range origins {
		for len(parts) > 1 && o.source > before+parts[0].Rows {
			parts, before = parts[1:], before+parts[0].Rows
		}
		if len(parts) > 0 {
			o.File = parts[0].Name
		}
	}
	if s.upload.Rows == nil {
		return nil
	}
	return findLines(ctx, s.upload.Rows.Scan(nil), origins)
}

var errAllTraced = errors.New("all rows are traced")

// trace runs the SQL again with the upload's rows numbered. It returns the rows
// whose origin it finds, in the upload's order.
func (s *session) trace(ctx context.Context, rows []origin) (traced []origin, _ error) {
	afterSelect, ok := rowByRow(withoutTerminator(s.req.Pipeline.SQL))
	if !ok {
		return nil, nil
	}
	var before int64
	err := s.db.Stream(ctx, `
		WITH upload AS (SELECT *, row_number() OVER () AS jaguchi_row FROM main.upload)
		SELECT jaguchi_row, coalesce(`+cast(identifier(s.req.Pipeline.Key), "VARCHAR")+`, '')
		FROM (SELECT jaguchi_row, `+afterSelect+"\n)", 2, func(batch *cells.Batch) error {
		for ; len(rows) > 0 && rows[0].Row <= before+int64(batch.Rows); rows = rows[1:] {
			i := rows[0].Row - before - 1
			// No line is better than a wrong one. A long key has been cut short.
			if key := string(batch.Vectors[1].Bytes[i]); key == rows[0].Key || len(key) > cells.MaxKeyBytes {
				traced = append(traced, origin{rows[0].BadRow, batch.Vectors[0].Ints[i]})
			}
		}
		if before += int64(batch.Rows); len(rows) == 0 {
			return errAllTraced
		}
		return nil
	})
	// DuckDB refuses the number beside an aggregate, and that is no fault of the job's.
	if _, refused := errors.AsType[capi.Error](err); refused || errors.Is(err, errAllTraced) {
		err = nil
	}
	slices.SortFunc(traced, func(a, b origin) int { return cmp.Compare(a.source, b.source) })
	return traced, err
}

// rowByRow returns what follows SELECT, in SQL that neither combines nor reorders rows.
func rowByRow(sql string) (afterSelect string, ok bool) {
	for _, at := range token.FindAllStringIndex(sql, -1) {
		switch word := strings.ToUpper(sql[at[0]:at[1]]); {
		case isComment(word):
		case !ok && word == "SELECT":
			afterSelect, ok = sql[at[1]:], true
		case !ok, slices.Contains([]string{"SELECT", "DISTINCT", "GROUP", "ORDER", "JOIN", "OVER", "UNION", "EXCEPT", "INTERSECT", "SAMPLE", "TABLESAMPLE"}, word):
			return "", false
		}
	}
	return afterSelect, ok
}

func findLines(ctx context.Context, scanner *input.Scanner, rows []origin) error {
	for before := int64(0); len(rows) > 0 && ctx.Err() == nil; {
		batch, err := scanner.Next()
		if err != nil || batch.Rows == 0 {
			return err
		}
		for ; len(rows) > 0 && rows[0].source <= before+int64(batch.Rows); rows = rows[1:] {
			rows[0].Line = scanner.Lines[rows[0].source-before-1]
		}
		before += int64(batch.Rows)
	}
	return ctx.Err()
}
