package bigquery

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/jaguchi/jaguchi/internal/cells"
)

// decoder turns a stream's Arrow messages into batches that point into them.
type decoder struct {
	next    *nextMessage
	reader  *ipc.Reader
	sources []cells.Source
	columns []column
	batch   cells.Batch
}

// column is where a source is found, and the memory that its vector reuses.
type column struct {
	path  []int
	nulls []bool
	text  []byte
}

func newDecoder(schema []byte, sources []cells.Source) (*decoder, error) {
	d := &decoder{next: &nextMessage{schema}, sources: sources, batch: cells.Batch{Vectors: make([]cells.Vector, len(sources))}}
	var err error
	if d.reader, err = ipc.NewReaderFromMessageReader(d.next); err != nil {
		return nil, fmt.Errorf("decode the Arrow schema: %w", err)
	}
	top := d.reader.Schema().Fields()
	for _, source := range sources {
		var path []int
		fields := top
		for _, name := range source.Path {
			i := slices.IndexFunc(fields, func(f arrow.Field) bool { return f.Name == name })
			if i < 0 {
				return nil, fmt.Errorf("the Arrow schema has no column %q", source.Name())
			}
			path = append(path, i)
			if parent, ok := fields[i].Type.(*arrow.StructType); ok {
				fields = parent.Fields()
			} else {
				fields = nil
			}
		}
		d.columns = append(d.columns, column{path: path})
	}
	return d, nil
}

func (d *decoder) close() { d.reader.Release() }

// decode returns a batch that is good until the next call.
func (d *decoder) decode(message []byte) (*cells.Batch, error) {
	d.next.data = message
	if !d.reader.Next() {
		return nil, fmt.Errorf("decode an Arrow batch: %w", cmp.Or(d.reader.Err(), io.ErrUnexpectedEOF))
	}
	record := d.reader.RecordBatch()
	d.batch.Rows = int(record.NumRows())
	for i, source := range d.sources {
		c, vector := &d.columns[i], &d.batch.Vectors[i]
		values := record.Column(c.path[0])
		vector.Null = nil
		c.markNulls(vector, values)
		for _, member := range c.path[1:] {
			values = values.(*array.Struct).Field(member)
			c.markNulls(vector, values)
		}
		if c.fill(vector, values) != source.Type {
			return nil, fmt.Errorf("column %q arrived with the Arrow type %s", source.Name(), values.DataType())
		}
	}
	return &d.batch, nil
}

func (c *column) markNulls(vector *cells.Vector, values arrow.Array) {
	if values.NullN() == 0 {
		return
	}
	if vector.Null == nil {
		c.nulls = resize(c.nulls, values.Len())
		clear(c.nulls)
		vector.Null = c.nulls
	}
	for i := range vector.Null {
		vector.Null[i] = vector.Null[i] || values.IsNull(i)
	}
}

// fill points the vector at the values, and returns their type.
func (c *column) fill(vector *cells.Vector, values arrow.Array) cells.Type {
	n := values.Len()
	switch values := values.(type) {
	case *array.String:
		split(vector, n, values.ValueBytes(), values.ValueOffsets())
		return cells.String
	case *array.Binary:
		split(vector, n, values.ValueBytes(), values.ValueOffsets())
		return cells.Bytes
	case *array.Int64:
		vector.Ints = values.Int64Values()
		return cells.Int64
	case *array.Float64:
		vector.Floats = values.Float64Values()
		return cells.Float64
	case *array.Boolean:
		vector.Bools = resize(vector.Bools, n)
		for i := range n {
			vector.Bools[i] = values.Value(i)
		}
		return cells.Bool
	case *array.Timestamp:
		if values.DataType().(*arrow.TimestampType).Unit == arrow.Microsecond {
			vector.Ints = unsafe.Slice((*int64)(unsafe.SliceData(values.TimestampValues())), n)
			return cells.Timestamp
		}
	case *array.Date32:
		c.format(vector, n, func(text []byte, i int) []byte { return values.Value(i).ToTime().AppendFormat(text, time.DateOnly) })
		return cells.Date
	case *array.Decimal128:
		scale := int(values.DataType().(*arrow.Decimal128Type).Scale)
		c.format(vector, n, func(text []byte, i int) []byte {
			v := values.Value(i)
			if low := int64(v.LowBits()); v.HighBits() == low>>63 {
				return placePoint(strconv.AppendInt(text, low, 10), len(text), scale)
			}
			return placePoint(v.BigInt().Append(text, 10), len(text), scale)
		})
		return cells.Decimal
	case *array.Decimal256:
		scale := int(values.DataType().(*arrow.Decimal256Type).Scale)
		c.format(vector, n, func(text []byte, i int) []byte {
			return placePoint(values.Value(i).BigInt().Append(text, 10), len(text), scale)
		})
		return cells.Decimal
	}
	return cells.Unsupported
}

func split(vector *cells.Vector, n int, data []byte, offsets []int32) {
	vector.Bytes = resize(vector.Bytes, n)
	for i := range n {
		vector.Bytes[i] = data[offsets[i]-offsets[0] : offsets[i+1]-offsets[0]]
	}
}

func (c *column) format(vector *cells.Vector, n int, appendValue func(text []byte, i int) []byte) {
	vector.Bytes, c.text = resize(vector.Bytes, n), c.text[:0]
	for i := range n {
		start := len(c.text)
		c.text = appendValue(c.text, i)
		vector.Bytes[i] = c.text[start:]
	}
}

// placePoint divides the integer in text[start:] by 10^scale, and drops trailing zeros.
func placePoint(text []byte, start, scale int) []byte {
	if text[start] == '-' {
		start++
	}
	for len(text)-start <= scale {
		text = slices.Insert(text, start, '0')
	}
	text = slices.Insert(text, len(text)-scale, '.')
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// nextMessage hands one framed message to an ipc.Reader. Arrow's own message
// reader would copy it.
type nextMessage struct{ data []byte }

// Message implements ipc.MessageReader. A frame is an optional marker, the size
// of the metadata, the metadata and the body.
func (m *nextMessage) Message() (*ipc.Message, error) {
	data := bytes.TrimPrefix(m.data, []byte{0xff, 0xff, 0xff, 0xff})
	m.data = nil
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, errors.New("the message is cut short")
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	return ipc.NewMessage(memory.NewBufferBytes(data[4:end]), memory.NewBufferBytes(data[end:])), nil
}

func (*nextMessage) Retain()  {}
func (*nextMessage) Release() {}
