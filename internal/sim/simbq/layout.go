package simbq

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"cloud.google.com/go/bigtable"
	bq "google.golang.org/api/bigquery/v2"
)

// familyOptions is an item of bigtable_options.
type familyOptions struct {
	ID       string `json:"familyId"`
	Encoding string `json:"encoding"`
	Columns  []struct {
		Field   string `json:"fieldName"`
		Text    string `json:"qualifierString"`
		Encoded []byte `json:"qualifierEncoded"`
	} `json:"columns"`
}

// qualifier returns the qualifier of a member, or of a scalar column for "".
func (f familyOptions) qualifier(member string) string {
	for _, column := range f.Columns {
		if name := column.Text + string(column.Encoded); column.Field == member && name != "" {
			return name
		}
	}
	return member
}

// layout says what each column of an export's result is for.
type layout struct {
	key, timestamp int // timestamp is -1 if there is none
	families       map[int]familyOptions
}

func newLayout(schema []*bq.TableFieldSchema, options []familyOptions) (*layout, error) {
	l := &layout{key: -1, timestamp: -1, families: map[int]familyOptions{}}
	for i, field := range schema {
		members, allowed := []*bq.TableFieldSchema{field}, []string{"STRING", "BYTES", "INTEGER", "FLOAT", "BOOLEAN", "JSON"}
		switch field.Name {
		case "rowkey":
			l.key, allowed = i, []string{"STRING", "BYTES"}
		case "_CHANGE_TIMESTAMP":
			l.timestamp, allowed = i, []string{"TIMESTAMP"}
		default:
			l.families[i] = familyOptions{ID: field.Name}
			if j := slices.IndexFunc(options, func(f familyOptions) bool { return f.ID == field.Name }); j >= 0 {
				l.families[i] = options[j]
			}
			if !slices.Contains([]string{"", "BINARY", "TEXT"}, l.families[i].Encoding) {
				return nil, failf("invalid", "Invalid bigtable_options: encoding %q", l.families[i].Encoding)
			}
			if field.Type == "RECORD" && field.Mode != repeated {
				members = field.Fields
			}
		}
		for _, member := range members {
			if member.Mode == repeated || !slices.Contains(allowed, member.Type) {
				return nil, failf("invalidQuery", "Column %s (%s %s) cannot be exported to Bigtable", member.Name, member.Mode, member.Type)
			}
		}
	}
	if l.key < 0 || len(l.families) == 0 {
		return nil, failf("invalidQuery", "An export to Bigtable needs a column called rowkey, and at least one other")
	}
	return l, nil
}

// exportRow is what one result row does to the table.
type exportRow struct {
	key      string
	mutation *bigtable.Mutation
	time     bigtable.Timestamp
	size     int
}

// row returns nil for a row that changes nothing. Where the documentation is
// silent, a timestamp is cut to the millisecond, a NULL deletes every version,
// and numbers are BINARY unless told otherwise.
func (l *layout) row(values []*value) (*exportRow, error) {
	if values[l.key].datum == nil {
		return nil, nil
	}
	row := &exportRow{key: string(cellBytes(values[l.key].datum, false)), mutation: bigtable.NewMutation()}
	if l.timestamp >= 0 && values[l.timestamp].datum != nil {
		row.time = bigtable.Timestamp(values[l.timestamp].datum.(int64))
	}
	if row.time < 0 {
		return nil, failf("invalid", "_CHANGE_TIMESTAMP is before 1970")
	} else if row.key == "" || len(row.key) > 4096 {
		return nil, failf("invalid", "A row key has %d bytes", len(row.key))
	}
	for i, family := range l.families {
		switch v := values[i]; {
		case v.Type != "RECORD" && v.Type != "JSON":
			row.set(family, "", v.datum)
		case v.datum == nil:
			row.mutation.DeleteCellsInFamily(family.ID)
			row.size += len(family.ID)
		case v.Type == "JSON":
			if err := row.setJSON(family, v.datum.(string)); err != nil {
				return nil, err
			}
		default:
			for _, member := range v.members {
				row.set(family, member.Name, member.datum)
			}
		}
	}
	if row.size == 0 {
		return nil, nil
	}
	return row, nil
}

func (r *exportRow) set(family familyOptions, member string, datum any) {
	qualifier := family.qualifier(member)
	r.size += len(family.ID) + len(qualifier)
	if datum == nil {
		r.mutation.DeleteCellsInColumn(family.ID, qualifier)
		return
	}
	cell := cellBytes(datum, family.Encoding == "TEXT")
	r.mutation.Set(family.ID, qualifier, r.time, cell)
	r.size += len(cell)
}

// setJSON stores a member that is a string as its text, and any other as its JSON.
func (r *exportRow) setJSON(family familyOptions, object string) error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(object), &members); err != nil {
		return failf("invalid", "JSON column %s does not hold an object", family.ID)
	}
	for name, member := range members {
		var text *string
		if err := json.Unmarshal(member, &text); err != nil {
			r.set(family, name, string(member))
		} else if text != nil {
			r.set(family, name, *text)
		} else {
			r.set(family, name, nil)
		}
	}
	return nil
}

func cellBytes(datum any, text bool) []byte {
	switch v := datum.(type) {
	case []byte:
		return v
	case float64: // it has no text form
		return binary.BigEndian.AppendUint64(nil, math.Float64bits(v))
	case int64:
		if !text {
			return binary.BigEndian.AppendUint64(nil, uint64(v))
		}
	case bool:
		if !text && v {
			return []byte{1}
		} else if !text {
			return []byte{0}
		}
	}
	return fmt.Append(nil, datum)
}
