package cells

import "encoding/binary"

// Row is one checked row with its values in their stored form:
//
//	uvarint key length, key, kind, [8-byte timestamp], values
//
// Each value is a uvarint of its length plus one, or 0 for NULL, and its bytes.
// Under `nulls: empty` no value is NULL.
type Row []byte

const (
	kindPlain byte = iota
	kindTimed
	kindRemoval
)

// Key returns the row key.
func (r Row) Key() []byte {
	size, n := binary.Uvarint(r)
	return r[n : n+int(size)]
}

// Identity returns the bytes that two rows share exactly when they address the
// same cells: the key and the timestamp.
func (r Row) Identity() []byte {
	size, n := binary.Uvarint(r)
	end := n + int(size) + 1
	if r[end-1] == kindTimed {
		end += 8
	}
	return r[:end]
}

// Open takes the row apart. It has a value for each of the plan's columns,
// unless it is a removal: then values is empty, and each column is deleted.
func (r Row) Open(plan *Plan) (key []byte, micros int64, values Values) {
	size, n := binary.Uvarint(r)
	key, rest := r[n:n+int(size)], r[n+int(size):]
	if rest[0] == kindTimed {
		return key, int64(binary.BigEndian.Uint64(rest[1:])), Values(rest[9:])
	}
	return key, plan.Micros, Values(rest[1:])
}

// AppendRemoval appends the row that deletes the plan's columns under key.
func AppendRemoval(dst Row, key []byte) Row { return append(appendKey(dst, key), kindRemoval) }

func appendKey(dst Row, key []byte) Row {
	return append(binary.AppendUvarint(dst, uint64(len(key))), key...)
}

func appendValue(dst Row, value []byte) Row {
	return append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
}

// Values is the rest of a row's values.
type Values []byte

// Next splits off the first value, which is nil exactly when it is NULL.
func (v Values) Next() (value []byte, rest Values) {
	size, n := binary.Uvarint(v)
	if size == 0 {
		return nil, v[n:]
	}
	end := n + int(size) - 1
	return v[n:end], v[end:]
}
