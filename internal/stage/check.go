package stage

import (
	"bytes"
	"context"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/spool"
)

// fill checks each row of the result and spools the good ones.
func (s *Staged) fill(ctx context.Context, sample int) error {
	var row cells.Row
	var delivered int64
	return s.result.Read(ctx, s.Plan, func(batch *cells.Batch) (err error) {
		for i := range batch.Rows {
			delivered++
			if row, err = s.Plan.AppendRow(row[:0], batch, i); err != nil {
				bad := engine.BadRow{Row: delivered, Key: string(s.Plan.KeyOf(nil, batch, i)), Cause: err.Error()}
				if len(s.Bad.Rows) < rowsWithText {
					bad.Text = s.Plan.Describe(batch, i, maxTextBytes)
				}
				err = s.Bad.reject(bad)
			} else {
				if s.Good++; len(s.Sample) < sample {
					s.Sample = append(s.Sample, bytes.Clone(row))
				}
				err = s.Rows.Add(row)
			}
			if err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

// settleDuplicates leaves one row for each key and timestamp. Rows that
// disagree are all bad, since no order among them can be trusted.
func (s *Staged) settleDuplicates(ctx context.Context) error {
	seen, repeated := map[uint64]struct{}{}, map[uint64]struct{}{}
	for partition := range spool.Partitions {
		clear(seen)
		clear(repeated)
		for row, err := range s.Rows.Rows(partition) {
			if err != nil {
				return err
			}
			hash, before := xxh3.Hash(row.Identity()), len(seen)
			if seen[hash] = struct{}{}; len(seen) == before {
				repeated[hash] = struct{}{}
			}
		}
		if len(repeated) > 0 {
			if err := s.mergeRepeats(partition, repeated); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// repeats is the rows that share one identity.
type repeats struct {
	merged   cells.Row
	count    int
	conflict error
}

func (s *Staged) mergeRepeats(partition int, repeated map[uint64]struct{}) error {
	var groups []*repeats
	byIdentity := map[string]*repeats{}
	for row, err := range s.Rows.Drain(partition) {
		if err != nil {
			return err
		}
		if _, ok := repeated[xxh3.Hash(row.Identity())]; !ok {
			if err := s.Rows.Add(row); err != nil {
				return err
			}
			continue
		}
		group := byIdentity[string(row.Identity())]
		if group == nil {
			group = &repeats{merged: bytes.Clone(row)}
			byIdentity[string(row.Identity())] = group
			groups = append(groups, group)
		} else if merged, err := s.Plan.Merge(group.merged, row); err != nil {
			group.conflict = err
		} else {
			group.merged = merged
		}
		group.count++
	}
	for _, group := range groups {
		if err := s.keepOrReject(group); err != nil {
			return err
		}
	}
	return nil
}

func (s *Staged) keepOrReject(group *repeats) error {
	if group.conflict == nil {
		return s.Rows.Add(group.merged)
	}
	s.Sample = slices.DeleteFunc(s.Sample, func(row cells.Row) bool { return bytes.Equal(row.Identity(), group.merged.Identity()) })
	for range group.count {
		s.Good--
		if err := s.Bad.reject(engine.BadRow{Key: string(group.merged.Key()), Cause: group.conflict.Error()}); err != nil {
			return err
		}
	}
	return nil
}
