package tables

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/jaguchi/jaguchi/internal/local/atomicfile"
)

// A journal file is journalHeader and then records:
//
//	kind (1 byte), payload length (4), payload CRC (4), CRC of those 9 bytes (4), payload
//
// The second CRC tells a damaged length from a record that a crash cut short.
const (
	journalHeader = "jaguchi table journal 1\n"
	frameBytes    = 13
)

// kind says which Bigtable request a record's payload is.
type kind byte

const (
	kindCreateTable kind = iota + 1
	kindModifyFamilies
	kindDropRows
	kindMutateRows
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// journal is the requests that made one table what it is, in the order applied.
type journal struct {
	root *os.Root
	name string
	// size is where the last whole record ends, as of the last read or append.
	size int64
	// file is open from the first append, so reading changes nothing on disk.
	file *os.File
}

func encodeRecord(k kind, request proto.Message) ([]byte, error) {
	record, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, frameBytes), request)
	if err != nil {
		return nil, err
	}
	record[0] = byte(k)
	binary.BigEndian.PutUint32(record[1:], uint32(len(record)-frameBytes))
	binary.BigEndian.PutUint32(record[5:], checksum(record[frameBytes:]))
	binary.BigEndian.PutUint32(record[9:], checksum(record[:9]))
	return record, nil
}

// read passes each record to visit, whose payload is good only during the call.
func (j *journal) read(visit func(kind, []byte) error) error {
	f, err := j.root.Open(j.name)
	if err != nil {
		return err
	}
	defer f.Close()
	r := bufio.NewReaderSize(f, 64<<10)
	if header, _ := r.ReadSlice('\n'); string(header) != journalHeader {
		return j.unusable(fmt.Errorf("it starts with %.40q, not %q, so it is damaged or from another version of Jaguchi", header, journalHeader))
	}
	end := int64(len(journalHeader))
	for payload := []byte(nil); ; end += int64(frameBytes + len(payload)) {
		var k kind
		k, payload, err = readRecord(r, payload)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			j.size = end // A record that was cut short was never acknowledged.
			return nil
		}
		if err == nil {
			err = visit(k, payload)
		}
		if err != nil {
			return j.unusable(fmt.Errorf("record at byte %d: %w", end, err))
		}
	}
}

var errDamaged = errors.New("it is damaged")

func readRecord(r *bufio.Reader, buffer []byte) (kind, []byte, error) {
	var frame [frameBytes]byte
	if _, err := io.ReadFull(r, frame[:]); err != nil {
		return 0, nil, err
	}
	if checksum(frame[:9]) != binary.BigEndian.Uint32(frame[9:]) {
		// After a power cut, a file can be longer than what reached it, and end in zeros.
		if rest, err := io.ReadAll(r); err == nil && len(bytes.Trim(append(rest, frame[:]...), "\x00")) == 0 {
			return 0, nil, io.EOF
		}
		return 0, nil, errDamaged
	}
	size := int(binary.BigEndian.Uint32(frame[1:]))
	payload := slices.Grow(buffer[:0], size)[:size]
	if _, err := io.ReadFull(r, payload); err != nil {
		return 0, nil, err
	}
	if checksum(payload) != binary.BigEndian.Uint32(frame[5:]) {
		return 0, nil, errDamaged
	}
	return kind(frame[0]), payload, nil
}

func (j *journal) unusable(cause error) error {
	return fmt.Errorf("read %s: %w; nothing was changed, and deleting %s starts afresh from the files in the buckets",
		filepath.Join(j.root.Name(), j.name), cause, j.root.Name())
}

// append hands a record to the operating system, which is enough to outlive the process.
func (j *journal) append(k kind, request proto.Message) error {
	record, err := encodeRecord(k, request)
	if err != nil {
		return err
	}
	if j.file == nil {
		if j.file, err = j.root.OpenFile(j.name, os.O_WRONLY, 0); err != nil {
			return err
		}
		err = j.file.Truncate(j.size)
	}
	if err == nil {
		_, err = j.file.WriteAt(record, j.size)
	}
	if err != nil {
		return errors.Join(err, j.close()) // The next append cuts off whatever this one left.
	}
	j.size += int64(len(record))
	return nil
}

// addFunc adds one record to a journal that is being written.
type addFunc func(kind, proto.Message) error

// replace swaps the journal for the records that fill adds. Read it before the next append.
func (j *journal) replace(fill func(addFunc) error) error {
	if err := j.close(); err != nil {
		return err
	}
	return atomicfile.Write(j.root, j.name, func(w io.Writer) error {
		if _, err := io.WriteString(w, journalHeader); err != nil {
			return err
		}
		return fill(func(k kind, request proto.Message) error {
			record, err := encodeRecord(k, request)
			if err == nil {
				_, err = w.Write(record)
			}
			return err
		})
	})
}

func (j *journal) close() error {
	f := j.file
	if f == nil {
		return nil
	}
	j.file = nil
	return errors.Join(f.Sync(), f.Close())
}
