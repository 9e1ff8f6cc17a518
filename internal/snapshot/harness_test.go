package snapshot_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"pgregory.net/rapid"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/scratch"
	"github.com/jaguchi/jaguchi/internal/snapshot"
	"github.com/jaguchi/jaguchi/internal/spool"
)

const day = 24 * time.Hour

// bucket has the two methods of a blob.Store that snapshots use.
type bucket struct {
	blob.Store
	files map[string][]byte
	// failure, if set, ends each download in place of io.EOF.
	failure error
}

func (b *bucket) Open(_ context.Context, ref blob.Ref) (io.ReadCloser, error) {
	data, ok := b.files[ref.URL()]
	if !ok {
		return nil, blob.ErrNotFound
	}
	r, w := io.Pipe()
	go func() {
		_, _ = w.Write(data)
		w.CloseWithError(b.failure)
	}()
	return r, nil
}

func (b *bucket) Put(_ context.Context, ref blob.Ref, write func(io.Writer) error) error {
	var data bytes.Buffer
	err := write(&data)
	b.files[ref.URL()] = data.Bytes()
	return err
}

// upload is a snapshot: each key's value in each of the columns. "" is NULL.
type upload struct {
	columns []string
	rows    map[string][]string
}

// list has the keys from first up to end, each with one value.
func list(first, end int, value string) upload {
	u := upload{[]string{"v"}, map[string][]string{}}
	for key := first; key < end; key++ {
		u.rows[strconv.Itoa(key)] = []string{value}
	}
	return u
}

type place struct {
	table, key string
	cells.Address
}

type cell struct {
	value   string
	written time.Time
}

// world is one series and a model of the tables that it writes to.
type world struct {
	t        rapid.TB
	pipeline config.Pipeline
	families cells.Families
	now      time.Time
	series   ledger.Series
	bucket   bucket
	cells    map[place]cell
}

func newWorld(t rapid.TB) *world {
	return &world{
		t: t,
		pipeline: config.Pipeline{Key: "id", Mode: config.ModeSnapshot, MaxDeletePercent: 30,
			To: config.Destination{Instance: "serving", Table: "users", Family: "f", Nulls: config.NullsDelete}},
		families: cells.Families{"f": 0, "g": 0},
		now:      time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		bucket:   bucket{files: map[string][]byte{}},
		cells:    map[place]cell{},
	}
}

// attempt says how a run goes.
type attempt struct {
	force bool
	// lands, if set, picks the writes that reach the table before the run dies.
	lands func() bool
}

// outcome is a Diff and the number of rows that it left for the writer.
type outcome struct {
	added, changed, removed, unchanged, writes int64
	full                                       string
}

// run does with an upload what a worker does.
func (w *world) run(u upload, a attempt) (outcome, error) {
	ctx := context.Background()
	dir, err := scratch.New("", scratch.DefaultLimit)
	w.must(err)
	defer func() { _ = dir.Remove() }()
	rows := spool.New(dir)
	defer rows.Close()
	plan := w.stage(u, rows)

	diff, err := snapshot.Compare(ctx, snapshot.Input{
		Pipeline: &w.pipeline, Plan: plan, Rows: rows, Series: &w.series, Store: &w.bucket, Scratch: dir, Force: a.force})
	if err != nil {
		return outcome{}, err
	}
	defer diff.Close()
	result := outcome{diff.Added, diff.Changed, diff.Removed, diff.Unchanged, rows.Count(spool.Partitions), diff.Full}
	if err := diff.Guard(); err != nil {
		return result, err
	}
	manifest := blob.Ref{Bucket: "state", Name: "manifest"}
	w.must(diff.Save(ctx, manifest))
	w.series = ledger.Series{Manifest: manifest.URL(), Complete: a.lands == nil}
	var written []cells.Row
	for partition := range spool.Partitions {
		for row, err := range rows.Rows(partition) {
			w.must(err)
			written = append(written, bytes.Clone(row))
		}
	}
	slices.SortFunc(written, func(a, b cells.Row) int { return bytes.Compare(a, b) }) // so that a failure replays
	for _, row := range written {
		if a.lands == nil || a.lands() {
			w.write(plan, row)
		}
	}
	return result, nil
}

// load runs the next day's upload to its end.
func (w *world) load(u upload) outcome {
	w.t.Helper()
	w.now = w.now.Add(day)
	result, err := w.run(u, attempt{})
	w.must(err)
	return result
}

func (w *world) stage(u upload, rows *spool.Spool) *cells.Plan {
	schema := []cells.Field{{Name: "id", Type: cells.String}}
	for _, name := range u.columns {
		schema = append(schema, cells.Field{Name: name, Type: cells.String})
	}
	plan, err := cells.Compile(schema, &w.pipeline, nil, w.now)
	w.must(err)
	w.must(plan.Fit(w.pipeline.To.Table, w.families, w.now))
	for key, values := range u.rows {
		batch := &cells.Batch{Rows: 1}
		for _, value := range append([]string{key}, values...) {
			batch.Vectors = append(batch.Vectors, cells.Vector{Null: []bool{value == ""}, Bytes: [][]byte{[]byte(value)}})
		}
		row, err := plan.AppendRow(nil, batch, 0)
		w.must(errors.Join(err, rows.Add(row)))
	}
	return plan
}

// write applies a row as the writer's mutations do.
func (w *world) write(plan *cells.Plan, row cells.Row) {
	key, _, values := row.Open(plan)
	set := func(address cells.Address, value []byte) {
		if _, ok := w.families[address.Family]; !ok {
			w.t.Fatalf("the table has no family for %s", address)
		}
		at := place{w.pipeline.To.Table, string(key), address}
		if w.cells[at] = (cell{string(value), w.now}); value == nil {
			delete(w.cells, at)
		}
	}
	for _, column := range plan.Columns {
		var value []byte
		if len(values) > 0 {
			value, values = values.Next()
		}
		set(column.Address, value)
	}
	for _, address := range plan.Retired {
		set(address, nil)
	}
}

// mustHold checks that the pipeline's table and family hold the upload and nothing else.
func (w *world) mustHold(u upload) {
	w.t.Helper()
	got, want, to := map[place]string{}, map[place]string{}, w.pipeline.To
	for at, c := range w.cells {
		if at.table == to.Table && at.Family == to.Family {
			got[at] = c.value
		}
	}
	for key, values := range u.rows {
		for i, value := range values {
			if value != "" || to.Nulls == config.NullsEmpty {
				want[place{to.Table, key, cells.Address{Family: to.Family, Qualifier: u.columns[i]}}] = value
			}
		}
	}
	if !maps.Equal(got, want) {
		w.t.Fatalf("the table holds %v, want %v", got, want)
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}
