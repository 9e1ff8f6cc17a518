package tables

import (
	"context"
	"hash/maphash"
	"path"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/protobuf/proto"
)

const (
	// minStaleBytes keeps a small table from being compacted all the time.
	minStaleBytes = 256 << 10
	// compactedBatchBytes is about the size of a compacted journal's records.
	compactedBatchBytes = 256 << 10
)

// churn estimates how much of a journal no longer counts, by supposing that a
// second write to a row replaces as much as it adds. So a table that only
// grows is never compacted, and any other only after its journal has tripled.
type churn struct {
	seed         maphash.Seed
	rows         map[uint64]struct{}
	total, stale int
}

func newChurn() *churn { return &churn{seed: maphash.MakeSeed(), rows: map[uint64]struct{}{}} }

func (c *churn) wrote(entries []*bigtablepb.MutateRowsRequest_Entry) {
	for _, entry := range entries {
		size, known := proto.Size(entry), len(c.rows)
		c.total += size
		if c.rows[maphash.Bytes(c.seed, entry.RowKey)] = struct{}{}; len(c.rows) == known {
			c.stale += size
		}
	}
}

func (c *churn) administered(request proto.Message) {
	switch r := request.(type) {
	case *adminpb.DropRowRangeRequest:
		c.stale = c.total
	case *adminpb.ModifyColumnFamiliesRequest:
		if slices.ContainsFunc(r.Modifications, (*adminpb.ModifyColumnFamiliesRequest_Modification).GetDrop) {
			c.stale = c.total
		}
	}
}

func (c *churn) due() bool { return c.stale > minStaleBytes && c.stale > c.total/3*2 }

// compact swaps the journal for one that holds only live cells.
func (t *table) compact() error {
	schema, err := t.describeLocked()
	if err != nil {
		return err
	}
	defer t.unload()
	return t.journal.replace(func(add addFunc) error {
		parent, _, _ := strings.Cut(t.name, "/tables/")
		if err := add(kindCreateTable, &adminpb.CreateTableRequest{Parent: parent, TableId: path.Base(t.name), Table: schema}); err != nil {
			return err
		}
		var batch bigtablepb.MutateRowsRequest
		size, now := 0, time.Now()
		err := t.rows.ReadRows(&bigtablepb.ReadRowsRequest{TableName: t.name}, replies[bigtablepb.ReadRowsResponse]{
			ctx: context.Background(),
			send: func(row *bigtablepb.ReadRowsResponse) error {
				if entry := liveCells(row.Chunks, schema, now); len(entry.Mutations) > 0 {
					batch.Entries = append(batch.Entries, entry)
					size += proto.Size(entry)
				}
				if size < compactedBatchBytes {
					return nil
				}
				defer func() { batch.Entries, size = nil, 0 }()
				return add(kindMutateRows, &batch)
			},
		})
		if err != nil || size == 0 {
			return err
		}
		return add(kindMutateRows, &batch)
	})
}

// liveCells turns a row, which bttest sends as one whole cell a chunk and
// newest first, into the write that restores it.
func liveCells(cells []*bigtablepb.ReadRowsResponse_CellChunk, schema *adminpb.Table, now time.Time) *bigtablepb.MutateRowsRequest_Entry {
	entry := &bigtablepb.MutateRowsRequest_Entry{}
	newer := 0
	for i, cell := range cells {
		family, qualifier := cell.FamilyName.Value, cell.Qualifier.Value
		if newer++; i == 0 || family != cells[i-1].FamilyName.Value || string(qualifier) != string(cells[i-1].Qualifier.Value) {
			newer = 0
		}
		if expired(schema.ColumnFamilies[family].GetGcRule(), newer, now.Sub(time.UnixMicro(cell.TimestampMicros))) {
			continue
		}
		entry.RowKey = cell.RowKey
		entry.Mutations = append(entry.Mutations, &bigtablepb.Mutation{Mutation: &bigtablepb.Mutation_SetCell_{SetCell: &bigtablepb.Mutation_SetCell{
			FamilyName: family, ColumnQualifier: qualifier, TimestampMicros: cell.TimestampMicros, Value: cell.Value,
		}}})
	}
	return entry
}

// expired reports whether rule collects a cell of that age with that many newer versions.
func expired(rule *adminpb.GcRule, newer int, age time.Duration) bool {
	collects := func(r *adminpb.GcRule) bool { return expired(r, newer, age) }
	switch r := rule.GetRule().(type) {
	case *adminpb.GcRule_MaxNumVersions:
		return newer >= int(r.MaxNumVersions)
	case *adminpb.GcRule_MaxAge:
		return age > r.MaxAge.AsDuration()
	case *adminpb.GcRule_Union_:
		return slices.ContainsFunc(r.Union.Rules, collects)
	case *adminpb.GcRule_Intersection_:
		rules := r.Intersection.Rules
		return len(rules) > 0 && !slices.ContainsFunc(rules, func(r *adminpb.GcRule) bool { return !collects(r) })
	}
	return false
}
