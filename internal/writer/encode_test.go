package writer

import (
	"bytes"
	"fmt"
	"testing"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
)

// sized draws bytes whose lengths straddle each point where a varint grows.
func sized(t *rapid.T, least int) []byte {
	size := rapid.OneOf(rapid.IntRange(least, 8), rapid.IntRange(80, 140), rapid.IntRange(16_300, 16_400)).Draw(t, "size")
	return bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, size)
}

func drawAddress(t *rapid.T) cells.Address {
	return cells.Address{Family: rapid.StringMatching(`[a-z]{1,64}`).Draw(t, "family"), Qualifier: string(sized(t, 0))}
}

func TestBytesDecodeToTheIntendedRequest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan := &cells.Plan{
			Key:       cells.Source{Type: cells.Bytes},
			Timestamp: &cells.Source{Type: cells.Timestamp},
			Nulls:     rapid.SampledFrom([]config.Nulls{config.NullsEmpty, config.NullsSkip, config.NullsDelete}).Draw(t, "nulls"),
			Micros:    1000 * rapid.Int64Range(1, 2e12).Draw(t, "millis"),
			Retired:   rapid.SliceOfN(rapid.Custom(drawAddress), 0, 2).Draw(t, "retired"),
		}
		for _, address := range rapid.SliceOfN(rapid.Custom(drawAddress), 1, 4).Draw(t, "columns") {
			plan.Columns = append(plan.Columns, cells.Column{Source: cells.Source{Type: cells.String}, Address: address})
		}
		table := Table{Project: "p", Instance: "i", Name: "t", AppProfile: rapid.SampledFrom([]string{"", "low"}).Draw(t, "profile")}
		want := &pb.MutateRowsRequest{TableName: "projects/p/instances/i/tables/t", AppProfileId: table.AppProfile}
		e, b := newEncoder(plan), newBatch(table.header())
		for range rapid.IntRange(1, 8).Draw(t, "rows") {
			row, entry := drawRow(t, plan)
			b.wire = e.appendEntry(b.wire, row)
			b.closeEntry()
			if len(entry.Mutations) > 0 {
				want.Entries = append(want.Entries, entry)
			}
		}
		var got pb.MutateRowsRequest
		if err := proto.Unmarshal(b.wire, &got); err != nil || !proto.Equal(&got, want) || b.entries() != len(want.Entries) {
			t.Fatalf("%d entries decode to %.2000v (error %v), want %.2000v", b.entries(), &got, err, want)
		}
	})
}

// drawRow returns a row and the entry that it should become.
func drawRow(t *rapid.T, plan *cells.Plan) (cells.Row, *pb.MutateRowsRequest_Entry) {
	key := sized(t, 1)
	entry := &pb.MutateRowsRequest_Entry{RowKey: key[:min(len(key), cells.MaxKeyBytes)]}
	remove := func(a cells.Address) {
		entry.Mutations = append(entry.Mutations, &pb.Mutation{Mutation: &pb.Mutation_DeleteFromColumn_{DeleteFromColumn: &pb.Mutation_DeleteFromColumn{
			FamilyName: a.Family, ColumnQualifier: []byte(a.Qualifier), TimeRange: &pb.TimestampRange{EndTimestampMicros: plan.Micros + 1000},
		}}})
	}
	micros := rapid.OneOf(rapid.Just(plan.Micros/1000), rapid.Int64Range(1, 1.7e12)).Draw(t, "millis") * 1000
	vectors := []cells.Vector{{Bytes: [][]byte{entry.RowKey}}, {Ints: []int64{micros}}}
	removal := rapid.IntRange(0, 5).Draw(t, "kind") == 0
	for _, c := range plan.Columns {
		value, null := sized(t, 0), rapid.Bool().Draw(t, "null")
		if null {
			value = nil
		}
		vectors = append(vectors, cells.Vector{Bytes: [][]byte{value}, Null: []bool{null}})
		switch {
		case removal || null && plan.Nulls == config.NullsDelete:
			remove(c.Address)
		case !null || plan.Nulls == config.NullsEmpty:
			entry.Mutations = append(entry.Mutations, &pb.Mutation{Mutation: &pb.Mutation_SetCell_{SetCell: &pb.Mutation_SetCell{
				FamilyName: c.Family, ColumnQualifier: []byte(c.Qualifier), TimestampMicros: micros, Value: value,
			}}})
		}
	}
	for _, address := range plan.Retired {
		remove(address)
	}
	if removal {
		return cells.AppendRemoval(nil, entry.RowKey), entry
	}
	row, err := plan.AppendRow(nil, &cells.Batch{Rows: 1, Vectors: vectors}, 0)
	if err != nil {
		t.Fatal(err)
	}
	return row, entry
}

// textPlan has that many text columns in the family "f".
func textPlan(columns int) *cells.Plan {
	plan := &cells.Plan{Key: cells.Source{Type: cells.String}, Nulls: config.NullsSkip, Micros: 1_700_000_000_000_000}
	for i := range columns {
		plan.Columns = append(plan.Columns, cells.Column{
			Source:  cells.Source{Type: cells.String},
			Address: cells.Address{Family: "f", Qualifier: fmt.Sprint("col", i)},
		})
	}
	return plan
}

// textRow gives every column one value, which is NULL if nil.
func textRow(plan *cells.Plan, key string, value []byte) cells.Row {
	vectors := []cells.Vector{{Bytes: [][]byte{[]byte(key)}}}
	for range plan.Columns {
		vectors = append(vectors, cells.Vector{Bytes: [][]byte{value}, Null: []bool{value == nil}})
	}
	row, err := plan.AppendRow(nil, &cells.Batch{Rows: 1, Vectors: vectors}, 0)
	if err != nil {
		panic(err)
	}
	return row
}
