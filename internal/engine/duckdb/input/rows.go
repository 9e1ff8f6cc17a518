package input

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/scratch"
)

const (
	// maxBatchRows is the most that a Scanner gives at once, and the size of DuckDB's vectors.
	maxBatchRows = 2048
	// blockBytes keeps a block in the processor's cache while it is used.
	blockBytes = 256 << 10
)

// Rows is a scratch file of checked rows. It never outlives its process.
//
// A row is uvarints: its line, its number of values, and for each value its
// length plus one (0 for NULL) followed by its bytes. Columns past a row's
// last value are NULL: they are JSON keys that first appeared later.
type Rows struct {
	file   *scratch.File
	blocks []int // the size of each run of whole rows
	block  []byte
	count  int64
}

// Count returns the number of rows.
func (r *Rows) Count() int64 { return r.count }

func (r *Rows) add(line int64, values [][]byte) error {
	b := binary.AppendUvarint(binary.AppendUvarint(r.block, uint64(line)), uint64(len(values)))
	for _, value := range values {
		if value == nil {
			b = append(b, 0)
		} else {
			b = append(binary.AppendUvarint(b, uint64(len(value))+1), value...)
		}
	}
	r.block = b
	r.count++
	if len(b) < blockBytes {
		return nil
	}
	return r.flush()
}

func (r *Rows) flush() error {
	if len(r.block) == 0 {
		return nil
	}
	_, err := r.file.Write(r.block)
	r.blocks, r.block = append(r.blocks, len(r.block)), r.block[:0]
	return err
}

// Scanner reads Rows from the start.
type Scanner struct {
	rows    *Rows
	columns []int
	next    int   // the block to read
	offset  int64 // where it starts
	buf     []byte
	unread  []byte
	spans   []span

	batch cells.Batch
	nulls [][]bool
	// Lines holds the line of each row in the last batch.
	Lines []int64
}

// span locates a value in the unread bytes; size is one more than its length.
type span struct{ start, size int }

// Scan starts to read the columns with these indexes.
func (r *Rows) Scan(columns []int) *Scanner {
	// Wide rows come in shorter batches, to bound the vectors' memory.
	rows := int(min(r.count, maxBatchRows, int64(1+blockBytes/(1+4*len(columns)))))
	s := &Scanner{rows: r, columns: columns, Lines: make([]int64, rows)}
	for range columns {
		s.batch.Vectors = append(s.batch.Vectors, cells.Vector{Bytes: make([][]byte, rows)})
		s.nulls = append(s.nulls, make([]bool, rows))
	}
	return s
}

// Next returns rows as text, good until the next call. At the end it returns no rows.
func (s *Scanner) Next() (*cells.Batch, error) {
	if len(s.unread) == 0 && s.next < len(s.rows.blocks) {
		size := s.rows.blocks[s.next]
		s.buf = slices.Grow(s.buf[:0], size)[:size]
		if _, err := s.rows.file.ReadAt(s.buf, s.offset); err != nil {
			return nil, fmt.Errorf("read the upload's rows from scratch: %w", err)
		}
		s.unread, s.next, s.offset = s.buf, s.next+1, s.offset+int64(size)
	}
	vectors := s.batch.Vectors
	for i := range vectors {
		if vectors[i].Null != nil {
			clear(s.nulls[i])
			vectors[i].Null = nil
		}
	}
	data, at, row := s.unread, 0, 0
	for s.Lines = s.Lines[:cap(s.Lines)]; at < len(data) && row < len(s.Lines); row++ {
		line, n := binary.Uvarint(data[at:])
		width, m := binary.Uvarint(data[at+n:])
		s.Lines[row], at = int64(line), at+n+m
		spans := slices.Grow(s.spans[:0], int(width))[:width]
		for i := range spans {
			size, n := uint64(data[at]), 1
			if size >= 0x80 {
				size, n = binary.Uvarint(data[at:])
			}
			spans[i] = span{at + n, int(size)}
			at += n + max(int(size)-1, 0)
		}
		s.spans = spans
		for i, column := range s.columns {
			if column < len(spans) && spans[column].size > 0 {
				value := spans[column]
				vectors[i].Bytes[row] = data[value.start : value.start+value.size-1]
			} else {
				vectors[i].Bytes[row], vectors[i].Null, s.nulls[i][row] = nil, s.nulls[i], true
			}
		}
	}
	s.unread, s.Lines, s.batch.Rows = data[at:], s.Lines[:row], row
	return &s.batch, nil
}
