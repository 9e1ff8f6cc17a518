package cells

import (
	"maps"
	"slices"
	"time"

	"github.com/jaguchi/jaguchi/internal/fault"
)

// Families maps each column family of a table to its maximum age, or to 0.
type Families map[string]time.Duration

// Fit checks the plan against the table's families and learns their maximum age.
func (p *Plan) Fit(table string, families Families, now time.Time) error {
	for i, column := range p.Columns {
		if column.Family == NoRowsColumn && len(families) > 0 {
			// It names no family of the user's, and any will do.
			column.Address = Address{slices.Min(slices.Collect(maps.Keys(families))), NoRowsColumn}
			p.Columns[i] = column
		}
		age, ok := families[column.Family]
		if !ok {
			return missingFamily(table, column, families)
		}
		if age > 0 && (p.MaxAge == 0 || age < p.MaxAge) {
			p.MaxAge = age
			p.OldestMicros = max(0, now.Add(-age).UnixMicro())
		}
	}
	if p.Timestamp == nil && p.Micros < p.OldestMicros {
		return fault.Permanentf("the upload dates from %s, past the maximum age of %s on table %s, so its cells would expire at once; upload it again",
			appendTime(nil, p.Micros), p.MaxAge, table)
	}
	p.families = families
	return nil
}

func missingFamily(table string, column Column, families Families) error {
	advice := "create it with: cbt createfamily " + table + " FAMILY"
	if column.Qualifier == "" && column.Family == column.Name() {
		advice = "set to.family to write each column as a qualifier, or " + advice
	}
	return fault.Permanentf("table %s has no column family %q (it has %q); %s", table, column.Family, slices.Sorted(maps.Keys(families)), advice)
}

// Retire sets the Retired columns. It leaves out those whose family has been
// dropped: their cells are gone, and Bigtable would refuse the deletes.
func (p *Plan) Retire(columns []Address) {
	p.Retired = slices.DeleteFunc(slices.Clone(columns), func(a Address) bool {
		_, exists := p.families[a.Family]
		return p.families != nil && !exists
	})
}
