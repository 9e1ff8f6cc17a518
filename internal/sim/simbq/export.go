package simbq

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigtable"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// How an export writes. Google documents none of this, so these are only
// plausible: as fast as the table answers, giving up if it keeps refusing.
const (
	exportBatchRows  = 1000
	exportBatchBytes = 2 << 20
	exportWriters    = 4
	exportTries      = 6
	exportPause      = 50 * time.Millisecond
	exportTimeout    = 30 * time.Second
)

type exportOptions struct {
	instance, appProfile, table         string
	overwrite, truncate, createFamilies bool
	families                            []familyOptions
}

var bigtableURI = regexp.MustCompile(`^https://bigtable\.googleapis\.com/projects/[^/]+/instances/([^/]+)(?:/appProfiles/([^/]+))?/tables/([^/]+)$`)

func (c *session) exportOptions(ctx context.Context, list nodes) (*exportOptions, error) {
	var o exportOptions
	var format, uri, families string
	targets := map[string]any{
		"format": &format, "uri": &uri, "bigtable_options": &families,
		"overwrite": &o.overwrite, "truncate": &o.truncate, "auto_create_column_families": &o.createFamilies,
	}
	for _, option := range list.split(",") {
		if len(option) < 3 || !option[1].is("=") || targets[strings.ToLower(option[0].text)] == nil {
			return nil, failf("invalidQuery", "Unknown EXPORT DATA option: %s", translate(option))
		}
		if err := c.conn.QueryRowContext(ctx, "SELECT "+translate(option[2:])).Scan(targets[strings.ToLower(option[0].text)]); err != nil {
			return nil, queryFailure(err)
		}
	}
	if !strings.EqualFold(format, "CLOUD_BIGTABLE") {
		return nil, failf("notImplemented", "The BigQuery model exports only with format = 'CLOUD_BIGTABLE'")
	}
	parts := bigtableURI.FindStringSubmatch(uri)
	if parts == nil {
		return nil, failf("invalid", "Invalid Bigtable URI: %q", uri)
	}
	o.instance, o.appProfile, o.table = parts[1], parts[2], parts[3]
	if families != "" {
		var parsed struct {
			Families []familyOptions `json:"columnFamilies"`
		}
		decoder := json.NewDecoder(strings.NewReader(families))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&parsed); err != nil {
			return nil, failf("invalid", "Invalid bigtable_options: %v", err)
		}
		o.families = parsed.Families
	}
	return &o, nil
}

// export runs EXPORT DATA OPTIONS (...) AS query.
func (s *Server) export(ctx context.Context, c *session, statement nodes) error {
	if !statement.starts("EXPORT", "DATA", "OPTIONS", "(", "AS") || !isQuery(statement[5:]) {
		return failf("invalidQuery", "Syntax error: Expected EXPORT DATA OPTIONS (...) AS query")
	}
	options, err := c.exportOptions(ctx, statement[3].children)
	if err != nil {
		return err
	}
	result, err := c.store(ctx, "TEMP TABLE "+resultTable, resultTable, statement[5:])
	if err != nil {
		return err
	}
	layout, err := newLayout(result.schema, options.families)
	if err != nil {
		return err
	}
	table, err := s.prepareTable(ctx, options, layout)
	if err != nil {
		return err
	}

	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(exportWriters)
	var batch []*exportRow
	var size int
	flush := func() {
		rows := batch
		batch, size = nil, 0
		writers.Go(func() error { return s.write(ctx, table, rows) })
	}
	err = c.scan(ctx, resultTable, result.schema, func(values []*value) error {
		row, err := layout.row(values)
		if row != nil {
			batch, size = append(batch, row), size+row.size
		}
		if len(batch) == exportBatchRows || size >= exportBatchBytes {
			flush()
		}
		return err
	})
	if err == nil {
		flush()
	}
	if writeErr := writers.Wait(); writeErr != nil {
		return writeErr
	}
	return err
}

// prepareTable applies the options that concern the table as a whole.
func (s *Server) prepareTable(ctx context.Context, o *exportOptions, layout *layout) (*bigtable.Table, error) {
	if s.options.Clients == nil || s.options.Clients.Endpoints.Bigtable == "" {
		return nil, failf("notImplemented", "The BigQuery model exports only to a Bigtable emulator")
	}
	ctx, cancel := context.WithTimeout(ctx, exportTimeout)
	defer cancel()
	admin, err := s.options.Clients.BigtableAdmin(o.instance)
	if err != nil {
		return nil, err
	}
	client, err := s.options.Clients.Bigtable(o.instance, o.appProfile)
	if err != nil {
		return nil, err
	}
	info, err := admin.TableInfo(ctx, o.table)
	if status.Code(err) == codes.NotFound {
		return nil, failf("notFound", "Not found: Bigtable table %s", o.table)
	} else if err != nil {
		return nil, err
	}
	for _, family := range layout.families {
		switch {
		case slices.Contains(info.Families, family.ID):
		case !o.createFamilies:
			return nil, failf("invalid", "Bigtable table %s has no column family %s", o.table, family.ID)
		default:
			if err := admin.CreateColumnFamily(ctx, o.table, family.ID); err != nil && status.Code(err) != codes.AlreadyExists {
				return nil, err
			}
		}
	}
	table := client.Open(o.table)
	if o.truncate {
		return table, admin.DropAllRows(ctx, o.table)
	}
	var hasData bool
	if !o.overwrite {
		err = table.ReadRows(ctx, bigtable.InfiniteRange(""), func(bigtable.Row) bool {
			hasData = true
			return false
		}, bigtable.LimitRows(1))
	}
	if hasData {
		return nil, failf("invalid", "Bigtable table %s is not empty, and the overwrite option is false", o.table)
	}
	return table, err
}

func (s *Server) write(ctx context.Context, table *bigtable.Table, rows []*exportRow) error {
	for try := 1; len(rows) > 0 && ctx.Err() == nil; try++ {
		keys, mutations := make([]string, len(rows)), make([]*bigtable.Mutation, len(rows))
		for i, row := range rows {
			keys[i], mutations[i] = row.key, row.mutation
		}
		// Cancelling the job lets a call finish, so that nothing lands after the job is DONE.
		call, cancel := context.WithTimeout(s.ctx, exportTimeout)
		errs, err := table.ApplyBulk(call, keys, mutations)
		cancel()
		if err == nil {
			var refused []*exportRow
			for i, rowErr := range errs {
				if rowErr != nil {
					refused, err = append(refused, rows[i]), rowErr
				}
			}
			rows = refused
		}
		if err == nil {
			return nil
		} else if status.Code(err) != codes.ResourceExhausted || try == exportTries {
			return failf("backendError", "Error writing to Bigtable: %v", err)
		}
		if err := wait(ctx, time.After(exportPause<<(try-1))); err != nil {
			return err
		}
	}
	return ctx.Err()
}
