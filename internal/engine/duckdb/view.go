package duckdb

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb/capi"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb/input"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// viewText makes `upload` of the rows that input has checked.
func (s *session) viewText(ctx context.Context) error {
	u := s.upload
	err := s.db.Register("upload_text", capi.Table{Columns: len(u.Columns), Rows: u.Rows.Count(),
		Scan: func(columns []int) func() (*cells.Batch, error) { return u.Rows.Scan(columns).Next }})
	if err != nil {
		return err
	}
	var values []string
	for i, c := range u.Columns {
		value := fmt.Sprint("c", i)
		if c.Type == config.TypeTimestamp {
			value = "make_timestamp(" + cast(value, "BIGINT") + ")"
		}
		values = append(values, cast(value, sqlType(c.Type))+" AS "+identifier(c.Name))
	}
	return s.db.Exec(ctx, "CREATE VIEW upload AS SELECT "+strings.Join(values, ", ")+" FROM upload_text()")
}

// viewParquet makes `upload` of Parquet parts, which must agree on their columns.
func (s *session) viewParquet(ctx context.Context) error {
	u := s.upload
	var first []column
	for i, path := range u.Parquet {
		columns, _, err := describe(ctx, s.db, "FROM "+readParquet(path))
		if err != nil {
			return err
		}
		if i == 0 {
			first = columns
		} else if err := checkParquetPart(u.Parts[0].Name, first, u.Parts[i].Name, columns); err != nil {
			return err
		}
		if len(u.Parquet) > 1 { // Locate needs to know where each part ends
			count, err := s.db.Strings(ctx, "SELECT CAST(count(*) AS VARCHAR) FROM "+readParquet(path), 1)
			if err != nil {
				return err
			}
			u.Parts[i].Rows, _ = strconv.ParseInt(count[0][0], 10, 64)
		}
	}
	if len(first) > cells.MaxColumns {
		return fault.Permanentf("%s has %d columns; the limit is %d", u.Parts[0].Name, len(first), cells.MaxColumns)
	}
	if err := input.CheckDeclared(s.req.Pipeline, u.Parts[0].Name, namesOf(first)); err != nil {
		return err
	}
	var values []string
	for i, declared := range input.Describe(s.req.Pipeline, namesOf(first)) {
		value := identifier(first[i].Name)
		if declared.Type != "" {
			if !first[i].fits(declared.Type) {
				return fault.Permanentf("column %q is declared %s, but %s stores it as %s; remove it from input.columns and cast it in SQL",
					declared.Name, declared.Type, u.Parts[0].Name, first[i].SQLType)
			}
			value = cast(value, sqlType(declared.Type))
		}
		values = append(values, value+" AS "+identifier(declared.Name))
	}
	return s.db.Exec(ctx, "CREATE VIEW upload AS SELECT "+strings.Join(values, ", ")+" FROM "+readParquet(u.Parquet...))
}

func readParquet(paths ...string) string {
	return "read_parquet(" + list(paths) + ", union_by_name = true, hive_partitioning = false)"
}

// checkParquetPart also compares types, which DuckDB would reconcile at a loss:
// an integer and a float make a float.
func checkParquetPart(firstName string, first []column, name string, columns []column) error {
	if err := input.CheckPart(firstName, namesOf(first), name, namesOf(columns)); err != nil {
		return err
	}
	for _, c := range columns {
		i := slices.IndexFunc(first, func(f column) bool { return strings.EqualFold(f.Name, c.Name) })
		switch {
		case i < 0:
			return fault.Permanentf("%s and %s spell the column %q differently", firstName, name, c.Name)
		case c.Type != first[i].Type && c.SQLType != nullType && first[i].SQLType != nullType:
			return fault.Permanentf("column %q is %s in %s but %s in %s; every part must have the same columns", c.Name, first[i].SQLType, firstName, c.SQLType, name)
		}
	}
	return nil
}

func sqlType(t config.ColumnType) string {
	switch t {
	case config.TypeInt64:
		return "BIGINT"
	case config.TypeFloat64:
		return "DOUBLE"
	case config.TypeBool:
		return "BOOLEAN"
	case config.TypeNumeric:
		return "DECIMAL(38,9)"
	case config.TypeDate:
		return "DATE"
	case config.TypeTimestamp:
		return "TIMESTAMP"
	}
	return "VARCHAR"
}

// fits reports whether a cast to the declared type rounds no value.
func (c column) fits(t config.ColumnType) bool {
	if c.SQLType == nullType {
		return true
	}
	whole := c.Type == cells.Int64 || c.Type == cells.Decimal && c.scale() == 0
	switch t {
	case config.TypeInt64:
		return whole
	case config.TypeFloat64:
		return c.Type == cells.Float64 || c.Type == cells.Decimal || whole
	case config.TypeNumeric:
		return whole || c.Type == cells.Decimal && c.scale() <= 9
	case config.TypeBool:
		return c.Type == cells.Bool
	case config.TypeDate:
		return c.Type == cells.Date
	case config.TypeTimestamp:
		return c.Type == cells.Timestamp || c.Type == cells.Date
	}
	return true
}
