package fleet_test

import (
	"context"
	"fmt"
	"log"

	"github.com/jaguchi/jaguchi/workerpool"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

// A Pool can be given to a worker pool as Options.Gate.
var _ workerpool.Gate = (*fleet.Pool)(nil)

func Example() {
	// In production the table comes from bigtable.NewClient, and each member is
	// a process of its own.
	emulator := newEmulator()
	defer emulator.close()
	table := emulator.open("state")
	ctx := context.Background()

	for _, replica := range []string{"replica-a", "replica-b"} {
		pool, err := fleet.Join(ctx, table, fleet.Options{Pool: "exports", Member: replica, Limit: 2})
		if err != nil {
			log.Fatal(err)
		}
		defer func() { _ = pool.Leave(ctx) }()

		slot, err := pool.Acquire(ctx, fleet.Claim{}) // a third would wait here
		if err != nil {
			log.Fatal(err)
		}
		defer slot.Release()
		// The job runs here, under slot.Context().

		view := pool.View()
		fmt.Printf("%s sees %d of %d slots taken\n", replica, len(view.Slots), view.Limit)
	}
	// Output:
	// replica-a sees 1 of 2 slots taken
	// replica-b sees 2 of 2 slots taken
}
