// Package baseline is the loader that a Go team would write first, with
// encoding/csv and ApplyBulk. Benchmarks set Jaguchi beside it.
package baseline

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"

	"cloud.google.com/go/bigtable"
	"golang.org/x/sync/errgroup"
)

const batchRows, batchesInFlight = 1000, 8

// Load writes a CSV file that has a header, and returns the number of rows. The
// first column is the row key, and each other is a qualifier in family.
func Load(ctx context.Context, table *bigtable.Table, family string, file io.Reader) (int64, error) {
	records := csv.NewReader(file)
	header, err := records.Read()
	if err != nil {
		return 0, fmt.Errorf("read the header: %w", err)
	}
	records.ReuseRecord = true
	now := bigtable.Now()
	batches, running := errgroup.WithContext(ctx)
	batches.SetLimit(batchesInFlight)
	var rows int64
	for running.Err() == nil {
		keys, mutations, err := readBatch(records, family, header, now)
		if err != nil || len(keys) == 0 {
			return rows, errors.Join(err, batches.Wait())
		}
		rows += int64(len(keys))
		batches.Go(func() error {
			rowErrs, err := table.ApplyBulk(running, keys, mutations)
			return errors.Join(append(rowErrs, err)...)
		})
	}
	return rows, errors.Join(batches.Wait(), ctx.Err())
}

func readBatch(records *csv.Reader, family string, header []string, now bigtable.Timestamp) ([]string, []*bigtable.Mutation, error) {
	keys, mutations := make([]string, 0, batchRows), make([]*bigtable.Mutation, 0, batchRows)
	for len(keys) < batchRows {
		record, err := records.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, nil, fmt.Errorf("read a row: %w", err)
		}
		mutation := bigtable.NewMutation()
		for i := 1; i < len(record); i++ {
			mutation.Set(family, header[i], now, []byte(record[i]))
		}
		keys, mutations = append(keys, record[0]), append(mutations, mutation)
	}
	return keys, mutations, nil
}
