// Package snapshot reduces an upload that is the whole truth to the rows that
// differ from what its series already has in the table.
package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/scratch"
	"github.com/jaguchi/jaguchi/internal/spool"
)

// Input is a staged snapshot and its series.
type Input struct {
	Pipeline *config.Pipeline
	Plan     *cells.Plan
	Rows     *spool.Spool
	Series   *ledger.Series
	Store    blob.Store
	Scratch  *scratch.Dir
	// Force writes every row, and approves what Guard would refuse.
	Force bool
}

// Diff compares a snapshot with the last one that completed.
type Diff struct {
	Added     int64 `json:"added"`
	Changed   int64 `json:"changed"`
	Removed   int64 `json:"removed"`
	Unchanged int64 `json:"unchanged"`
	// Full says why every row is written, or is empty.
	Full string `json:"full,omitempty"`

	in       Input
	manifest *scratch.File
	// The previous snapshot had so many columns, and this one lacks the dropped.
	columns int
	dropped []cells.Address
}

// Compare leaves in in.Rows only what must be written or removed, and sets the
// plan's Retired columns. The Diff must be closed.
func Compare(ctx context.Context, in Input) (_ *Diff, err error) {
	next := header{
		Format:       formatVersion,
		Table:        in.Pipeline.To.Instance + "/" + in.Pipeline.To.Table,
		Layout:       fmt.Sprintf("%q %q", in.Pipeline.To.Family, in.Pipeline.To.Qualifiers),
		Micros:       in.Plan.Micros,
		OldestMicros: in.Plan.Micros,
	}
	for _, column := range in.Plan.Columns {
		next.Columns = append(next.Columns, column.Address)
	}

	d := &Diff{in: in, Full: "the series has no snapshot in this table"}
	previous, err := openPrevious(ctx, in)
	if err != nil {
		return nil, err
	}
	if previous != nil {
		defer previous.close()
		if previous.Table == next.Table {
			in.Plan.Retire(retired(previous.header, next, in.Series.Complete))
			next.Retired = in.Plan.Retired
			d.columns, d.dropped = len(previous.Columns), slices.DeleteFunc(slices.Clone(next.Retired), func(a cells.Address) bool {
				return !slices.Contains(previous.Columns, a)
			})
			if d.Full = whyFull(previous.header, next, in); d.Full == "" {
				next.OldestMicros = previous.OldestMicros
			}
		} else {
			previous = nil
		}
	}

	if d.manifest, err = in.Scratch.Create("manifest"); err != nil {
		return nil, err
	}
	if err := d.compare(ctx, previous, next); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// openPrevious returns nil if there is nothing to compare with.
func openPrevious(ctx context.Context, in Input) (*manifestReader, error) {
	if in.Series.Manifest == "" {
		return nil, nil
	}
	ref, err := blob.ParseURL(in.Series.Manifest)
	if err != nil {
		return nil, err
	}
	source, err := in.Store.Open(ctx, ref)
	switch {
	case errors.Is(err, blob.ErrNotFound) && in.Force:
		return nil, nil
	case errors.Is(err, blob.ErrNotFound):
		return nil, fault.Permanentf("the previous snapshot, %s, is gone; restore it, or %s", ref.URL(), startOver)
	case err != nil:
		return nil, err
	}
	return readManifest(source, ref.URL())
}

// retired returns the columns that the uploads used to have. After a change of
// settings there are none: the old columns may be another pipeline's by now.
func retired(previous, next header, complete bool) []cells.Address {
	if previous.Layout != next.Layout {
		return nil
	}
	columns := slices.Clone(previous.Columns)
	if !complete {
		columns = append(columns, previous.Retired...)
	}
	kept := map[cells.Address]bool{}
	for _, column := range next.Columns {
		kept[column] = true
	}
	return slices.DeleteFunc(columns, func(a cells.Address) bool { return kept[a] })
}

func whyFull(previous, next header, in Input) string {
	// The cells must last until the next upload: allow for half the maximum
	// age, or for twice the latest gap between uploads if that is longer.
	maxAge := in.Plan.MaxAge.Microseconds()
	mustLast := max(maxAge/2, 2*(next.Micros-previous.Micros))
	oldest := previous.OldestMicros
	switch {
	case in.Force:
		return "--force was given"
	case len(next.Retired) > 0:
		return fmt.Sprintf("the upload no longer has the columns %.60q, which will be deleted", next.Retired[:min(len(next.Retired), 10)])
	case !slices.Equal(previous.Columns, next.Columns):
		return "the columns have changed"
	case maxAge > 0 && (next.Micros-oldest+mustLast >= maxAge || oldest < in.Plan.OldestMicros):
		return "unchanged rows are nearing the family's maximum age"
	}
	return ""
}

func (d *Diff) compare(ctx context.Context, previous *manifestReader, next header) error {
	out, err := zstd.NewWriter(d.manifest, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	frame, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if err := writeFrame(out, frame); err != nil {
		return err
	}
	known := map[string]entry{}
	for partition := range spool.Partitions {
		clear(known)
		if previous != nil {
			if err := previous.readPartition(func(key string, e entry) { d.recall(known, key, e) }); err != nil {
				return err
			}
		}
		if frame, err = d.comparePartition(partition, known, frame[:0]); err != nil {
			return err
		}
		if err := errors.Join(writeFrame(out, frame), ctx.Err()); err != nil {
			return err
		}
	}
	if previous != nil {
		if err := previous.finish(); err != nil {
			return err
		}
	}
	return out.Close()
}

// recall notes what the table holds under a key. After an unfinished run a
// touched key may hold anything, so it keeps that flag.
func (d *Diff) recall(known map[string]entry, key string, e entry) {
	switch {
	case !d.in.Series.Complete:
		known[key] = entry{e.flags &^ present, e.hash}
	case e.flags&present != 0:
		known[key] = entry{inBase, e.hash}
	}
}

// comparePartition thins one partition of the spool, and appends its entries to frame.
func (d *Diff) comparePartition(partition int, known map[string]entry, frame []byte) ([]byte, error) {
	rows := d.in.Rows.Rows
	if d.Full == "" {
		rows = d.in.Rows.Drain
	}
	for row, err := range rows(partition) {
		if err != nil {
			return nil, err
		}
		key, hash := row.Key(), xxh3.Hash(row)
		old, found := known[string(key)]
		delete(known, string(key))
		differs := !found || old.flags&touched != 0 || old.hash != hash
		switch {
		case old.flags&inBase == 0:
			d.Added++
		case differs:
			d.Changed++
		default:
			d.Unchanged++
		}
		e := entry{present | old.flags&inBase, hash}
		if differs || d.Full != "" {
			e.flags |= touched
		}
		if differs && d.Full == "" {
			if err := d.in.Rows.Add(row); err != nil {
				return nil, err
			}
		}
		frame = appendEntry(frame, key, e)
	}

	var removal cells.Row
	for key, old := range known {
		if old.flags&inBase != 0 {
			d.Removed++
		}
		removal = cells.AppendRemoval(removal[:0], []byte(key))
		if err := d.in.Rows.Add(removal); err != nil {
			return nil, err
		}
		frame = appendEntry(frame, key, entry{flags: touched | old.flags&inBase})
	}
	return frame, nil
}

// Guard refuses a snapshot that looks more like an accident than the truth.
func (d *Diff) Guard() error {
	kept := d.Changed + d.Unchanged
	before := kept + d.Removed
	lost, had := d.Removed*int64(d.columns)+kept*int64(len(d.dropped)), before*int64(d.columns)
	switch limit := d.in.Pipeline.MaxDeletePercent; {
	case d.in.Force:
		return nil
	case before+d.Added == 0:
		return fault.Permanentf("the snapshot is empty; if that is meant, approve it with `jaguchi retry --force`")
	case d.Added+kept == 0:
		return fault.Permanentf("the snapshot is empty, and would remove every row of its series (%d); approve it with `jaguchi retry --force`", before)
	case float64(d.Removed)*100 > limit*float64(before):
		return fault.Permanentf("the snapshot would remove %d of %d rows (%.1f%%), and max_delete_percent is %g; approve it with `jaguchi retry --force`",
			d.Removed, before, 100*float64(d.Removed)/float64(before), limit)
	case float64(lost)*100 > limit*float64(had):
		return fault.Permanentf("the snapshot lacks the columns %.60q, so it would delete %.1f%% of its series' cells, and max_delete_percent is %g; approve it with `jaguchi retry --force`",
			d.dropped[:min(len(d.dropped), 10)], 100*float64(lost)/float64(had), limit)
	}
	return nil
}

// Save stores the manifest. The series must name it before the first write.
func (d *Diff) Save(ctx context.Context, to blob.Ref) error {
	return d.in.Store.Put(ctx, to, func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(d.manifest, 0, math.MaxInt64))
		return err
	})
}

// Close closes the manifest's scratch file.
func (d *Diff) Close() error { return d.manifest.Close() }
