package writer

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
)

// Field numbers, from google/bigtable/v2/bigtable.proto and data.proto.
const (
	requestTable, requestEntry, requestProfile = 1, 2, 3
	entryKey, entryMutation                    = 1, 2
	mutationSet, mutationDelete                = 1, 2
	columnFamily, columnQualifier              = 1, 2 // in both kinds of mutation
	setMicros, setValue                        = 3, 4
	deleteRange, rangeEnd                      = 3, 2
)

// delimited is the rest of the one-byte tag of a field that has a length.
const delimited = byte(protowire.BytesType)

// encoder turns a plan's rows into the entries of a MutateRowsRequest.
type encoder struct {
	plan    *cells.Plan
	columns []column
	removal []byte // the mutations that delete every column
	retired []byte // the mutations that end every row
	micros  int64  // the timestamp now in each column's set
}

// column holds the bytes that are the same in every row.
type column struct {
	// set is a Mutation up to its value, with room for three one-byte lengths.
	set []byte
	// address is how much of set precedes the timestamp.
	address int
	// null is the whole mutation for a NULL, or nothing.
	null []byte
}

// setHead is the two tags and lengths that start column.set.
const setHead = 4

func newEncoder(plan *cells.Plan) *encoder {
	e := &encoder{plan: plan}
	for _, c := range plan.Columns {
		set := appendAddress([]byte{entryMutation<<3 | delimited, 0, mutationSet<<3 | delimited, 0}, c.Address)
		col, deletion := column{set: set, address: len(set)}, appendDelete(nil, c.Address, plan.Micros)
		if plan.Nulls == config.NullsDelete {
			col.null = deletion
		}
		e.columns, e.removal = append(e.columns, col), append(e.removal, deletion...)
	}
	for _, address := range plan.Retired {
		e.retired = appendDelete(e.retired, address, plan.Micros)
	}
	e.stamp(plan.Micros)
	return e
}

func (e *encoder) stamp(micros int64) {
	e.micros = micros
	var buf [binary.MaxVarintLen64 + 3]byte
	tail := append(appendVarint(buf[:0], setMicros, micros), setValue<<3|delimited, 0)
	for i := range e.columns {
		c := &e.columns[i]
		c.set = append(c.set[:c.address], tail...)
	}
}

// appendEntry appends the row's entry, or nothing if it has no mutation.
func (e *encoder) appendEntry(dst []byte, row cells.Row) []byte {
	key, micros, values := row.Open(e.plan)
	if micros != e.micros {
		e.stamp(micros)
	}
	// The entry's length is known only at its end. Most take two bytes.
	start := len(dst)
	dst = append(dst, requestEntry<<3|delimited, 0, 0, entryKey<<3|delimited)
	dst = append(binary.AppendUvarint(dst, uint64(len(key))), key...)
	bare := len(dst)
	if len(values) == 0 {
		dst = append(dst, e.removal...)
	} else {
		dst = e.appendValues(dst, values)
	}
	dst = append(dst, e.retired...)
	if len(dst) == bare {
		return dst[:start]
	}
	body := start + 3
	size := len(dst) - body
	if n := protowire.SizeVarint(uint64(size)); n != 2 {
		dst = append(dst, 0, 0, 0)
		copy(dst[start+1+n:], dst[body:body+size])
		dst = dst[:start+1+n+size]
	}
	binary.PutUvarint(dst[start+1:], uint64(size))
	return dst
}

func (e *encoder) appendValues(dst []byte, values cells.Values) []byte {
	for i := range e.columns {
		c := &e.columns[i]
		var value []byte
		if n := int(values[0]); 0 < n && n < 0x80 {
			value, values = values[1:n], values[n:] // Next is too large to inline
		} else if value, values = values.Next(); value == nil {
			dst = append(dst, c.null...)
			continue
		}
		size := len(c.set) + len(value)
		if size-2 >= 0x80 {
			dst = c.appendLong(dst, value)
			continue
		}
		at := len(dst)
		dst = append(append(dst, c.set...), value...)
		dst[at+1], dst[at+3], dst[at+len(c.set)-1] = byte(size-2), byte(size-setHead), byte(len(value))
	}
	return dst
}

// appendLong appends a SetCell whose lengths may not fit in a byte each.
func (c *column) appendLong(dst, value []byte) []byte {
	fixed := c.set[setHead : len(c.set)-1]
	size := len(fixed) + protowire.SizeBytes(len(value))
	dst = binary.AppendUvarint(append(dst, c.set[0]), uint64(1+protowire.SizeBytes(size)))
	dst = binary.AppendUvarint(append(dst, c.set[2]), uint64(size))
	return protowire.AppendBytes(append(dst, fixed...), value)
}

// appendDelete appends a mutation that deletes a column's cells up to and including micros.
func appendDelete(dst []byte, address cells.Address, micros int64) []byte {
	deletion := appendBytes(appendAddress(nil, address), deleteRange, appendVarint(nil, rangeEnd, micros+1000))
	return appendBytes(dst, entryMutation, appendBytes(nil, mutationDelete, deletion))
}

func appendAddress(dst []byte, a cells.Address) []byte {
	return appendBytes(appendBytes(dst, columnFamily, []byte(a.Family)), columnQualifier, []byte(a.Qualifier))
}

func appendBytes(dst []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, field, protowire.BytesType), value)
}

func appendVarint(dst []byte, field protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), uint64(value))
}
