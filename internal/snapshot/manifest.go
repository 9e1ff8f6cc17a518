package snapshot

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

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
	url    string
	source download
	stream *zstd.Decoder
	frame  bytes.Buffer
}

// download remembers a failure to fetch, which zstd would report as damage.
type download struct {
	io.ReadCloser
	err error
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		d.err = err
	}
	return n, err
}

// readManifest reads the header, and takes over closing source.
func readManifest(source io.ReadCloser, url string) (_ *manifestReader, err error) {
	m := &manifestReader{url: url, source: download{ReadCloser: source}}
	if m.stream, err = zstd.NewReader(bufio.NewReader(&m.source), zstd.WithDecoderConcurrency(1)); err != nil {
		return nil, errors.Join(err, source.Close())
	}
	if err := m.readHeader(); err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

func (m *manifestReader) readHeader() error {
	frame, err := m.readFrame()
	if err != nil {
		return err
	}
	// A newer header may not fit this one, but its format is still read.
	switch err := json.Unmarshal(frame, &m.header); {
	case m.Format > formatVersion:
		return fault.Permanentf("the previous snapshot, %s, has format %d and this Jaguchi reads %d; upgrade it, then run `jaguchi retry`", m.url, m.Format, formatVersion)
	case err != nil || m.Format != formatVersion:
		return m.unreadable(errors.New("it has no header"))
	}
	return nil
}

// readFrame returns bytes that are good until the next call.
func (m *manifestReader) readFrame() ([]byte, error) {
	var size uint32
	err := binary.Read(m.stream, binary.BigEndian, &size)
	if err == nil {
		// The buffer grows with what arrives, since a damaged size may be huge.
		m.frame.Reset()
		_, err = io.CopyN(&m.frame, m.stream, int64(size))
	}
	if err != nil {
		return nil, m.unreadable(err)
	}
	return m.frame.Bytes(), nil
}

// readPartition passes on each entry of the next partition.
func (m *manifestReader) readPartition(each func(key string, e entry)) error {
	frame, err := m.readFrame()
	if err != nil {
		return err
	}
	// One string holds every key, so that none is allocated by itself.
	text := string(frame)
	for at := 0; at < len(text); {
		size, n := binary.Uvarint(frame[at:])
		end := at + n + int(min(size, cells.MaxKeyBytes+1))
		if n <= 0 || size > cells.MaxKeyBytes || end+9 > len(text) {
			return m.unreadable(errors.New("an entry is cut short"))
		}
		each(text[at+n:end], entry{flags(text[end]), binary.BigEndian.Uint64(frame[end+1:])})
		at = end + 9
	}
	return nil
}

// finish reads to the end, where zstd checks its sum.
func (m *manifestReader) finish() error {
	if _, err := io.Copy(io.Discard, m.stream); err != nil {
		return m.unreadable(err)
	}
	return nil
}

func (m *manifestReader) close() {
	m.stream.Close()
	_ = m.source.Close()
}

// unreadable is worth another attempt only if the download failed.
func (m *manifestReader) unreadable(err error) error {
	if m.source.err != nil {
		return fmt.Errorf("read the previous snapshot, %s: %w", m.url, m.source.err)
	}
	return fault.Permanentf("the previous snapshot, %s, is truncated or damaged (%w); restore it, or delete it and %s", m.url, err, startOver)
}

const startOver = "run `jaguchi retry --force` to write every row and remove none"
