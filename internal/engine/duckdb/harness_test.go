package duckdb_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/scratch"
)

var errTooMany = fault.Permanent(errors.New("too many bad rows"))

type declared = map[string]config.ColumnType

// job is a request, with the key column id, and the bad rows it has reported.
type job struct {
	engine.Request
	bad []engine.BadRow
}

func newJob(t testing.TB, p config.Pipeline, files ...engine.File) *job {
	t.Helper()
	if p.Key == "" {
		p.Key = "id"
	}
	if p.To.Encoding == "" {
		p.To.Encoding = config.EncodingText
	}
	j := &job{}
	j.Request = engine.Request{Pipeline: &p, Files: files, Scratch: newScratch(t, scratch.DefaultLimit), Reject: func(row engine.BadRow) error {
		if j.bad = append(j.bad, row); len(j.bad) > 100 {
			return errTooMany
		}
		return nil
	}}
	return j
}

func newScratch(t testing.TB, limit int64) *scratch.Dir {
	t.Helper()
	dir, err := scratch.New(t.TempDir(), limit)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func file(name, content string) engine.File {
	return engine.File{Name: name, Size: int64(len(content)), Open: func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(content)), nil
	}}
}

// rows runs the job. Each row is its key, then name=value for each other column.
func (j *job) rows(ctx context.Context) ([]string, error) {
	result, err := duckdb.Query(ctx, j.Request)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	plan, err := j.plan(result)
	if err != nil {
		return nil, err
	}
	var rows []string
	err = result.Read(ctx, plan, func(batch *cells.Batch) error {
		for i := range batch.Rows {
			var row []string
			for c, source := range plan.Sources() {
				value := show(source.Type, &batch.Vectors[c], i)
				if c > 0 {
					value = source.Name() + "=" + value
				}
				row = append(row, value)
			}
			rows = append(rows, strings.Join(row, " "))
		}
		return nil
	})
	return rows, err
}

func (j *job) plan(result engine.Result) (*cells.Plan, error) {
	return cells.Compile(result.Schema(), j.Pipeline, j.Captures, time.Now())
}

func (j *job) mustRows(t testing.TB) []string {
	t.Helper()
	rows, err := j.rows(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// mustRefuse wants a permanent error that holds want and no scratch path, and nothing left behind.
func (j *job) mustRefuse(t *testing.T, want string) {
	t.Helper()
	left := j.Scratch.Left()
	rows, err := j.rows(t.Context())
	if err == nil {
		t.Fatalf("got rows %.80q, want an error with %q", rows[:min(len(rows), 5)], want)
	}
	if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), j.Scratch.Path("")) || fault.ClassOf(err) != fault.ClassPermanent {
		t.Errorf("got the %s error %q, want a permanent one with %q", fault.ClassOf(err), err, want)
	}
	if entries, _ := os.ReadDir(j.Scratch.Path("")); len(entries) > 0 || j.Scratch.Left() != left {
		t.Errorf("scratch still has %v, and %d bytes spent", entries, left-j.Scratch.Left())
	}
}

func countRows(t testing.TB, j *job) int {
	result, err := duckdb.Query(t.Context(), j.Request)
	if err != nil {
		t.Fatal(err)
	}
	defer result.Close()
	return j.count(t, result)
}

func (j *job) count(t testing.TB, result engine.Result) (rows int) {
	plan, err := j.plan(result)
	if err == nil {
		err = result.Read(t.Context(), plan, func(batch *cells.Batch) error { rows += batch.Rows; return nil })
	}
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func show(t cells.Type, v *cells.Vector, i int) string {
	switch {
	case v.Null != nil && v.Null[i]:
		return "NULL"
	case t == cells.Int64:
		return fmt.Sprint("int:", v.Ints[i])
	case t == cells.Float64:
		return fmt.Sprint("float:", v.Floats[i])
	case t == cells.Bool:
		return fmt.Sprint("bool:", v.Bools[i])
	case t == cells.Timestamp:
		return time.UnixMicro(v.Ints[i]).UTC().Format(time.RFC3339Nano)
	}
	return string(bytes.Clone(v.Bytes[i]))
}
