// Package cells holds the rules that turn a query's rows into Bigtable cells,
// once for every engine.
package cells

// Type is a result type, as far as cells care.
type Type int

// The types. Engines deliver Date and Decimal as text, so both encodings store text.
const (
	Unsupported Type = iota
	String
	Bytes
	Int64
	Float64
	Bool
	Timestamp // microseconds since 1970, UTC; stored as RFC 3339 text
	Date      // YYYY-MM-DD
	Decimal   // plain digits, with no trailing zeros after the point
	Struct
)

// Field is a column of a result, or a member of a Struct.
type Field struct {
	Name string
	Type Type
	// SQLType is the engine's own name for the type, for messages.
	SQLType string
	// Fields are the members of a Struct.
	Fields []Field
}

// Batch is some rows of a result, one Vector for each of Plan.Sources. Its
// memory belongs to the engine and is good only during the call it is passed to.
type Batch struct {
	Rows    int
	Vectors []Vector
}

// Vector is one column of a Batch. Only the slice for its source's type is read.
type Vector struct {
	// Null is nil when no value is NULL. A member of a NULL struct is NULL.
	Null   []bool
	Bytes  [][]byte // String, Bytes, Date, Decimal
	Ints   []int64  // Int64, Timestamp
	Floats []float64
	Bools  []bool
}

func (v *Vector) isNull(row int) bool { return v.Null != nil && v.Null[row] }
