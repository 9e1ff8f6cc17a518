package bigquery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	bqstorage "cloud.google.com/go/bigquery/storage/apiv1"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"github.com/googleapis/gax-go/v2"
	"golang.org/x/sync/errgroup"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// maxStreams keeps one consumer busy. More would only hold more batches in
// memory, and use up the project's concurrent reads.
const maxStreams = 4

// Read implements engine.Result, with the Storage Read API.
func (s *Staged) Read(ctx context.Context, plan *cells.Plan, emit func(*cells.Batch) error) error {
	return s.attempt.read(ctx, s.table, plan.Sources(), emit)
}

func (a *attempt) read(ctx context.Context, table *bq.Table, sources []cells.Source, emit func(*cells.Batch) error) error {
	if table.NumRows == 0 {
		return nil
	}
	client, err := a.clients.BigQueryRead()
	if err != nil {
		return err
	}
	ref := table.TableReference
	session, err := retry(ctx, a.Engine, a.job.Pressure, func() (*storagepb.ReadSession, error) {
		session, err := client.CreateReadSession(ctx, &storagepb.CreateReadSessionRequest{
			Parent:         "projects/" + a.config.Project,
			MaxStreamCount: maxStreams,
			ReadSession: &storagepb.ReadSession{
				Table:      fmt.Sprintf("projects/%s/datasets/%s/tables/%s", ref.ProjectId, ref.DatasetId, ref.TableId),
				DataFormat: storagepb.DataFormat_ARROW,
			},
		}, noRetry())
		return session, classifyRead(err)
	})
	if err != nil {
		return fmt.Errorf("read table %s: %w", ref.TableId, err)
	}

	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	defer func() {
		stop()
		_ = group.Wait()
	}()
	var streams []*stream
	for _, named := range session.GetStreams() {
		s := &stream{attempt: a, client: client, name: named.GetName(), batches: make(chan *cells.Batch), used: make(chan struct{}, 1)}
		streams = append(streams, s)
		group.Go(func() error { return s.run(ctx, session.GetArrowSchema().GetSerializedSchema(), sources) })
	}
	rows, err := takeTurns(ctx, streams, emit)
	if err != nil {
		return err
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("read table %s: %w", ref.TableId, err)
	}
	if rows != table.NumRows {
		return fmt.Errorf("read table %s: got %d rows of %d", ref.TableId, rows, table.NumRows)
	}
	return nil
}

// takeTurns emits a batch of each stream in turn, until they or ctx end. So a
// table that is split as before is read in the same order, and a checkpoint holds.
func takeTurns(ctx context.Context, streams []*stream, emit func(*cells.Batch) error) (rows uint64, err error) {
	for i := 0; len(streams) > 0; {
		i %= len(streams)
		select {
		case <-ctx.Done():
			return rows, nil
		case batch, ok := <-streams[i].batches:
			if !ok {
				streams = slices.Delete(streams, i, i+1)
				continue
			}
			rows += uint64(batch.Rows)
			if err := emit(batch); err != nil {
				return rows, err
			}
			streams[i].used <- struct{}{}
			i++
		}
	}
	return rows, nil
}

// stream receives and decodes one stream of a read session.
type stream struct {
	*attempt
	client  *bqstorage.BigQueryReadClient
	name    string
	offset  int64
	batches chan *cells.Batch
	// used says that the last batch's memory may be reused.
	used chan struct{}
}

func (s *stream) run(ctx context.Context, schema []byte, sources []cells.Source) error {
	defer close(s.batches)
	decoder, err := newDecoder(schema, sources)
	if err != nil {
		return err
	}
	defer decoder.close()
	var responses storagepb.BigQueryRead_ReadRowsClient
	for {
		response, err := retry(ctx, s.Engine, s.job.Pressure, func() (response *storagepb.ReadRowsResponse, err error) {
			if responses == nil {
				responses, err = s.client.ReadRows(ctx, &storagepb.ReadRowsRequest{ReadStream: s.name, Offset: s.offset}, noRetry())
			}
			if err == nil {
				response, err = responses.Recv()
			}
			if err == nil || errors.Is(err, io.EOF) {
				return response, nil
			}
			responses = nil
			return nil, classifyRead(err)
		})
		if response == nil {
			return err
		}
		if message := response.GetArrowRecordBatch().GetSerializedRecordBatch(); len(message) > 0 {
			if err := s.deliver(ctx, decoder, message); err != nil {
				return err
			}
		}
	}
}

func (s *stream) deliver(ctx context.Context, decoder *decoder, message []byte) error {
	batch, err := decoder.decode(message)
	if err != nil {
		return err
	}
	s.offset += int64(batch.Rows)
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case s.batches <- batch:
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.used:
		return nil
	}
}

// noRetry turns off the client's own retries, which would hide overload.
func noRetry() gax.CallOption { return gax.WithRetry(func() gax.Retryer { return nil }) }

// classifyRead leaves a missing table or an expired session transient: the next
// attempt makes a new one.
func classifyRead(err error) error {
	switch status.Code(err) {
	case codes.ResourceExhausted:
		return fault.Overload(err)
	case codes.PermissionDenied, codes.InvalidArgument, codes.Unimplemented:
		return fault.Permanent(err)
	}
	return err
}
