package tables

import (
	"context"
	"fmt"
	"net"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"cloud.google.com/go/bigtable/bttest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"
)

// service is what bttest implements.
type service interface {
	bigtablepb.BigtableServer
	adminpb.BigtableTableAdminServer
}

// emulator is a bttest server whose methods are called directly.
type emulator struct {
	service
	server   *bttest.Server
	listener net.Listener
}

// newEmulator makes one call over an in-memory connection, because bttest
// shows its service only to interceptors.
func newEmulator() (*emulator, error) {
	services := make(chan service, 1)
	listener := bufconn.Listen(4 << 10)
	server, err := bttest.NewServerWithListener(listener, grpc.UnaryInterceptor(
		func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			services <- info.Server.(service)
			return handle(ctx, req)
		}))
	if err != nil {
		return nil, fmt.Errorf("start the Bigtable emulator: %w", err)
	}
	e := &emulator{server: server, listener: listener}
	conn, err := grpc.NewClient("passthrough:///bttest", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	if err == nil {
		defer conn.Close()
		_, err = bigtablepb.NewBigtableClient(conn).PingAndWarm(context.Background(), &bigtablepb.PingAndWarmRequest{})
	}
	if err != nil {
		e.close()
		return nil, fmt.Errorf("reach the Bigtable emulator: %w", err)
	}
	e.service = <-services
	return e, nil
}

func (e *emulator) close() {
	_ = e.listener.Close()
	e.server.Close()
}

// administer applies one of the admin requests that a journal holds.
func (e *emulator) administer(request proto.Message) (err error) {
	ctx := context.Background()
	switch r := request.(type) {
	case *adminpb.CreateTableRequest:
		_, err = e.CreateTable(ctx, r)
	case *adminpb.ModifyColumnFamiliesRequest:
		_, err = e.ModifyColumnFamilies(ctx, r)
	case *adminpb.DropRowRangeRequest:
		_, err = e.DropRowRange(ctx, r)
	}
	return err
}

// mutate applies a batch and returns the outcome of each entry.
func (e *emulator) mutate(req *bigtablepb.MutateRowsRequest) (response *bigtablepb.MutateRowsResponse, err error) {
	err = e.MutateRows(req, replies[bigtablepb.MutateRowsResponse]{ctx: context.Background(), send: func(r *bigtablepb.MutateRowsResponse) error {
		response = r
		return nil
	}})
	return response, err
}

// replies is as much of a server's stream as bttest uses.
type replies[T any] struct {
	grpc.ServerStream
	ctx  context.Context
	send func(*T) error
}

func (r replies[T]) Context() context.Context { return r.ctx }
func (r replies[T]) Send(reply *T) error      { return r.send(reply) }

// withoutGC returns an admin request less its garbage collection rules. An
// emulator that holds rows must never learn one: bttest's collector can drop a
// row just as a writer takes it, which loses the write. Compaction applies them.
func withoutGC(request proto.Message) proto.Message {
	request = proto.Clone(request)
	var families []*adminpb.ColumnFamily
	switch r := request.(type) {
	case *adminpb.CreateTableRequest:
		for _, family := range r.GetTable().GetColumnFamilies() {
			families = append(families, family)
		}
	case *adminpb.ModifyColumnFamiliesRequest:
		for _, modification := range r.Modifications {
			families = append(families, modification.GetCreate(), modification.GetUpdate())
		}
	}
	for _, family := range families {
		if family != nil {
			family.GcRule = nil
		}
	}
	return request
}
