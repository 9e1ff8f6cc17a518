package snapshot

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// A manifest is a zstd stream of frames, each after its 4-byte big-endian
// length: the header as JSON, and then the entries of each spool partition.
// An entry is a uvarint key length, the key, its flags and an 8-byte row hash.
const formatVersion = 1

// header says which cells the manifest's keys stand for.
type header struct {
	Format int `json:"format"`
	// Table is instance/table, and Layout the settings that place cells in it.
	Table   string          `json:"table"`
	Layout  string          `json:"layout"`
	Columns []cells.Address `json:"columns"`
	Retired []cells.Address `json:"retired,omitempty"`
	// Micros is the snapshot's time, and OldestMicros that of its oldest cell.
	Micros       int64 `json:"micros"`
	OldestMicros int64 `json:"oldest_micros"`
}

// flags let one manifest describe the table both if its run completes and if it does not.
type flags byte

const (
	present flags = 1 << iota // in this snapshot
	touched                   // this run writes or deletes it
	inBase                    // in the last snapshot that completed before this run
)

type entry struct {
	flags flags
	hash  uint64
}

func appendEntry[K string | []byte](dst []byte, key K, e entry) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(key))), key...)
	return binary.BigEndian.AppendUint64(append(dst, byte(e.flags)), e.hash)
}

func writeFrame(w io.Writer, frame []byte) error {
	if err := binary.Write(w, binary.BigEndian, uint32(len(frame))); err != nil {
		return err
	}
	_, err := w.Write(frame)
	return err
}

// manifestReader reads a manifest a partition at a time.
type manifestReader struct {
	header
	stream *zstd.Decoder
	frame  []byte
}

func readManifest(r io.Reader) (*manifestReader, error) {
	stream, err := zstd.NewReader(bufio.NewReader(r), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	m := &manifestReader{stream: stream}
	if err := m.readFrame(); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(m.frame, &m.header); err != nil {
		return nil, damaged(err)
	}
	if m.Format != formatVersion {
		return nil, fault.Permanentf("the previous snapshot has format %d, from a newer Jaguchi; upgrade this one", m.Format)
	}
	return m, nil
}

func (m *manifestReader) readFrame() error {
	var size uint32
	if err := binary.Read(m.stream, binary.BigEndian, &size); err != nil {
		return damaged(err)
	}
	m.frame = slices.Grow(m.frame[:0], int(size))[:size]
	if _, err := io.ReadFull(m.stream, m.frame); err != nil {
		return damaged(err)
	}
	return nil
}

// readPartition passes on each entry of the next partition.
func (m *manifestReader) readPartition(each func(key string, e entry)) error {
	if err := m.readFrame(); err != nil {
		return err
	}
	// One string holds every key, so that none is allocated by itself.
	text := string(m.frame)
	for at := 0; at < len(text); {
		size, n := binary.Uvarint(m.frame[at:])
		end := at + n + int(min(size, cells.MaxKeyBytes+1))
		if n <= 0 || size > cells.MaxKeyBytes || end+9 > len(text) {
			return damaged(errors.New("an entry is cut short"))
		}
		each(text[at+n:end], entry{flags(text[end]), binary.BigEndian.Uint64(m.frame[end+1:])})
		at = end + 9
	}
	return nil
}

// finish reads to the end, where zstd checks its sum.
func (m *manifestReader) finish() error {
	if _, err := io.Copy(io.Discard, m.stream); err != nil {
		return damaged(err)
	}
	return nil
}

// damaged is transient: a broken download looks the same as a broken file.
func damaged(err error) error { return fmt.Errorf("read the previous snapshot: %w", err) }
