package simbq

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"math/big"
	"strings"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A batch ends at whichever of these it reaches first.
const (
	batchRows  = 4096
	batchBytes = 8 << 20
)

// stream is a share of a read session's snapshot. It is kept until its table is deleted.
type stream struct {
	table   tableName
	batches []arrow.RecordBatch
}

// readService is the Storage Read API, for whole tables in Arrow format.
type readService struct {
	storagepb.UnimplementedBigQueryReadServer
	server *Server
}

func (r readService) CreateReadSession(ctx context.Context, request *storagepb.CreateReadSessionRequest) (*storagepb.ReadSession, error) {
	s, path := r.server, strings.Split(request.GetReadSession().GetTable(), "/")
	if len(path) != 6 || request.GetReadSession().GetDataFormat() != storagepb.DataFormat_ARROW {
		return nil, status.Error(codes.InvalidArgument, "want a table's full name, and the Arrow format")
	}
	name := tableName{path[3], path[5]}
	t, err := s.findTable(name)
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	schema := arrow.NewSchema(arrowFields(t.schema), nil)
	batches, err := s.snapshot(ctx, name, t, schema)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	serialized, err := serialize(ipc.GetSchemaPayload(schema, memory.DefaultAllocator))
	if err != nil {
		return nil, err
	}
	session := &storagepb.ReadSession{
		Name:   request.GetParent() + "/sessions/" + rand.Text(),
		Schema: &storagepb.ReadSession_ArrowSchema{ArrowSchema: &storagepb.ArrowSchema{SerializedSchema: serialized}},
	}
	count := len(batches)
	if most := int(request.GetMaxStreamCount()); most > 0 {
		count = min(count, most)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range count {
		id := fmt.Sprint(session.Name, "/streams/", i)
		s.streams[id] = &stream{name, batches[i*len(batches)/count : (i+1)*len(batches)/count]}
		session.Streams = append(session.Streams, &storagepb.ReadStream{Name: id})
	}
	return session, nil
}

func (r readService) ReadRows(request *storagepb.ReadRowsRequest, out storagepb.BigQueryRead_ReadRowsServer) error {
	s := r.server
	s.mu.Lock()
	stream := s.streams[request.GetReadStream()]
	s.mu.Unlock()
	if stream == nil {
		return status.Error(codes.NotFound, "no such stream")
	}
	skip := request.GetOffset()
	for _, batch := range stream.batches {
		if skip >= batch.NumRows() {
			skip -= batch.NumRows()
			continue
		}
		batch, skip = batch.NewSlice(skip, batch.NumRows()), 0
		payload, err := ipc.GetRecordBatchPayload(batch)
		if err != nil {
			return err
		}
		serialized, err := serialize(payload)
		if err != nil {
			return err
		}
		err = out.Send(&storagepb.ReadRowsResponse{
			RowCount: batch.NumRows(),
			Rows:     &storagepb.ReadRowsResponse_ArrowRecordBatch{ArrowRecordBatch: &storagepb.ArrowRecordBatch{SerializedRecordBatch: serialized}},
		})
		if err != nil {
			return err
		}
		if err := s.strike(AtReadRows, Job{}); err != nil {
			return streamError(failureOf(err))
		}
	}
	return nil
}

func streamError(f *failure) error {
	switch f.reason {
	case "rateLimitExceeded", "quotaExceeded":
		return status.Error(codes.ResourceExhausted, f.message)
	case "accessDenied":
		return status.Error(codes.PermissionDenied, f.message)
	case "stopped": // the stream ends early, as if complete
		return nil
	}
	return status.Error(codes.Unavailable, f.message)
}

func serialize(payload ipc.Payload) ([]byte, error) {
	defer payload.Release()
	var out bytes.Buffer
	_, err := payload.WritePayload(&out)
	return out.Bytes(), err
}

func (s *Server) snapshot(ctx context.Context, name tableName, t *table, schema *arrow.Schema) ([]arrow.RecordBatch, error) {
	var batches []arrow.RecordBatch
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	rows, size := 0, 0
	err := s.inSession(ctx, func(c *session) error {
		return c.scan(ctx, name.sql(), t.schema, func(row []*value) error {
			for i, v := range row {
				size += appendValue(builder.Field(i), v)
			}
			if rows++; rows == batchRows || size >= batchBytes {
				batches, rows, size = append(batches, builder.NewRecordBatch()), 0, 0
			}
			return nil
		})
	})
	if rows > 0 {
		batches = append(batches, builder.NewRecordBatch())
	}
	return batches, err
}

// arrowFields follows BigQuery for the types that can become cells. Others, such as arrays, are sent as text.
func arrowFields(schema []*bq.TableFieldSchema) []arrow.Field {
	var fields []arrow.Field
	for _, field := range schema {
		dataType, ok := map[string]arrow.DataType{
			"BYTES":      arrow.BinaryTypes.Binary,
			"INTEGER":    arrow.PrimitiveTypes.Int64,
			"FLOAT":      arrow.PrimitiveTypes.Float64,
			"BOOLEAN":    arrow.FixedWidthTypes.Boolean,
			"TIMESTAMP":  arrow.FixedWidthTypes.Timestamp_us,
			"DATE":       arrow.FixedWidthTypes.Date32,
			"NUMERIC":    &arrow.Decimal128Type{Precision: 38, Scale: 9},
			"BIGNUMERIC": &arrow.Decimal256Type{Precision: 76, Scale: 38},
			"RECORD":     arrow.StructOf(arrowFields(field.Fields)...),
		}[field.Type]
		if !ok || field.Mode == repeated {
			dataType = arrow.BinaryTypes.String
		}
		fields = append(fields, arrow.Field{Name: field.Name, Type: dataType, Nullable: true})
	}
	return fields
}

// appendValue returns the size of what it appends, counting only text and bytes.
func appendValue(builder array.Builder, v *value) (size int) {
	if v.datum == nil {
		builder.AppendNull()
		return 0
	}
	switch b := builder.(type) {
	case *array.StringBuilder:
		b.Append(v.datum.(string))
		return len(v.datum.(string))
	case *array.BinaryBuilder:
		b.Append(v.datum.([]byte))
		return len(v.datum.([]byte))
	case *array.Int64Builder:
		b.Append(v.datum.(int64))
	case *array.Float64Builder:
		b.Append(v.datum.(float64))
	case *array.BooleanBuilder:
		b.Append(v.datum.(bool))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(v.datum.(int64)))
	case *array.Date32Builder:
		b.Append(arrow.Date32(v.datum.(int64)))
	case *array.Decimal128Builder:
		b.Append(decimal128.FromBigInt(scaled(v.datum.(string), 9)))
	case *array.Decimal256Builder:
		b.Append(decimal256.FromBigInt(scaled(v.datum.(string), 38)))
	case *array.StructBuilder:
		b.Append(true)
		for i, member := range v.members {
			size += appendValue(b.FieldBuilder(i), member)
		}
	}
	return size
}

// scaled multiplies one of DuckDB's decimals by 10^scale.
func scaled(decimal string, scale int) *big.Int {
	whole, fraction, _ := strings.Cut(decimal, ".")
	n, _ := new(big.Int).SetString(whole+fraction+strings.Repeat("0", scale-len(fraction)), 10)
	return n
}
