package duckdb_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb/capi"
)

const people = "id,name,score\n007,Ann,10\n2,A name of some length,30\n3,,\n"

func sqlJob(t *testing.T, sql string) *job {
	j := newJob(t, config.Pipeline{SQL: sql, Input: config.Input{Columns: declared{"score": config.TypeInt64}}}, file("people.csv", people))
	j.Captures = config.Captures{"segment": "it's", "least": "20"}
	return j
}

func TestSQL(t *testing.T) {
	for sql, want := range map[string][]string{
		"": {"007 name=Ann score=int:10", "2 name=A name of some length score=int:30", "3 name=NULL score=NULL"},
		"SELECT id, score FROM upload WHERE score > 20; -- done":                          {"2 score=int:30"},
		"SELECT id, ';' AS v FROM upload LIMIT 1 -- no semicolon":                         {"007 v=;"},
		"/* @segment */ SELECT id, '@segment' AS v FROM upload LIMIT 1;;":                 {"007 v=@segment"},
		"SELECT id, $segment AS v FROM upload WHERE score > $least":                       {"2 v=it's"},
		"SELECT $segment AS id, count(*) AS n FROM upload":                                {"it's n=int:3"},
		"SELECT id, score FROM upload ORDER BY id DESC":                                   {"3 score=NULL", "2 score=int:30", "007 score=int:10"},
		"WITH a AS (SELECT ID, Name FROM upload) SELECT * FROM a LIMIT 1":                 {"007 Name=Ann"},
		"SELECT * EXCLUDE (score) FROM upload WHERE NAME = 'Ann'":                         {"007 name=Ann"},
		"SELECT a.id, b.name FROM upload a JOIN upload b ON a.score = b.score + 20":       {"2 name=Ann"},
		"SELECT id, CASE WHEN score = 10 THEN {'a': 1, 'b c': name} END AS s FROM upload": {"007 s.a=int:1 s.b c=Ann", "2 s.a=NULL s.b c=NULL", "3 s.a=NULL s.b c=NULL"},
	} {
		t.Run(sql, func(t *testing.T) {
			if diff := cmp.Diff(want, sqlJob(t, sql).mustRows(t)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTypes(t *testing.T) {
	const instant = "2024-01-02T03:04:05Z"
	var values, want []string
	for i, c := range [][2]string{
		{"(-1)::TINYINT", "int:-1"},
		{"4294967295::UINTEGER", "int:4294967295"},
		{"18446744073709551615::UBIGINT", "18446744073709551615"},
		{"100000000000000000000::HUGEINT", "100000000000000000000"},
		{"10::UHUGEINT", "10"},
		{"1.5::FLOAT", "float:1.5"},
		{"100.50::DECIMAL(10,3)", "100.5"},
		{"100::DECIMAL(38,9)", "100"},
		{"100::DECIMAL(5,0)", "100"},
		{"0::DECIMAL(3,3)", "0"},
		{"(-0.5)::DECIMAL(3,3)", "-0.5"},
		{"true", "bool:true"},
		{`'\x41'::BLOB`, "A"},
		{"DATE '2024-02-29'", "2024-02-29"},
		{"TIMESTAMP '2024-01-02 03:04:05'", instant},
		{"TIMESTAMP_S '2024-01-02 03:04:05'", instant},
		{"TIMESTAMP_MS '2024-01-02 03:04:05'", instant},
		{"TIMESTAMP_NS '2024-01-02 03:04:05.000001'", "2024-01-02T03:04:05.000001Z"},
		{"TIMESTAMPTZ '2024-01-02 12:04:05+09'", instant},
		{"TIMESTAMPTZ '2024-01-02 03:04:05'", instant},
		{"'00000000-0000-0000-0000-000000000001'::UUID", "00000000-0000-0000-0000-000000000001"},
		{"'b]'::ENUM('a', 'b]')", "b]"},
		{"to_json([1])", "[1]"},
		{"'a' COLLATE nocase", "a"},
		{"NULL", "NULL"},
	} {
		values, want = append(values, fmt.Sprintf("%s AS v%d", c[0], i)), append(want, fmt.Sprintf("v%d=%s", i, c[1]))
	}
	got := newJob(t, config.Pipeline{SQL: "SELECT 'k' AS id, " + strings.Join(values, ", ")}).mustRows(t)
	if diff := cmp.Diff(want, strings.Fields(got[0])[1:]); diff != "" {
		t.Error(diff)
	}
}

func TestWideIntegersUnderBinary(t *testing.T) {
	binary := config.Destination{Encoding: config.EncodingBinary}
	got := newJob(t, config.Pipeline{To: binary, SQL: "SELECT 18446744073709551615::UBIGINT AS id, sum(7) AS n, {'m': NULL::HUGEINT} AS s"}).mustRows(t)
	if want := "18446744073709551615 n=int:7 s.m=NULL"; got[0] != want {
		t.Errorf("got %q, want %q", got, want)
	}
	newJob(t, config.Pipeline{To: binary, SQL: "SELECT 'k' AS id, 9223372036854775808::HUGEINT AS n"}).mustRefuse(t, `column "n" has a value too large`)
}

func TestRefusedSQL(t *testing.T) {
	other := filepath.Join(t.TempDir(), "other.csv")
	if err := os.WriteFile(other, []byte(people), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{"SELEC 1", "Parser Error"},
		{"SELECT id, nickname FROM upload", "nickname"},
		{"SELECT id,\nCAST(name AS INT) AS n FROM upload", "LINE 2: CAST(name"},
		{"SELECT id, @segment AS v FROM upload", "write $segment"},
		{"SELECT id, $other AS v FROM upload", "no capture {other}"},
		{"SELECT id, [1] AS v FROM upload", "INTEGER[]"},
		{"SELECT id, row(1, 2) AS v FROM upload", "no form as a cell"},
		{"SELECT id, name, name FROM upload", "would both be written"},
		{"SELECT id, 'infinity'::TIMESTAMP AS v FROM upload", "infinite"},
		{"SELECT 1; SELECT 2", "one SELECT"},
		{"-- nothing", "one SELECT"},
		{"DROP VIEW upload", "one SELECT"},
		{"SET threads = 4", "one SELECT"},
		{"COPY upload TO '" + other + "'", "SQL"},
		{"SELECT * FROM read_csv('" + other + "')", "Permission Error"},
		{"SELECT file AS id, 1 AS v FROM glob('" + filepath.Dir(other) + "/*')", "Permission Error"},
	} {
		t.Run(strings.ReplaceAll(c[0], filepath.Dir(other), ""), func(t *testing.T) { sqlJob(t, c[0]).mustRefuse(t, c[1]) })
	}
	if kept, _ := os.ReadFile(other); string(kept) != people {
		t.Errorf("the other file now holds %q", kept)
	}
	newJob(t, config.Pipeline{SQL: "SELECT * FROM upload"}).mustRefuse(t, "upload does not exist")
}

func TestLateErrorIsNotTheEnd(t *testing.T) {
	newJob(t, config.Pipeline{SQL: "SELECT i AS id, CASE WHEN i = 200000 THEN error('late') ELSE 1 END AS v FROM range(200001) t(i)"}).mustRefuse(t, "late")
}

func TestSpilling(t *testing.T) {
	// The sort is larger than the first memory limit, and its rows too wide to merge within it.
	const rows = 130_000
	sort := config.Pipeline{SQL: fmt.Sprintf("SELECT i AS id, repeat(md5(i::VARCHAR), 32) AS v FROM range(%d) t(i) ORDER BY hash(i)", rows)}
	if got := countRows(t, newJob(t, sort)); got != rows {
		t.Errorf("got %d rows, want %d", got, rows)
	}
	j := newJob(t, sort)
	j.Scratch = newScratch(t, 1<<20)
	j.mustRefuse(t, "--scratch-limit")
}

func TestCancelInterrupts(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := newJob(t, config.Pipeline{SQL: "SELECT 'k' AS id, max(hash(i)) AS v FROM range(1000000000000) t(i)"}).rows(ctx)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
}

// parquetOf returns a query's result as a Parquet file.
func parquetOf(t testing.TB, name, query string) engine.File {
	t.Helper()
	db, err := capi.Open(map[string]string{"autoinstall_known_extensions": "false", "threads": "1"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	path := filepath.Join(t.TempDir(), "made.parquet")
	if err := db.Exec(t.Context(), "COPY ("+query+") TO '"+path+"'"); err != nil {
		t.Fatal(err)
	}
	return fileAt(t, name, path)
}

func fileAt(t testing.TB, name, path string) engine.File {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return file(name, string(content))
}

func TestParquet(t *testing.T) {
	a := parquetOf(t, "day=1/a*'.PARQUET", `SELECT '007' AS "ID", 1::INT AS "N "`)
	b := parquetOf(t, "b.parquet", `SELECT 2::BIGINT AS "n ", 'x' AS id`)
	got := newJob(t, config.Pipeline{}, a, file("empty.parquet", ""), b).mustRows(t)
	if diff := cmp.Diff([]string{"007 n=int:1", "x n=int:2"}, got); diff != "" {
		t.Error(diff)
	}
	asFloat := config.Pipeline{Input: config.Input{Columns: declared{"n": config.TypeFloat64}}}
	if got := newJob(t, asFloat, a).mustRows(t); got[0] != "007 n=float:1" {
		t.Errorf("got %q for a declared float", got)
	}

	floats := parquetOf(t, "c.parquet", `SELECT 'y' AS id, 1.5::DOUBLE AS "n "`)
	newJob(t, config.Pipeline{Input: config.Input{Columns: declared{"n": config.TypeInt64}}}, floats).mustRefuse(t, "stores it as DOUBLE")
	newJob(t, config.Pipeline{}, a, floats).mustRefuse(t, "DOUBLE in c.parquet")
	newJob(t, config.Pipeline{}, a, parquetOf(t, "d.parquet", "SELECT 'y' AS id")).mustRefuse(t, "d.parquet lacks")
	newJob(t, config.Pipeline{}, file("cut.parquet", "PAR1 and no more than that")).mustRefuse(t, "cut.parquet")
	newJob(t, config.Pipeline{}, file("empty.parquet", "")).mustRefuse(t, "empty.parquet is empty")
	newJob(t, config.Pipeline{}, a, file("e.csv", "id,n\n")).mustRefuse(t, "mix Parquet")
}

func TestWriteParquet(t *testing.T) {
	typed := config.Pipeline{SQL: "SELECT `id` FROM upload JOIN `a.b.c` USING (id)", Input: config.Input{
		Columns: declared{"n": config.TypeInt64, "at": config.TypeTimestamp, "price": config.TypeNumeric}}}
	for _, c := range []struct {
		name  string
		job   *job
		types string
		want  string
		bad   int
	}{
		{"text", newJob(t, typed, file("a.csv", "Title\nid,n,at,price\n007,1,2024-01-02 03:04:05,1.50\n8,x,,\n")),
			"VARCHAR BIGINT TIMESTAMP WITH TIME ZONE DECIMAL(38,9)", "007 n=int:1 at=2024-01-02T03:04:05Z price=1.5", 1},
		{"parquet", newJob(t, config.Pipeline{}, parquetOf(t, "a.parquet", "SELECT 18446744073709551615::UBIGINT AS id, {'a': 1::UTINYINT} AS s")),
			"DECIMAL(20,0) STRUCT(a BIGINT)", "18446744073709551615 s.a=int:1", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := c.job.Scratch.Path("upload.parquet")
			fields, err := duckdb.WriteParquet(t.Context(), c.job.Request, path)
			if err != nil {
				t.Fatal(err)
			}
			back := newJob(t, config.Pipeline{}, fileAt(t, "back.parquet", path))
			if got := back.mustRows(t); len(got) != 1 || got[0] != c.want || len(c.job.bad) != c.bad {
				t.Errorf("got %q and bad rows %v, want %q and %d", got, c.job.bad, c.want, c.bad)
			}
			result, err := duckdb.Query(t.Context(), back.Request)
			if err != nil {
				t.Fatal(err)
			}
			defer result.Close()
			var types []string
			for i, field := range result.Schema() {
				if types = append(types, field.SQLType); field.Name != fields[i].Name || field.Type != fields[i].Type {
					t.Errorf("the file has %v where WriteParquet reported %v", field, fields[i])
				}
			}
			if got := strings.Join(types, " "); got != c.types {
				t.Errorf("got types %s, want %s", got, c.types)
			}
		})
	}
}
