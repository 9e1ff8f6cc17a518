package simtable

import (
	"context"
	"strings"
	"time"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Fields of MutateRowsRequest; the first is also ReadRowsRequest's.
const requestTable, requestEntry = 1, 2

var errFull = status.New(codes.ResourceExhausted, "the modelled table's queue is full")

// Front applies a Model to one table of a bttest server, on the real clock.
type Front struct {
	// Table is the table's ID, in any instance. Other tables are left alone.
	Table string
	Model *Model
	// Start is the model's time 0.
	Start time.Time
	// Discard acknowledges writes without decoding or storing them. The table
	// then need not exist, and costs little CPU.
	Discard bool
}

// ServerOption returns the option to give bttest.NewServer or testenv.Start.
func (f Front) ServerOption() grpc.ServerOption { return grpc.ChainStreamInterceptor(f.intercept) }

// Report describes the run so far.
func (f Front) Report() Report { return f.Model.Report(time.Since(f.Start)) }

func (f Front) intercept(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	writes := info.FullMethod == bigtablepb.Bigtable_MutateRows_FullMethodName
	if !writes && info.FullMethod != bigtablepb.Bigtable_ReadRows_FullMethodName {
		return handle(server, stream)
	}
	// To a message with no fields, all are unknown, and are kept as bytes.
	var raw emptypb.Empty
	if err := stream.RecvMsg(&raw); err != nil {
		return err
	}
	request := &replay{ServerStream: stream, wire: raw.ProtoReflect().GetUnknown()}
	table, rows := scan(request.wire)
	now := time.Now()
	switch {
	case !strings.HasSuffix(table, "/tables/"+f.Table):
		return handle(server, request)
	case !writes:
		if err := sleepUntil(stream.Context(), now.Add(f.Model.Read(now.Sub(f.Start)))); err != nil {
			return err
		}
		return handle(server, request)
	}

	accepted, latency := f.Model.Write(now.Sub(f.Start), rows, len(request.wire))
	request.refused = rows - accepted
	var err error
	switch {
	case accepted == 0:
		err = errFull.Err()
	case f.Discard:
		err = sendResults(stream, 0, accepted, status.New(codes.OK, ""))
	default:
		err = handle(server, request)
	}
	if err == nil && accepted < rows {
		err = sendResults(stream, accepted, rows, errFull)
	}
	// The call is not over until its status is sent, so that is what waits.
	if ended := sleepUntil(stream.Context(), now.Add(latency)); ended != nil {
		return ended
	}
	return err
}

// scan finds a request's table and counts its entries. RecvMsg has checked the bytes.
func scan(wire []byte) (table string, entries int) {
	for len(wire) > 0 {
		field, kind, tag := protowire.ConsumeTag(wire)
		switch field {
		case requestTable:
			table, _ = protowire.ConsumeString(wire[tag:])
		case requestEntry:
			entries++
		}
		wire = wire[tag+protowire.ConsumeFieldValue(field, kind, wire[tag:]):]
	}
	return table, entries
}

// replay hands bttest a request that has been read, less its refused entries.
type replay struct {
	grpc.ServerStream
	wire    []byte
	refused int
}

func (r *replay) RecvMsg(message any) error {
	if err := proto.Unmarshal(r.wire, message.(proto.Message)); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	if request, ok := message.(*bigtablepb.MutateRowsRequest); ok {
		request.Entries = request.Entries[:len(request.Entries)-r.refused]
	}
	return nil
}

// sendResults sends a MutateRowsResponse that gives a run of entries one status.
func sendResults(stream grpc.ServerStream, first, end int, s *status.Status) error {
	const entryTag, indexTag = 1<<3 | byte(protowire.BytesType), 1<<3 | byte(protowire.VarintType)
	tail, err := proto.Marshal(&bigtablepb.MutateRowsResponse_Entry{Status: s.Proto()})
	if err != nil {
		return err
	}
	wire := make([]byte, 0, (end-first)*(len(tail)+6))
	for i := uint64(first); i < uint64(end); i++ {
		wire = protowire.AppendVarint(append(wire, entryTag), uint64(1+protowire.SizeVarint(i)+len(tail)))
		wire = append(protowire.AppendVarint(append(wire, indexTag), i), tail...)
	}
	var reply emptypb.Empty
	reply.ProtoReflect().SetUnknown(wire)
	return stream.SendMsg(&reply)
}

func sleepUntil(ctx context.Context, t time.Time) error {
	if time.Until(t) <= 0 {
		return nil
	}
	select {
	case <-time.After(time.Until(t)):
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}
