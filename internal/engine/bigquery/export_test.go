package bigquery

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

func ownExport(j *testJob, options, query string) string {
	j.pipeline.OwnStatement = true
	return fmt.Sprintf(`EXPORT DATA OPTIONS (format = "CLOUD_BIGTABLE", uri = "https://bigtable.googleapis.com/projects/p/instances/serving/appProfiles/batch/tables/%s", %s) AS (%s); -- done`,
		j.pipeline.To.Table, options, query)
}

func TestOwnStatement(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	must(t, w.model.CreateTable(t.Context(), "crm.users", "SELECT 'a' AS id, 300 AS rank"))
	j := w.newJob(twoUsers)
	j.captures = config.Captures{"segment": "it's", "unused": "x"}
	j.pipeline.SQL = ownExport(j, `overwrite = true, bigtable_options = """{"columnFamilies": [{"familyId": "g", "encoding": "TEXT", "columns": [{"fieldName": "", "qualifierString": "v"}]}]}"""`,
		"SELECT rowkey, STRUCT(@segment AS name, rank) AS f, rank AS g FROM upload JOIN `acme-ads.crm.users` ON id = rowkey")
	for range 2 {
		must(t, w.engine.RunStatement(t.Context(), j.attempt()))
	}
	j.wantSteps("stage-1 done", "export-1 done")
	if sent := w.model.Jobs()[1].Query; !strings.HasSuffix(sent, j.pipeline.SQL) || strings.Contains(sent, "\n") {
		t.Errorf("the statement, or its line numbers, changed: %s", sent)
	}
	want := testenv.Rows{"a": {"f:name": "it's", "f:rank": "\x00\x00\x00\x00\x00\x00\x01\x2c", "g:v": "300"}}
	if diff := cmp.Diff(want, w.ReadTable("serving", j.id)); diff != "" {
		t.Error(diff)
	}
}

// These are the traps that a generated export avoids, so the model must have them.
func TestOwnStatementKeepsBigQuerysRules(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	table := w.newJob("").id
	for _, c := range []struct {
		options, query, refusal string
		want                    testenv.Rows
	}{
		{options: "", query: `SELECT 'a' AS rowkey, STRUCT(TRUE AS x, 2.5 AS y) AS f, JSON '{"n": 1, "s": "t"}' AS g`,
			want: testenv.Rows{"a": {"f:x": "\x01", "f:y": "\x40\x04\x00\x00\x00\x00\x00\x00", "g:n": "1", "g:s": "t"}}},
		{options: "", query: "SELECT 'b' AS rowkey, 'x' AS f", refusal: "not empty"},
		{options: "overwrite = true", query: "SELECT 'b' AS rowkey, 'x' AS h", refusal: "no column family h"},
		{options: "overwrite = true", query: "SELECT 1 AS rowkey, 'x' AS f", refusal: "cannot be exported"},
		{options: "overwrite = true", query: "SELECT 'b' AS rowkey, CURRENT_DATE() AS f", refusal: "cannot be exported"},
		{options: "overwrite = true", query: "SELECT rowkey, STRUCT(CAST(NULL AS BOOL) AS x, 'new' AS y) AS f, CAST(NULL AS STRUCT<n INT64>) AS g FROM UNNEST(['a', NULL]) AS rowkey",
			want: testenv.Rows{"a": {"f:y": "new"}}},
		{options: "truncate = true, auto_create_column_families = true", query: "SELECT 'b' AS rowkey, 'x' AS h", want: testenv.Rows{"b": {"h:": "x"}}},
	} {
		j := w.newJob("a file that the statement does not mention\n\"")
		j.pipeline.To.Table = table
		j.pipeline.SQL = ownExport(j, c.options, c.query)
		if err := w.engine.RunStatement(t.Context(), j.attempt()); c.refusal != "" {
			wantError(t, err, fault.ClassPermanent, c.refusal)
		} else if diff := cmp.Diff(c.want, w.ReadTable("serving", table)); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", c.query, err, diff)
		}
	}
}

func TestCheckNamesEachCause(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	const big = "REPEAT('x', 10000000)"
	for query, want := range map[string]string{
		"SELECT CAST(NULL AS STRING) AS rowkey, 1 AS n":                                                               `the key (column "rowkey") is empty`,
		"SELECT REPEAT('é', 2049) AS rowkey, 1 AS n":                                                                  "the key has 4098 bytes; the limit is 4096",
		"SELECT 'a' AS rowkey, REPEAT('x', 10485761) AS n":                                                            `column "n" has 10485761 bytes; the limit for a cell is 10485760`,
		"SELECT 'a' AS rowkey, 1 AS m, n FROM UNNEST([1, 2]) AS n":                                                    `rows with this key give column "n" different values`,
		"SELECT 'a' AS rowkey, 1 AS n, TIMESTAMP_MICROS(-1) AS _CHANGE_TIMESTAMP":                                     "_CHANGE_TIMESTAMP is not between 1970 and 9999",
		"SELECT 'a' AS rowkey, 1 AS n, TIMESTAMP_MILLIS(10) AS _CHANGE_TIMESTAMP":                                     "the timestamp 1970-01-01T00:00:00.01Z is past the family's maximum age of 1h0m0s",
		"SELECT 'a' AS rowkey, v AS a, v AS b, v AS c, v AS d, v AS e, v AS f, v AS g FROM (SELECT " + big + " AS v)": "the row has 70000001 bytes; the limit is 67108864",
	} {
		j := trivialJob(w)
		j.pipeline.SQL, j.families["f"] = query, 3600e9
		if _, err := j.export(t.Context(), w.engine); !errors.Is(err, errTooMany) || j.rejects[0].Cause != want {
			t.Errorf("%s: got %v and %.200v, want %s", query, err, j.rejects, want)
		}
		must(t, w.engine.Cleanup(t.Context(), j.id))
	}
	if n := w.count(engine.StepExport); n != 0 {
		t.Errorf("%d bad files were exported", n)
	}
}

func TestExportRefusesWhatIsUndocumented(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	for _, c := range []struct {
		columns, family string
		qualifiers      map[string]string
		want            string
	}{
		{"1.5 AS score", "f", nil, "write CAST(score AS STRING)"},
		{"[1] AS list", "f", nil, "ARRAY<INT64>"},
		{"1 AS n", "my-family", nil, `cannot name the column family "my-family"`},
		{"1 AS n, 2 AS m", "f", map[string]string{"n": ""}, "empty qualifier"},
	} {
		j := trivialJob(w)
		j.pipeline.SQL, j.families[c.family] = "SELECT 'a' AS rowkey, "+c.columns, 0
		j.pipeline.To.Family, j.pipeline.To.Qualifiers = c.family, c.qualifiers
		_, err := j.export(t.Context(), w.engine)
		wantError(t, err, fault.ClassPermanent, c.want)
		j.wantSteps("stage-1 done")
	}
}
