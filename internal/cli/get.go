package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"cloud.google.com/go/bigtable"
	"github.com/spf13/cobra"
)

// getTimeout turns the client's endless retries into an error.
const getTimeout = 10 * time.Second

func (a *app) getCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "get PIPELINE KEY",
		Short: "Show a row's newest cells in a pipeline's table",
		Example: `  jaguchi get --local profiles 007
  jaguchi get profiles 007 --json`,
		Args:              takes(2, 2),
		ValidArgsFunction: a.completeName(a.pipelineNames),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.get(cmd.Context(), args[0], args[1]) },
	}
}

func (a *app) get(ctx context.Context, pipelineName, key string) error {
	pipeline, err := a.pipeline(pipelineName)
	if err != nil {
		return err
	}
	if key == "" {
		return misusef("the key is empty")
	}
	to := pipeline.To
	if to.Table == "" {
		return fmt.Errorf("pipeline %s names its table only in its own statement; set to.instance and to.table too", pipeline.Name)
	}
	clients, err := a.clients(ctx)
	if err != nil {
		return err
	}
	client, err := clients.Bigtable(to.Instance, to.AppProfile)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	row, err := client.Open(to.Table).ReadRow(ctx, key, bigtable.RowFilter(bigtable.LatestNFilter(1)))
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("read table %s: Bigtable did not answer in %s", to.Table, getTimeout)
	case err != nil:
		return fmt.Errorf("read table %s: %w", to.Table, err)
	case len(row) == 0:
		return fmt.Errorf("table %s has no row %q", to.Table, key)
	}
	var items []bigtable.ReadItem
	for _, family := range slices.Sorted(maps.Keys(row)) {
		items = append(items, row[family]...)
	}
	values := map[string]string{}
	for _, item := range items {
		values[cellText([]byte(item.Column))] = cellText(item.Value)
	}
	return show(a, values, func(w io.Writer) {
		t := newTable("COLUMN", "TIMESTAMP", "VALUE")
		defer t.print(w)
		for _, item := range items {
			t.row(item.Column, item.Timestamp.Time().UTC().Format("2006-01-02T15:04:05.000Z"), string(item.Value))
		}
	})
}
