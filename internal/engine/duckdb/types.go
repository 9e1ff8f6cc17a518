package duckdb

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb/capi"
)

// nullType is the type of a column that has only ever been NULL.
const nullType = `"NULL"`

// column is a column of a query, or a member of one that is a struct.
type column struct {
	Name    string
	Type    cells.Type
	SQLType string
	// value is the SQL that selects it.
	value   string
	members []column
}

// describe returns a query's columns without running it, and a FROM clause for their values.
func describe(ctx context.Context, db *capi.DB, query string) ([]column, string, error) {
	rows, err := db.Strings(ctx, "DESCRIBE "+query+"\n", 2)
	if err != nil {
		return nil, "", err
	}
	// Names may repeat, so columns go by position.
	aliases := make([]string, len(rows))
	for i := range rows {
		aliases[i] = fmt.Sprint("c", i)
	}
	from := "(\n" + query + "\n) AS result(" + strings.Join(aliases, ", ") + ")"
	columns := make([]column, len(rows))
	for i, row := range rows {
		if columns[i], err = newColumn(ctx, db, from, row[0], row[1], aliases[i]); err != nil {
			return nil, "", err
		}
	}
	return columns, from, nil
}

func newColumn(ctx context.Context, db *capi.DB, from, name, sqlType, value string) (column, error) {
	c := column{Name: name, Type: cellType(sqlType), SQLType: sqlType, value: value}
	if c.Type != cells.Struct {
		return c, nil
	}
	rows, err := db.Strings(ctx, "DESCRIBE SELECT unnest("+value+") FROM "+from, 2)
	if err != nil {
		return c, err
	}
	for _, row := range rows {
		member, err := newColumn(ctx, db, from, row[0], row[1], "struct_extract("+value+", "+literal(row[0])+")")
		if err != nil {
			return c, err
		}
		c.members = append(c.members, member)
	}
	return c, nil
}

func cellType(sqlType string) cells.Type {
	if strings.HasSuffix(sqlType, "]") {
		return cells.Unsupported
	}
	switch kind, _, _ := strings.Cut(sqlType, "("); kind {
	case "VARCHAR", "UUID", "ENUM", "JSON", nullType:
		return cells.String
	case "BLOB":
		return cells.Bytes
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER":
		return cells.Int64
	case "UBIGINT", "HUGEINT", "UHUGEINT", "DECIMAL":
		return cells.Decimal
	case "FLOAT", "DOUBLE":
		return cells.Float64
	case "BOOLEAN":
		return cells.Bool
	case "DATE":
		return cells.Date
	case "STRUCT":
		return cells.Struct
	}
	if strings.HasPrefix(sqlType, "TIMESTAMP") {
		return cells.Timestamp
	}
	return cells.Unsupported
}

func (c column) isWideInteger() bool {
	return c.SQLType == "UBIGINT" || c.SQLType == "HUGEINT" || c.SQLType == "UHUGEINT"
}

// scale returns a DECIMAL's digits after the point, and 0 for an integer.
func (c column) scale() int {
	_, digits, _ := strings.Cut(strings.TrimSuffix(c.SQLType, ")"), ",")
	scale, _ := strconv.Atoi(strings.TrimSpace(digits))
	return scale
}

// narrow makes wide integers 64 bits.
func (c *column) narrow() {
	if c.isWideInteger() {
		c.Type = cells.Int64
	}
	for i := range c.members {
		c.members[i].narrow()
	}
}

// forCell returns the SQL that gives the column as a cells.Vector holds it.
func (c column) forCell() string {
	switch c.Type {
	case cells.Bytes, cells.Bool:
		return c.value
	case cells.Int64:
		if c.isWideInteger() {
			return c.unless("TRY_CAST("+c.value+" AS BIGINT) IS NULL AND "+c.value+" IS NOT NULL",
				"has a value too large for the 8 bytes of to.encoding: binary; cast it to VARCHAR", cast(c.value, "BIGINT"))
		}
		return cast(c.value, "BIGINT")
	case cells.Float64:
		return cast(c.value, "DOUBLE")
	case cells.Timestamp:
		return c.unless("isinf("+c.value+")", "has an infinite timestamp", "epoch_us("+c.value+")")
	case cells.Decimal:
		if c.scale() > 0 {
			text := cast(c.value, "VARCHAR")
			if c.SQLType == fmt.Sprintf("DECIMAL(%d,%[1]d)", c.scale()) { // printed as .5
				text = "replace(replace(" + text + ", '0.', '.'), '.', '0.')"
			}
			return "rtrim(rtrim(" + text + ", '0'), '.')"
		}
	}
	return cast(c.value, "VARCHAR")
}

// unless returns SQL that gives value, but fails the query on a row that meets condition.
func (c column) unless(condition, complaint, value string) string {
	return fmt.Sprintf("CASE WHEN %s THEN error(%s) ELSE %s END", condition, literal(fmt.Sprintf("column %q %s", c.Name, complaint)), value)
}

func find(columns []column, path []string) (column, bool) {
	for _, c := range columns {
		if c.Name != path[0] {
			continue
		}
		if len(path) == 1 {
			return c, true
		}
		if member, ok := find(c.members, path[1:]); ok {
			return member, true
		}
	}
	return column{}, false
}

func fieldsOf(columns []column) []cells.Field {
	var fields []cells.Field
	for _, c := range columns {
		fields = append(fields, cells.Field{Name: c.Name, Type: c.Type, SQLType: c.SQLType, Fields: fieldsOf(c.members)})
	}
	return fields
}

func namesOf(columns []column) []string {
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}
