package bigquery

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
)

var update = flag.Bool("update", false, "rewrite the files that test/googlesql analyses")

// TestStatements keeps test/googlesql's files equal to what is generated. Each
// starts by making the table `upload`, whose columns are also the result's.
func TestStatements(t *testing.T) {
	t.Parallel()
	field := func(name string, kind cells.Type, sqlType string, members ...cells.Field) cells.Field {
		return cells.Field{Name: name, Type: kind, SQLType: sqlType, Fields: members}
	}
	everyType := []cells.Field{
		field("s", cells.String, "STRING"), field("y", cells.Bytes, "BYTES"), field("i", cells.Int64, "INT64"), field("b", cells.Bool, "BOOL"),
		field("t", cells.Timestamp, "TIMESTAMP"), field("d", cells.Date, "DATE"), field("n", cells.Decimal, "NUMERIC"), field("bn", cells.Decimal, "BIGNUMERIC"),
	}
	var hostile []cells.Field
	for _, name := range hostileNames {
		hostile = append(hostile, field(name, cells.String, "STRING"))
	}
	key, changed := field("rowkey", cells.String, "STRING"), field(cells.TimestampColumn, cells.Timestamp, "TIMESTAMP")

	for name, c := range map[string]struct {
		schema []cells.Field
		adjust func(*testJob)
	}{
		"text":   {append([]cells.Field{field("rowkey", cells.Int64, "INT64")}, everyType...), func(*testJob) {}},
		"binary": {append([]cells.Field{key, changed}, everyType...), func(j *testJob) { j.pipeline.To.Encoding = config.EncodingBinary }},
		"families": {
			[]cells.Field{field("rowkey", cells.Bytes, "BYTES"), field("cause", cells.Int64, "INT64"), field("micros", cells.Bool, "BOOL"),
				field("order", cells.Struct, "STRUCT<s STRING, y BYTES>", everyType[:2]...)},
			func(j *testJob) { j.pipeline.To.Family = "" },
		},
		"names": {append([]cells.Field{key}, hostile...), func(j *testJob) {
			j.captures, j.pipeline.To.Qualifiers = config.Captures{"segment": "'\n\\\"`"}, map[string]string{"select": "{segment}"}
			j.pipeline.SQL = "SELECT * FROM upload WHERE rowkey != @segment -- a comment"
		}},
		"own": {[]cells.Field{key}, func(j *testJob) {
			j.captures, j.pipeline.SQL = config.Captures{"segment": "a"}, ownExport(j, "overwrite = true", "SELECT rowkey, @segment AS f FROM upload")
		}},
	} {
		j := newJob(t, "users", "")
		j.pipeline.MaxBadRows = 1
		c.adjust(j)
		statements, err := Statements(testConfig(), j.pipeline, j.captures, c.schema, uploadedAt)
		must(t, err)
		var columns []string
		for _, f := range c.schema {
			columns = append(columns, "CAST(NULL AS "+f.SQLType+") AS "+identifier(f.Name))
		}
		got := "CREATE TEMP TABLE upload AS SELECT\n  " + strings.Join(columns, ",\n  ") + ";\n\n" + statements
		path := filepath.Join("..", "..", "..", "test", "googlesql", "testdata", name+".sql")
		if *update {
			must(t, os.WriteFile(path, []byte(got), 0o644))
		}
		want, err := os.ReadFile(path)
		must(t, err)
		if diff := cmp.Diff(string(want), got); diff != "" {
			t.Errorf("%s is stale; run this test with -update, then test/googlesql:\n%s", path, diff)
		}
	}
}

func TestStatementsWithoutASchema(t *testing.T) {
	t.Parallel()
	got, err := Statements(testConfig(), newJob(t, "users", "").pipeline, nil, nil, time.Time{})
	if err != nil || !strings.Contains(got, copyUpload) || strings.Contains(got, "EXPORT DATA") {
		t.Errorf("got %q, %v; want the query alone", got, err)
	}
}
