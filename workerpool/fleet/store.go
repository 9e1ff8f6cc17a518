package fleet

import (
	"context"
	"encoding/json"
	"fmt"

	"cloud.google.com/go/bigtable"
)

// Family is the column family that the table must have. It needs to keep only
// one version, and must have no maximum age.
const Family = "fleet"

const (
	rowPrefix      = "pool#"
	documentColumn = "document"
	revisionColumn = "revision"
)

// store is a pool's row.
type store struct {
	table *bigtable.Table
	pool  string
}

// read returns the stored document, which is known if its revision still stands.
func (s store) read(ctx context.Context, known *document) (*document, error) {
	row, err := s.table.ReadRow(ctx, rowPrefix+s.pool,
		bigtable.RowFilter(bigtable.ChainFilters(bigtable.FamilyFilter(Family), bigtable.LatestNFilter(1))))
	if err != nil {
		return nil, fmt.Errorf("read pool %q: %w", s.pool, err)
	}
	doc := &document{}
	var encoded []byte
	for _, cell := range row[Family] {
		switch cell.Column {
		case Family + ":" + revisionColumn:
			doc.revision = string(cell.Value)
		case Family + ":" + documentColumn:
			encoded = cell.Value
		}
	}
	switch doc.revision {
	case "":
		return doc, nil
	case known.revision:
		return known, nil
	}
	err = json.Unmarshal(encoded, doc)
	if doc.Format > format || err == nil && doc.Format != format {
		return nil, fmt.Errorf("read pool %q: it is stored in format %d, and this program knows format %d", s.pool, doc.Format, format)
	}
	if err != nil {
		return nil, fmt.Errorf("read pool %q: %w", s.pool, err)
	}
	return doc, nil
}

// swap stores doc if the row is still at revision base. After an error the
// write may have been stored, or may be yet.
func (s store) swap(ctx context.Context, base string, doc *document) (stored bool, err error) {
	encoded, err := json.Marshal(doc)
	if err != nil {
		return false, fmt.Errorf("encode pool %q: %w", s.pool, err)
	}
	set := bigtable.NewMutation()
	// Deleting first makes these the newest cells whatever any clock says. It is
	// the family that goes, since the emulator's column deletes can tear a read.
	set.DeleteCellsInFamily(Family)
	set.Set(Family, documentColumn, bigtable.ServerTime, encoded)
	set.Set(Family, revisionColumn, bigtable.ServerTime, []byte(doc.revision))
	// A predicate sees old versions too, unless told not to.
	revision := bigtable.ChainFilters(bigtable.FamilyFilter(Family), bigtable.ColumnFilter(revisionColumn), bigtable.LatestNFilter(1))
	change := bigtable.NewCondMutation(revision, nil, set)
	if base != "" {
		isBase := bigtable.ValueRangeFilter([]byte(base), []byte(base+"\x00"))
		change = bigtable.NewCondMutation(bigtable.ChainFilters(revision, isBase), set, nil)
	}
	var matched bool
	if err := s.table.Apply(ctx, rowPrefix+s.pool, change, bigtable.GetCondMutationResult(&matched)); err != nil {
		return false, fmt.Errorf("write pool %q: %w", s.pool, err)
	}
	return matched == (base != ""), nil
}

// Reset deletes every pool in the table. It spares a process that knows it is
// the only one from waiting out the lease of its predecessor. With members
// alive it would break the limit.
func Reset(ctx context.Context, table *bigtable.Table) error {
	var keys []string
	err := table.ReadRows(ctx, bigtable.PrefixRange(rowPrefix), func(row bigtable.Row) bool {
		keys = append(keys, row.Key())
		return true
	}, bigtable.RowFilter(bigtable.ChainFilters(bigtable.FamilyFilter(Family), bigtable.StripValueFilter())))
	if err != nil {
		return fmt.Errorf("list pools: %w", err)
	}
	for _, key := range keys {
		drop := bigtable.NewMutation()
		drop.DeleteCellsInFamily(Family)
		if err := table.Apply(ctx, key, drop); err != nil {
			return fmt.Errorf("delete row %q: %w", key, err)
		}
	}
	return nil
}
