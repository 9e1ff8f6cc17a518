package capi

import (
	"fmt"
	"slices"
	"unsafe"

	duck "github.com/duckdb/duckdb-go-bindings"

	"github.com/jaguchi/jaguchi/internal/cells"
)

// maxInline is the longest string that a duckString holds in place.
const maxInline = 12

// duckString is the layout of duckdb_string_t. A short string fills prefix and
// pointer, padded with zeros; a longer one has its first bytes in prefix.
type duckString struct {
	size    uint32
	prefix  [4]byte
	pointer uintptr
}

func (s *duckString) inline() *[maxInline]byte { return (*[maxInline]byte)(unsafe.Pointer(&s.prefix)) }

func (s *duckString) bytes() []byte {
	if s.size <= maxInline {
		return s.inline()[:s.size]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&s.pointer)), s.size)
}

// chunkView shows a result's chunks as batches, without copying values.
type chunkView struct {
	types []duck.Type
	nulls [][]bool
	batch cells.Batch
}

func newChunkView(result *duck.Result, columns int) (*chunkView, error) {
	v := &chunkView{nulls: make([][]bool, columns), batch: cells.Batch{Vectors: make([]cells.Vector, columns)}}
	for i := range duck.IdxT(columns) {
		switch t := duck.ColumnType(result, i); t {
		case duck.TypeVarchar, duck.TypeBlob, duck.TypeBigInt, duck.TypeDouble, duck.TypeBoolean:
			v.types = append(v.types, t)
		default:
			return nil, fmt.Errorf("read DuckDB's result: column %d has the unexpected type %d", i+1, t)
		}
	}
	return v, nil
}

func (v *chunkView) of(chunk duck.DataChunk) *cells.Batch {
	rows := int(duck.DataChunkGetSize(chunk))
	v.batch.Rows = rows
	for c, t := range v.types {
		vector, out := duck.DataChunkGetVector(chunk, duck.IdxT(c)), &v.batch.Vectors[c]
		out.Null = v.nullsOf(c, vector, rows)
		switch data := duck.VectorGetData(vector); t {
		case duck.TypeBigInt:
			out.Ints = unsafe.Slice((*int64)(data), rows)
		case duck.TypeDouble:
			out.Floats = unsafe.Slice((*float64)(data), rows)
		case duck.TypeBoolean:
			out.Bools = unsafe.Slice((*bool)(data), rows)
		default:
			out.Bytes = slices.Grow(out.Bytes[:0], rows)[:rows]
			values := unsafe.Slice((*duckString)(data), rows)
			for i := range values {
				if out.Null != nil && out.Null[i] { // its slot holds rubbish
					out.Bytes[i] = nil
				} else {
					out.Bytes[i] = values[i].bytes()
				}
			}
		}
	}
	return &v.batch
}

// forget drops the pointers into a chunk, which must not outlive it: the
// garbage collector would follow them if Go came to own that memory.
func (v *chunkView) forget() {
	for c := range v.batch.Vectors {
		out := &v.batch.Vectors[c]
		clear(out.Bytes)
		out.Ints, out.Floats, out.Bools = nil, nil, nil
	}
}

func (v *chunkView) nullsOf(column int, vector duck.Vector, rows int) []bool {
	mask := duck.VectorGetValidity(vector)
	if mask == nil {
		return nil
	}
	valid := unsafe.Slice((*uint64)(mask), (rows+63)/64)
	nulls := slices.Grow(v.nulls[column][:0], rows)[:rows]
	v.nulls[column] = nulls
	for i := range nulls {
		nulls[i] = valid[i/64]&(1<<(i%64)) == 0
	}
	if !slices.Contains(nulls, true) {
		return nil
	}
	return nulls
}

// setStrings fills a VARCHAR vector with valid UTF-8. It returns space, a
// buffer to pass in again.
func setStrings(vector duck.Vector, from *cells.Vector, rows int, space []byte) []byte {
	// A call into C for each value would cost more than all else. So the long
	// values go over joined as one string, and each slot then points into it.
	space = space[:0]
	for _, value := range from.Bytes[:rows] {
		if len(value) > maxInline {
			space = append(space, value...)
		}
	}
	duck.UnsafeVectorAssignStringElementLen(vector, 0, space)
	slots := unsafe.Slice((*duckString)(duck.VectorGetData(vector)), rows)
	next := slots[0].pointer
	for i, value := range from.Bytes[:rows] {
		slot := &slots[i]
		if len(value) <= maxInline {
			*slot = duckString{size: uint32(len(value))}
			copy(slot.inline()[:], value)
		} else {
			*slot = duckString{uint32(len(value)), [4]byte(value), next}
			next += uintptr(len(value))
		}
	}
	if from.Null != nil {
		duck.VectorEnsureValidityWritable(vector)
		valid := unsafe.Slice((*uint64)(duck.VectorGetValidity(vector)), (rows+63)/64)
		for i, null := range from.Null[:rows] {
			if null {
				valid[i/64] &^= 1 << (i % 64)
			}
		}
	}
	return space
}
