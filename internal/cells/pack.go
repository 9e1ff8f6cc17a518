package cells

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/jaguchi/jaguchi/internal/config"
)

// maxMicros is the end of the year 9999, where BigQuery's timestamps end.
const maxMicros = 253402300800_000000

// AppendRow appends row i of the batch to dst. An error says why that row is bad.
func (p *Plan) AppendRow(dst Row, batch *Batch, i int) (Row, error) {
	var digits [40]byte
	start, vectors := len(dst), batch.Vectors

	key := p.KeyOf(digits[:0], batch, i)
	if err := p.checkKey(key); err != nil {
		return dst, err
	}
	dst, vectors = appendKey(dst, key), vectors[1:]

	micros := p.Micros
	if p.Timestamp != nil {
		if !vectors[0].isNull(i) {
			micros = vectors[0].Ints[i]
		}
		if err := p.checkTime(micros); err != nil {
			return dst[:start], err
		}
		micros, vectors = micros-micros%1000, vectors[1:]
	}
	if micros == p.Micros {
		dst = append(dst, kindPlain)
	} else {
		dst = binary.BigEndian.AppendUint64(append(dst, kindTimed), uint64(micros))
	}

	for c := range p.Columns {
		column, vector := &p.Columns[c], &vectors[c]
		var value []byte
		switch {
		case vector.isNull(i):
			if p.Nulls != config.NullsEmpty {
				dst = append(dst, 0)
				continue
			}
		case column.Type == String:
			value = vector.Bytes[i]
		default:
			value = encode(digits[:0], column.Type, p.Encoding, vector, i)
		}
		if len(value) > MaxCellBytes {
			return dst[:start], fmt.Errorf("column %q has %d bytes; the limit for a cell is %d", column.Name(), len(value), MaxCellBytes)
		}
		dst = appendValue(dst, value)
	}
	if size := len(dst) - start; size > MaxRowBytes {
		return dst[:start], rowTooLarge(size)
	}
	return dst, nil
}

func rowTooLarge(size int) error {
	return fmt.Errorf("the row has %d bytes; the limit is %d", size, MaxRowBytes)
}

// Describe gives about limit bytes of row i's values. SQL hides which line a
// row came from, so they are all that a user has to find a row with no key.
func (p *Plan) Describe(batch *Batch, i, limit int) string {
	var text []byte
	for c, source := range p.Sources()[1:] {
		if len(text) >= limit {
			break
		}
		value := []byte("NULL")
		if vector := &batch.Vectors[1+c]; !vector.isNull(i) {
			value = encode(nil, source.Type, config.EncodingText, vector, i)
		}
		text = fmt.Appendf(text, ", %s=%s", source.Name(), value[:min(len(value), limit)])
	}
	return string(bytes.TrimPrefix(text, []byte(", ")))
}

// KeyOf returns the key of row i, or nil if it is NULL. It may use buf's space.
func (p *Plan) KeyOf(buf []byte, batch *Batch, i int) []byte {
	if batch.Vectors[0].isNull(i) {
		return nil
	}
	return encode(buf, p.Key.Type, config.EncodingText, &batch.Vectors[0], i)
}

func (p *Plan) checkKey(key []byte) error {
	switch {
	case len(key) == 0:
		return fmt.Errorf("the key (column %q) is empty", p.Key.Name())
	case len(key) > MaxKeyBytes:
		return fmt.Errorf("the key has %d bytes; the limit is %d", len(key), MaxKeyBytes)
	}
	for _, part := range p.KeyParts {
		if !bytes.Contains(key, []byte(part)) {
			return fmt.Errorf("the key lacks %q, which names its series, so another series could delete its cells; put the capture unchanged in the key, or in every qualifier", part)
		}
	}
	return nil
}

func (p *Plan) checkTime(micros int64) error {
	switch {
	case micros < 0 || micros >= maxMicros:
		return errors.New(TimestampColumn + " is not between 1970 and 9999")
	case micros < p.OldestMicros:
		return fmt.Errorf("the timestamp %s is past the family's maximum age of %s", appendTime(nil, micros), p.MaxAge)
	}
	return nil
}

// encode returns a value's stored bytes, in buf's space unless they already exist.
func encode(buf []byte, t Type, encoding config.Encoding, v *Vector, i int) []byte {
	text := encoding == config.EncodingText
	switch t {
	case Int64:
		if text {
			return strconv.AppendInt(buf, v.Ints[i], 10)
		}
		return binary.BigEndian.AppendUint64(buf, uint64(v.Ints[i]))
	case Float64:
		if text {
			return appendFloat(buf, v.Floats[i])
		}
		return binary.BigEndian.AppendUint64(buf, math.Float64bits(v.Floats[i]))
	case Bool:
		switch {
		case text:
			return strconv.AppendBool(buf, v.Bools[i])
		case v.Bools[i]:
			return append(buf, 1)
		}
		return append(buf, 0)
	case Timestamp:
		return appendTime(buf, v.Ints[i])
	}
	return v.Bytes[i]
}

// appendFloat writes the shortest text that reads back exactly, with an
// exponent only where JSON would have one.
func appendFloat(buf []byte, f float64) []byte {
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		return strconv.AppendFloat(buf, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(buf, f, 'f', -1, 64)
}

func appendTime(buf []byte, micros int64) []byte {
	return time.UnixMicro(micros).UTC().AppendFormat(buf, time.RFC3339Nano)
}

// Merge combines two rows of one Identity. It fails if they give a cell
// different values; under `nulls: skip` a NULL gives it none.
func (p *Plan) Merge(a, b Row) (Row, error) {
	if bytes.Equal(a, b) {
		return a, nil
	}
	merged := Row(bytes.Clone(a.Identity()))
	_, _, as := a.Open(p)
	_, _, bs := b.Open(p)
	for _, column := range p.Columns {
		var x, y []byte
		x, as = as.Next()
		y, bs = bs.Next()
		switch {
		case x == nil && y == nil:
			merged = append(merged, 0)
		case x == nil && p.Nulls == config.NullsSkip:
			merged = appendValue(merged, y)
		case y == nil && p.Nulls == config.NullsSkip, x != nil && y != nil && bytes.Equal(x, y):
			merged = appendValue(merged, x)
		default:
			return nil, fmt.Errorf("rows with this key give column %q different values", column.Name())
		}
	}
	if len(merged) > MaxRowBytes {
		return nil, rowTooLarge(len(merged))
	}
	return merged, nil
}
