package simbq

import (
	"context"
	"fmt"
	"strings"

	bq "google.golang.org/api/bigquery/v2"
)

// repeated is the mode of an array.
const repeated = "REPEATED"

type duckColumn struct{ name, sqlType string }

func (c *session) columns(ctx context.Context, query string) ([]duckColumn, error) {
	rows, err := c.conn.QueryContext(ctx, "DESCRIBE "+query)
	if err != nil {
		return nil, queryFailure(err)
	}
	defer rows.Close()
	var columns []duckColumn
	for rows.Next() {
		var column duckColumn
		var rest *string
		if err := rows.Scan(&column.name, &column.sqlType, &rest, &rest, &rest, &rest); err != nil {
			return nil, err
		}
		columns = append(columns, column)
	}
	return columns, rows.Err()
}

// describe gives the BigQuery schema of a DuckDB query.
func (c *session) describe(ctx context.Context, query string) ([]*bq.TableFieldSchema, error) {
	columns, err := c.columns(ctx, query)
	if err != nil {
		return nil, err
	}
	var schema []*bq.TableFieldSchema
	for _, column := range columns {
		element, isArray := strings.CutSuffix(column.sqlType, "[]")
		field := &bq.TableFieldSchema{Name: column.name, Type: bigQueryType(element), Mode: "NULLABLE"}
		if isArray {
			field.Mode = repeated
		} else if field.Type == "RECORD" {
			if field.Fields, err = c.describe(ctx, "SELECT s.* FROM (SELECT "+quoteName(column.name)+" AS s FROM ("+query+"))"); err != nil {
				return nil, err
			}
		}
		schema = append(schema, field)
	}
	return schema, nil
}

func bigQueryType(duckType string) string {
	switch name, _, _ := strings.Cut(duckType, "("); name {
	case "VARCHAR", "UUID", "ENUM":
		return "STRING"
	case "BLOB":
		return "BYTES"
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", `"NULL"`:
		return "INTEGER"
	case "FLOAT", "DOUBLE":
		return "FLOAT"
	case "TIMESTAMP WITH TIME ZONE":
		return "TIMESTAMP"
	case "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS":
		return "DATETIME"
	case "STRUCT":
		return "RECORD"
	case "DECIMAL":
		var precision, scale int
		if _, err := fmt.Sscanf(duckType, "DECIMAL(%d,%d)", &precision, &scale); err == nil && scale <= 9 && precision-scale <= 29 {
			return "NUMERIC"
		}
		return "BIGNUMERIC"
	default: // BOOLEAN, DATE, TIME, INTERVAL and JSON have one name in both
		return name
	}
}

// value is a column of a row, or a member of a STRUCT.
type value struct {
	*bq.TableFieldSchema
	// datum is nil for NULL. Otherwise it is an int64 for INTEGER, TIMESTAMP
	// (microseconds) and DATE (days), a float64, bool or []byte for those
	// types, true for a RECORD, and a string for the rest.
	datum   any
	members []*value
}

// scan passes each row of a table to use, which must not keep it.
func (c *session) scan(ctx context.Context, name string, schema []*bq.TableFieldSchema, use func(row []*value) error) error {
	var selected []string
	var targets []any
	var flatten func(parent string, fields []*bq.TableFieldSchema) []*value
	flatten = func(parent string, fields []*bq.TableFieldSchema) (values []*value) {
		for _, field := range fields {
			v, path := &value{TableFieldSchema: field}, parent+"."+quoteName(field.Name)
			selected, targets = append(selected, fmt.Sprintf(datumSQL(field), path)), append(targets, &v.datum)
			v.members = flatten(path, field.Fields)
			values = append(values, v)
		}
		return values
	}
	row := flatten(`"the row"`, schema)
	rows, err := c.conn.QueryContext(ctx, "SELECT "+strings.Join(selected, ", ")+" FROM "+name+` AS "the row"`)
	if err != nil {
		return queryFailure(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := use(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// datumSQL is the format of the expression that gives a field's datum.
func datumSQL(field *bq.TableFieldSchema) string {
	if field.Mode != repeated {
		switch field.Type {
		case "BYTES", "BOOLEAN":
			return "%s"
		case "INTEGER":
			return "CAST(%s AS BIGINT)"
		case "FLOAT":
			return "CAST(%s AS DOUBLE)"
		case "TIMESTAMP":
			return "epoch_us(%s)"
		case "DATE":
			return "CAST(%s - DATE '1970-01-01' AS BIGINT)"
		case "RECORD":
			return "CASE WHEN %s IS NOT NULL THEN true END"
		}
	}
	return "CAST(%s AS VARCHAR)"
}
