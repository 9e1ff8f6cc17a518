package cells

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// Limits on what is written. The key and qualifier limits are Bigtable's; the
// others stay within its advice.
const (
	MaxKeyBytes       = 4 << 10
	MaxQualifierBytes = 16 << 10
	MaxCellBytes      = 10 << 20
	MaxRowBytes       = 64 << 20
	MaxColumns        = 10_000
)

// TimestampColumn overrides the upload's time for its row.
const TimestampColumn = "_CHANGE_TIMESTAMP"

// NoRowsColumn stands in for the columns of an upload that has neither rows nor
// a header. No cell comes of it.
const NoRowsColumn = "jaguchi_no_rows"

// Source locates a value in the result.
type Source struct {
	// Path is a column's name, and then a member's if the column is a struct.
	Path []string
	Type Type
}

// Name returns the path as a user would write it.
func (s Source) Name() string { return strings.Join(s.Path, ".") }

// Address is a Bigtable column.
type Address struct {
	Family    string `json:"family"`
	Qualifier string `json:"qualifier"`
}

func (a Address) String() string { return a.Family + ":" + a.Qualifier }

// Column sends one value of each row to one Bigtable column.
type Column struct {
	Source
	Address
}

// Plan says which cells each row of a result becomes.
type Plan struct {
	Key Source
	// Timestamp is the TimestampColumn, if the result has one.
	Timestamp *Source
	Columns   []Column
	// Retired columns belonged to an earlier snapshot. Every row deletes them.
	Retired  []Address
	Encoding config.Encoding
	Nulls    config.Nulls
	// Micros is the upload's time, in whole milliseconds. Cells get it, and
	// deletes reach up to it and no further.
	Micros int64
	// OldestMicros is the earliest timestamp that no family has already expired.
	OldestMicros int64
	// MaxAge is the shortest maximum age among the families, or 0.
	MaxAge time.Duration
	// KeyParts are the series captures that only the key keeps apart.
	KeyParts []string

	families Families // the table's, once Fit has seen them
}

// Sources lists what an engine must deliver, in the order of a Batch: the key,
// the timestamp if there is one, and then each column.
func (p *Plan) Sources() []Source {
	sources := append(make([]Source, 0, 2+len(p.Columns)), p.Key)
	if p.Timestamp != nil {
		sources = append(sources, *p.Timestamp)
	}
	for _, c := range p.Columns {
		sources = append(sources, c.Source)
	}
	return sources
}

// Compile checks a result's schema against a pipeline's settings. Its errors are permanent.
func Compile(schema []Field, pipeline *config.Pipeline, captures config.Captures, uploaded time.Time) (*Plan, error) {
	c := compiler{pipeline: pipeline, captures: captures, plan: &Plan{
		Encoding: pipeline.To.Encoding,
		Nulls:    pipeline.To.Nulls,
		Micros:   uploaded.UnixMilli() * 1000,
	}}
	if pipeline.Mode == config.ModeSnapshot && c.plan.Nulls == config.NullsSkip {
		// In the whole truth, "no cell" must also remove yesterday's.
		c.plan.Nulls = config.NullsDelete
	}
	if err := c.compile(schema); err != nil {
		return nil, fault.Permanent(err)
	}
	return c.plan, nil
}

type compiler struct {
	pipeline *config.Pipeline
	captures config.Captures
	plan     *Plan
	renamed  []string // the keys of to.qualifiers that found their column
}

func (c *compiler) compile(schema []Field) error {
	for _, field := range schema {
		var err error
		switch {
		case strings.EqualFold(field.Name, c.pipeline.Key):
			err = c.key(field)
		case strings.EqualFold(field.Name, TimestampColumn):
			err = c.timestamp(field)
		default:
			err = c.value(field)
		}
		if err != nil {
			return err
		}
	}
	switch n := len(c.plan.Columns); {
	case c.plan.Key.Path == nil:
		return fmt.Errorf("the key column %q is missing: the columns are %s; set `key` to one of them", c.pipeline.Key, listNames(schema))
	case n == 0:
		return fmt.Errorf("there is no column to write besides the key %q; for a list of IDs, add one in SQL, such as '1' AS member", c.pipeline.Key)
	case n > MaxColumns:
		return fmt.Errorf("the result has %d columns; the limit is %d", n, MaxColumns)
	}
	for _, name := range slices.Sorted(maps.Keys(c.pipeline.To.Qualifiers)) {
		if !slices.Contains(c.renamed, name) {
			return fmt.Errorf("to.qualifiers names the column %q, but the columns are %s", name, listNames(schema))
		}
	}
	taken := map[Address]Source{}
	for _, column := range c.plan.Columns {
		if other, ok := taken[column.Address]; ok {
			return fmt.Errorf("columns %q and %q would both be written to %q", other.Name(), column.Name(), column.Address)
		}
		taken[column.Address] = column.Source
	}
	return nil
}

func (c *compiler) key(field Field) error {
	if c.plan.Key.Path != nil {
		return fmt.Errorf("the key column %q appears twice", field.Name)
	}
	switch field.Type {
	case String, Bytes, Int64, Date, Decimal:
		c.plan.Key = Source{[]string{field.Name}, field.Type}
		return nil
	}
	return fmt.Errorf("the key column %q has type %s; write CAST(%s AS STRING)", field.Name, field.SQLType, field.Name)
}

func (c *compiler) timestamp(field Field) error {
	switch {
	case c.pipeline.Deletes():
		return fmt.Errorf("%s cannot be used in a pipeline that deletes, where the upload's time orders writes and deletes; leave the column out", TimestampColumn)
	case c.plan.Timestamp != nil:
		return fmt.Errorf("%s appears twice", TimestampColumn)
	case field.Type != Timestamp:
		return fmt.Errorf("%s has type %s; declare it as timestamp under input.columns, or write CAST(%[1]s AS TIMESTAMP)", TimestampColumn, field.SQLType)
	}
	c.plan.Timestamp = &Source{[]string{field.Name}, Timestamp}
	return nil
}

func (c *compiler) value(field Field) error {
	if family := c.pipeline.To.Family; family != "" {
		return c.add(field, []string{field.Name}, Address{family, field.Name})
	}
	if field.Type != Struct {
		return c.add(field, []string{field.Name}, Address{Family: field.Name})
	}
	for _, member := range field.Fields {
		if err := c.add(member, []string{field.Name, member.Name}, Address{field.Name, member.Name}); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) add(field Field, path []string, to Address) error {
	source := Source{path, field.Type}
	if field.Type == Struct || field.Type == Unsupported {
		return fmt.Errorf("column %q has type %s, which has no form as a cell; write CAST(%[1]s AS STRING), or for JSON text to_json(%[1]s) on duckdb and TO_JSON_STRING(%[1]s) on BigQuery", source.Name(), field.SQLType)
	}
	var template string
	for name, t := range c.pipeline.To.Qualifiers {
		if strings.EqualFold(name, source.Name()) {
			template, to.Qualifier = t, c.captures.Expand(t)
			c.renamed = append(c.renamed, name)
		}
	}
	if len(to.Qualifier) > MaxQualifierBytes {
		return fmt.Errorf("the qualifier of column %.40q has %d bytes; the limit is %d", source.Name(), len(to.Qualifier), MaxQualifierBytes)
	}
	for _, capture := range c.pipeline.Series {
		if part := c.captures[capture]; !strings.Contains(template, "{"+capture+"}") && !slices.Contains(c.plan.KeyParts, part) {
			c.plan.KeyParts = append(c.plan.KeyParts, part)
		}
	}
	c.plan.Columns = append(c.plan.Columns, Column{source, to})
	return nil
}

func listNames(schema []Field) string {
	const most = 20
	var names []string
	for _, field := range schema[:min(len(schema), most)] {
		names = append(names, fmt.Sprintf("%.60q", field.Name))
	}
	if len(schema) > most {
		names = append(names, fmt.Sprintf("and %d more", len(schema)-most))
	}
	return strings.Join(names, ", ")
}
