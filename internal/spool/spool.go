// Package spool keeps a job's checked rows, on disk when they are many.
//
// Rows are split into partitions by the hash of their key. A partition is small
// enough to search for duplicates and to compare with a snapshot in memory, and
// holds the same rows in whatever order a query yields them, so whole
// partitions make checkpoints that survive a GROUP BY.
package spool

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/scratch"
)

const (
	// Partitions, and the hash that chooses one, are part of the snapshot format.
	Partitions = 256
	// blockBytes trades memory, a block for each partition, against system calls.
	blockBytes = 32 << 10
)

// Spool is a set of rows. It is not safe for concurrent use.
type Spool struct {
	dir        *scratch.Dir
	file       *scratch.File // nil until a block fills
	size       int64
	partitions [Partitions]partition
	readBuffer []byte
}

type partition struct {
	blocks []block
	tail   []byte // rows not yet on disk, each after its uvarint length
	rows   int64
	digest uint64 // the sum of the rows' hashes, so that order does not matter
}

type block struct {
	offset int64
	size   int
}

// New returns an empty spool that overflows into dir.
func New(dir *scratch.Dir) *Spool {
	s := &Spool{dir: dir}
	if tails, ok := freeTails.Get().(*[Partitions][]byte); ok {
		for i, tail := range tails {
			s.partitions[i].tail = tail
		}
	}
	return s
}

// freeTails spares each job the growing of a buffer for every partition.
var freeTails sync.Pool

// Close empties the spool and closes its file, which goes when its folder does.
func (s *Spool) Close() error {
	var tails [Partitions][]byte
	for i := range s.partitions {
		tails[i], s.partitions[i] = s.partitions[i].tail[:0], partition{}
	}
	freeTails.Put(&tails)
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

// Add copies a row into the spool.
func (s *Spool) Add(row cells.Row) error {
	p := &s.partitions[xxh3.Hash(row.Key())%Partitions]
	p.rows++
	p.digest += xxh3.Hash(row)
	p.tail = append(binary.AppendUvarint(p.tail, uint64(len(row))), row...)
	if len(p.tail) < blockBytes {
		return nil
	}
	return s.flush(p)
}

func (s *Spool) flush(p *partition) (err error) {
	if s.file == nil {
		if s.file, err = s.dir.Create("spool"); err != nil {
			return err
		}
	}
	if _, err := s.file.Write(p.tail); err != nil {
		return fmt.Errorf("stage rows: %w", err)
	}
	p.blocks = append(p.blocks, block{s.size, len(p.tail)})
	s.size += int64(len(p.tail))
	if p.tail = p.tail[:0]; cap(p.tail) > 4*blockBytes {
		p.tail = nil // a huge row must not leave a huge buffer in each partition
	}
	return nil
}

// Count returns the number of rows in the first n partitions.
func (s *Spool) Count(n int) (rows int64) {
	for i := range n {
		rows += s.partitions[i].rows
	}
	return rows
}

// Digest identifies the rows of the first n partitions.
func (s *Spool) Digest(n int) (digest uint64) {
	for i := range n {
		digest += s.partitions[i].digest
	}
	return digest
}

// Rows yields the rows of one partition. A row is good until the next is read.
func (s *Spool) Rows(index int) iter.Seq2[cells.Row, error] { return s.rows(s.partitions[index]) }

// Drain empties a partition and yields the rows that it had, so that the caller
// can Add back the ones to keep.
func (s *Spool) Drain(index int) iter.Seq2[cells.Row, error] {
	p := s.partitions[index]
	s.partitions[index] = partition{}
	return s.rows(p)
}

func (s *Spool) rows(p partition) iter.Seq2[cells.Row, error] {
	return func(yield func(cells.Row, error) bool) {
		r := Reader{spool: s, current: p}
		for {
			row, err := r.Next()
			if errors.Is(err, io.EOF) || !yield(row, err) || err != nil {
				return
			}
		}
	}
}

// Reader returns a reader of the partitions from first on. Only one reader
// or iteration may be in use at a time.
func (s *Spool) Reader(first int) *Reader { return &Reader{spool: s, rest: s.partitions[first:]} }

// Reader reads partitions in order.
type Reader struct {
	spool   *Spool
	unread  []byte
	current partition
	rest    []partition
}

// Next returns a row, which is good until the next call, or io.EOF.
func (r *Reader) Next() (cells.Row, error) {
	for len(r.unread) == 0 {
		if err := r.refill(); err != nil {
			return nil, err
		}
	}
	size, n := binary.Uvarint(r.unread)
	row := r.unread[n : n+int(size)]
	r.unread = r.unread[n+int(size):]
	return row, nil
}

func (r *Reader) refill() error {
	switch s, p := r.spool, &r.current; {
	case len(p.blocks) > 0:
		b := p.blocks[0]
		s.readBuffer = slices.Grow(s.readBuffer[:0], b.size)[:b.size]
		if _, err := s.file.ReadAt(s.readBuffer, b.offset); err != nil {
			if errors.Is(err, io.EOF) { // must not pass for the end of the rows
				err = io.ErrUnexpectedEOF
			}
			return fmt.Errorf("read staged rows: %w", err)
		}
		r.unread, p.blocks = s.readBuffer, p.blocks[1:]
	case len(p.tail) > 0:
		r.unread, p.tail = p.tail, nil
	case len(r.rest) > 0:
		r.current, r.rest = r.rest[0], r.rest[1:]
	default:
		return io.EOF
	}
	return nil
}
