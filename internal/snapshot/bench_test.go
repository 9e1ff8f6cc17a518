package snapshot_test

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/bigquery"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/scratch"
	"github.com/jaguchi/jaguchi/internal/snapshot"
	"github.com/jaguchi/jaguchi/internal/spool"
	"github.com/jaguchi/jaguchi/internal/stage"
)

var benchRows = flag.Int("rows", 1_000_000, "the rows of each snapshot in BenchmarkChurn")

// BenchmarkChurn reads, checks and compares an ID list in which 1% left and 1%
// joined. Nothing but the manifest passes from one run to the next.
func BenchmarkChurn(b *testing.B) {
	w := newWorld(b)
	w.pipeline.Engine, w.pipeline.SQL = config.EngineDuckDB, "SELECT id, '1' AS member FROM upload"
	w.pipeline.Input = config.Input{Header: new(false), Names: []string{"id"}}
	store, first := &disk{dir: b.TempDir()}, 0
	full := w.compareList(b, store, first)
	var writes int64
	for b.Loop() {
		first += *benchRows / 100
		writes = w.compareList(b, store, first)
	}
	b.ReportMetric(100*float64(writes)/float64(full), "%written")
}

// disk keeps the one manifest out of the memory that is measured.
type disk struct {
	blob.Store
	dir string
}

func (d *disk) Open(_ context.Context, ref blob.Ref) (io.ReadCloser, error) {
	return os.Open(filepath.Join(d.dir, ref.Name))
}

func (d *disk) Put(_ context.Context, ref blob.Ref, write func(io.Writer) error) error {
	f, err := os.Create(filepath.Join(d.dir, ref.Name))
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Close())
}

// compareList returns the number of rows to write.
func (w *world) compareList(b *testing.B, store blob.Store, first int) int64 {
	dir, err := scratch.New(b.TempDir(), scratch.DefaultLimit)
	w.must(err)
	defer func() { _ = dir.Remove() }()
	ids := engine.File{Name: "ids.txt", Open: func(context.Context) (io.ReadCloser, error) {
		r, pipe := io.Pipe()
		go func() {
			out := bufio.NewWriterSize(pipe, 1<<20)
			for i := range *benchRows {
				fmt.Fprintf(out, "%016x\n", uint64(first+i)*0x9e3779b97f4a7c15)
			}
			pipe.CloseWithError(out.Flush())
		}()
		return r, nil
	}}
	w.now = w.now.Add(day)
	staged, err := stage.Run(b.Context(), stage.Input{Uploaded: w.now,
		Job: &bigquery.Job{Request: engine.Request{Pipeline: &w.pipeline, Files: []engine.File{ids}, Scratch: dir}}})
	w.must(err)
	defer staged.Close()
	diff, err := snapshot.Compare(b.Context(), snapshot.Input{
		Pipeline: &w.pipeline, Plan: staged.Plan, Rows: staged.Rows, Series: &w.series, Store: store, Scratch: dir})
	w.must(err)
	defer diff.Close()
	w.must(diff.Save(b.Context(), blob.Ref{Bucket: "state", Name: "manifest"}))
	w.series = ledger.Series{Manifest: manifestURL, Complete: true}
	return staged.Rows.Count(spool.Partitions)
}
