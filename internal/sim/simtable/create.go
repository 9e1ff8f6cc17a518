package simtable

import (
	"context"

	"github.com/jaguchi/jaguchi/internal/cloud"
)

// Create makes a table in the emulator, with no garbage collection rule. Any
// rule, even an empty one, starts the emulator's collector, which can lose a write.
func Create(ctx context.Context, clients *cloud.Clients, instance, table string, families ...string) error {
	admin, err := clients.BigtableAdmin(instance)
	if err != nil {
		return err
	}
	if err := admin.CreateTable(ctx, table); err != nil {
		return err
	}
	for _, family := range families {
		if err := admin.CreateColumnFamily(ctx, table, family); err != nil {
			return err
		}
	}
	return nil
}
