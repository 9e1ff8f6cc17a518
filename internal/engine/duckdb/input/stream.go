package input

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/engine"
)

var errAbandoned = errors.New("the upload was closed before it was read")

// stream is a load that is paused after its first header.
type stream struct {
	*loader
	resume func() (struct{}, bool)
	stop   func()
	err    error
}

// Open is Load for an upload that no SQL will read. Delimited text with no
// declared types then need not pass through scratch: Open returns at its
// header, and Read takes the rows straight from the files, under Open's ctx.
func Open(ctx context.Context, req engine.Request, folder string) (*Upload, error) {
	s := &stream{loader: newLoader(req, folder, nil)}
	s.resume, s.stop = iter.Pull(func(pause func(struct{}) bool) {
		s.onHeader = func() error {
			if len(s.columns.typed) == 0 && !pause(struct{}{}) {
				return errAbandoned
			}
			return nil
		}
		s.err = s.loadAll(ctx)
	})
	if _, paused := s.resume(); paused {
		s.upload.stream, s.upload.Columns = s, slices.Clone(s.columns.list)
		s.names.respell(s.upload.Columns)
	}
	return s.result(s.err)
}

// Read passes some columns of a text upload's rows to emit. If Open made the
// upload, it may be read only once, and Rows then has only the rows' lines.
func (u *Upload) Read(ctx context.Context, columns []int, emit func(*cells.Batch) error) error {
	if u.stream != nil {
		return u.stream.read(columns, emit)
	}
	for scanner := u.Rows.Scan(columns); ctx.Err() == nil; {
		batch, err := scanner.Next()
		if err != nil || batch.Rows == 0 {
			return err
		}
		if err := emit(batch); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// read emits each row by itself, since it lasts only until the next is split.
func (s *stream) read(columns []int, emit func(*cells.Batch) error) error {
	batch := &cells.Batch{Rows: 1}
	values, nulls := make([][]byte, len(columns)), make([]bool, len(columns))
	for i := range columns {
		batch.Vectors = append(batch.Vectors, cells.Vector{Bytes: values[i : i+1], Null: nulls[i : i+1]})
	}
	s.keep = func(line int64, row [][]byte) error {
		if err := s.upload.Rows.add(line, nil); err != nil {
			return err
		}
		for i, column := range columns {
			values[i], nulls[i] = row[column], row[column] == nil
		}
		return emit(batch)
	}
	s.resume()
	// Even after an error, the lines of the bad rows so far are looked up.
	return cmp.Or(s.err, s.upload.Rows.flush())
}
