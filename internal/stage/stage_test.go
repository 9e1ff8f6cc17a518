package stage_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/bigquery"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/scratch"
	"github.com/jaguchi/jaguchi/internal/spool"
	"github.com/jaguchi/jaguchi/internal/stage"
)

var uploaded = time.Date(2026, 1, 31, 9, 30, 0, 0, time.UTC)

// tester is a *testing.T or a *rapid.T.
type tester interface {
	rapid.TB
	Cleanup(func())
	Context() context.Context
}

func file(name, content string) engine.File {
	return engine.File{Name: name, Size: int64(len(content)), Open: func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(content)), nil
	}}
}

// input is a job on the duckdb engine, with the key id and the family f.
func input(t tester, p config.Pipeline, files ...engine.File) stage.Input {
	dir, err := scratch.New("", scratch.DefaultLimit)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = dir.Remove() })
	p.Engine, p.Key, p.To.Family, p.To.Encoding = config.EngineDuckDB, "id", "f", config.EncodingText
	if p.To.Nulls == "" {
		p.To.Nulls = config.NullsEmpty
	}
	return stage.Input{Job: &bigquery.Job{Request: engine.Request{Pipeline: &p, Files: files, Scratch: dir}}, Uploaded: uploaded}
}

func run(t tester, in stage.Input) (*stage.Staged, error) {
	staged, err := stage.Run(t.Context(), in)
	t.Cleanup(func() { _ = staged.Close() })
	return staged, err
}

func mustRun(t tester, in stage.Input) *stage.Staged {
	staged, err := run(t, in)
	if err != nil {
		t.Fatal(err)
	}
	return staged
}

// rowsOf lists what the writer would be given, as sorted lines of CSV.
func rowsOf(t tester, s *stage.Staged) (lines []string) {
	for partition := range spool.Partitions {
		for row, err := range s.Rows.Rows(partition) {
			if err != nil {
				t.Fatal(err)
			}
			key, micros, values := row.Open(s.Plan)
			line := string(key)
			if micros != s.Plan.Micros {
				line += time.UnixMicro(micros).UTC().Format("@2006-01-02")
			}
			for len(values) > 0 {
				var value []byte
				value, values = values.Next()
				line += "," + string(value)
			}
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

// Run cannot reach a table, and a job writes only if it returns no error.
func TestBadFileFails(t *testing.T) {
	var good strings.Builder
	good.WriteString("id,v\n")
	for i := range 5000 {
		fmt.Fprintf(&good, "u%d,%[1]d\n", i)
	}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := io.WriteString(w, good.String()); errors.Join(err, w.Close()) != nil {
		t.Fatal("cannot compress")
	}
	for _, c := range []struct{ name, content, want, wantWithSQL string }{
		{name: "cut.csv.gz", content: zipped.String()[:zipped.Len()*9/10], want: "cut.csv.gz is truncated"},
		{name: "ragged.csv", content: good.String() + "u5000", want: "ragged.csv, line 5002: expected 2 fields, found 1"},
		{name: "cut.jsonl", content: `{"id":1,"v":1}` + "\n" + `{"id":2,"v`, want: "cut.jsonl, line 2: malformed JSON"},
		{name: "latin1.csv", content: good.String() + "u5000,Jos\xe9\n", want: "line 5002: the text is not UTF-8; set input.charset"},
		{name: "latin1.jsonl", content: "{\"id\":1,\"v\":\"Jos\xe9\"}", want: "line 1: the text is not UTF-8; set input.charset"},
		{name: "hidden.jsonl", content: "{\"id\":1}\n{\"id\":2,\"v\":\"Jos\xe9\"}", want: "line 2: the text is not UTF-8; set input.charset"},
		{name: "no-key.csv", content: "user,v\nu1,1\n", want: `the key column "id" is missing: the columns are "user", "v"`, wantWithSQL: `"id"`},
		{name: "empty-key.csv", content: good.String() + ",7\n", want: `empty-key.csv, line 5002: the key (column "id") is empty`},
		{name: "long-key.csv", content: good.String() + strings.Repeat("k", 4097) + ",7\n", want: `line 5002, key "kkk`},
		{name: "conflict.csv", content: good.String() + "u17,other\n", want: `key "u17": rows with this key give column "v" different values`},
	} {
		for _, sql := range []string{"", "SELECT id, v FROM upload"} {
			t.Run(c.name+"/"+sql, func(t *testing.T) {
				want := c.want
				if sql != "" && c.wantWithSQL != "" {
					want = c.wantWithSQL
				}
				_, err := run(t, input(t, config.Pipeline{SQL: sql}, file(c.name, c.content)))
				if fault.ClassOf(err) != fault.ClassPermanent || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want a permanent error with %q", err, want)
				}
			})
		}
	}
}

func TestMaxBadRows(t *testing.T) {
	parts := []engine.File{
		file("a.csv", "id,v\n1,a\n2,b\n,<c>\nragged\n3,\xff\n1,a\n"),
		file("b.csv", "v,id\nx,2\nd,\ne,4\n"),
	}
	in := input(t, config.Pipeline{MaxBadRows: 6}, parts...)
	in.Sample = 10
	staged := mustRun(t, in)
	if diff := cmp.Diff([]string{"1,a", "4,e"}, rowsOf(t, staged)); diff != "" || staged.Good != 3 || staged.Bad.Count != 6 || len(staged.Sample) != 3 {
		t.Errorf("%d good rows, %d bad and %d sampled\n%s", staged.Good, staged.Bad.Count, len(staged.Sample), diff)
	}

	var report bytes.Buffer
	if err := staged.Bad.WriteReport(&report); err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range bytes.Lines(report.Bytes()) {
		var row engine.BadRow
		if err := json.Unmarshal(line, &row); err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%s:%d key=%s %.17s [%s]", row.File, row.Line, row.Key, row.Cause, row.Text))
	}
	if diff := cmp.Diff([]string{
		`a.csv:4 key= the key (column " [v=<c>]`,
		"a.csv:5 key= expected 2 fields [ragged]",
		"a.csv:6 key= the text is not U [3,\uFFFD]",
		`b.csv:3 key= the key (column " [v=d]`,
		":0 key=2 rows with this ke []",
		":0 key=2 rows with this ke []",
	}, got); diff != "" {
		t.Error(diff)
	}

	for want, p := range map[string]config.Pipeline{
		"(6 bad rows in all, with 5 allowed)": {MaxBadRows: 5},
		"(6 bad rows in all, with 0 allowed)": {MaxBadRows: 6, Mode: config.ModeSnapshot},
	} {
		if _, err := run(t, input(t, p, parts...)); err == nil || !strings.HasPrefix(err.Error(), "a.csv, line 4") || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want the first bad row and %q", err, want)
		}
	}
}

func TestHopelessFileStopsEarly(t *testing.T) {
	for _, row := range []string{"ragged\n", ",no key\n"} {
		staged, err := run(t, input(t, config.Pipeline{}, file("a.csv", "id,v\n"+strings.Repeat(row, 5000))))
		if err == nil || !strings.Contains(err.Error(), "line 2:") || !strings.Contains(err.Error(), "over 1000 bad rows") || len(staged.Bad.Rows) != 1000 {
			t.Errorf("got %v with %d rows listed", err, len(staged.Bad.Rows))
		}
	}
}

func TestDuplicatesAgainstAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nulls := rapid.SampledFrom([]config.Nulls{config.NullsEmpty, config.NullsSkip, config.NullsDelete}).Draw(t, "nulls")
		// The long value makes partitions spill.
		values := rapid.SampledFrom([]string{"", "x", strings.Repeat("y", 20_000)})
		content, model, rows, conflicts := "id,a,b\n", map[string][2]string{}, map[string]int64{}, map[string]bool{}
		for range rapid.IntRange(0, 40).Draw(t, "rows") {
			key, row := fmt.Sprint(rapid.IntRange(0, 30).Draw(t, "key")), [2]string{values.Draw(t, "a"), values.Draw(t, "b")}
			content += key + "," + row[0] + "," + row[1] + "\n"
			old, seen := model[key]
			for c := range row {
				switch {
				case !seen || old[c] == row[c]:
				case nulls == config.NullsSkip && (old[c] == "" || row[c] == ""):
					row[c] += old[c]
				default:
					conflicts[key] = true
				}
			}
			model[key] = row
			rows[key]++
		}
		var want []string
		var good, bad int64
		for key, row := range model {
			if conflicts[key] {
				bad += rows[key]
			} else {
				want, good = append(want, key+","+row[0]+","+row[1]), good+rows[key]
			}
		}
		slices.Sort(want)

		staged := mustRun(t, input(t, config.Pipeline{MaxBadRows: 40, To: config.Destination{Nulls: nulls}}, file("a.csv", content)))
		reported := map[string]bool{}
		for _, row := range staged.Bad.Rows {
			reported[row.Key] = true
		}
		if got := rowsOf(t, staged); !slices.Equal(got, want) || staged.Good != good || staged.Bad.Count != bad || !maps.Equal(reported, conflicts) {
			t.Fatalf("got %.9q with %d good rows and %d bad, want %.9q with %d and %d", got, staged.Good, staged.Bad.Count, want, good, bad)
		}
	})
}

func TestOneKeyAtManyTimes(t *testing.T) {
	p := config.Pipeline{MaxBadRows: 1, Input: config.Input{Columns: map[string]config.ColumnType{cells.TimestampColumn: config.TypeTimestamp}}}
	in := input(t, p, file("a.csv", "id,v,_CHANGE_TIMESTAMP\nk,a,2026-01-29\nk,b,2026-01-30\nk,b,2026-01-30\nk,c,\nk,expired,2025-01-01\n"))
	in.Fit = func(_ context.Context, plan *cells.Plan) error {
		return plan.Fit("users", cells.Families{"f": 7 * 24 * time.Hour}, uploaded)
	}
	staged := mustRun(t, in)
	if diff := cmp.Diff([]string{"k,c", "k@2026-01-29,a", "k@2026-01-30,b"}, rowsOf(t, staged)); diff != "" || staged.Bad.Count != 1 || staged.Bad.Rows[0].Line != 6 {
		t.Error(diff, staged.Bad.Rows)
	}
}

// Checkpoints and snapshots compare rows by their hashes.
func TestSameDataGivesTheSameRows(t *testing.T) {
	digests := map[uint64]bool{}
	for _, f := range []engine.File{
		file("a.csv", "id,a,b\n1,x,y\n2,z,\n"),
		file("moved.csv", "b,id,a\n,2,z\ny,1,x\ny,1,x\n"),
		file("a.jsonl", `{"id":2,"a":"z"}`+"\n"+`{"b":"y","a":"x","id":"1"}`),
	} {
		for _, sql := range []string{"", "SELECT id, max(b) AS b, max(a) AS a FROM upload GROUP BY id"} {
			digests[mustRun(t, input(t, config.Pipeline{SQL: sql}, f)).Rows.Digest(spool.Partitions)] = true
		}
	}
	if len(digests) != 1 {
		t.Errorf("got %d different digests", len(digests))
	}
}
