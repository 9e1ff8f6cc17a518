// Jaguchi loads uploaded files into a Bigtable table that is serving live
// traffic, as fast as the table can take and no faster.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/jaguchi/jaguchi/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}
