package writer

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

const secret = "s3cret-value"

type (
	request = pb.MutateRowsRequest
	stream  = pb.Bigtable_MutateRowsServer
)

// scripted is a Bigtable server that does what bttest never would.
type scripted struct {
	pb.UnimplementedBigtableServer
	handle func(*request, stream) error
}

func (s *scripted) MutateRows(r *request, out stream) error { return s.handle(r, out) }

// serve connects to a scripted server in memory, so that it works on a fake clock.
func serve(t *testing.T, handle func(*request, stream) error, options ...grpc.ServerOption) Table {
	listener, server := bufconn.Listen(1<<20), grpc.NewServer(append(options, grpc.WaitForHandlers(true))...)
	pb.RegisterBigtableServer(server, &scripted{handle: handle})
	go func() { _ = server.Serve(listener) }()
	conn, err := grpc.NewClient("passthrough:///memory",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	testenv.Must(t, err)
	t.Cleanup(func() {
		_ = conn.Close()
		server.Stop()
	})
	return Table{Conn: conn, Project: "p", Instance: "i", Name: "t", AppProfile: "a b"}
}

func entryResult(index int, code codes.Code) *pb.MutateRowsResponse_Entry {
	s := status.New(code, "")
	if code != codes.OK {
		s = status.New(code, "trouble with "+secret)
	}
	return &pb.MutateRowsResponse_Entry{Index: int64(index), Status: s.Proto()}
}

func allResults(r *request, code codes.Code) *pb.MutateRowsResponse {
	reply := &pb.MutateRowsResponse{}
	for i := range r.Entries {
		reply.Entries = append(reply.Entries, entryResult(i, code))
	}
	return reply
}

func accept(r *request, out stream) error { return out.Send(allResults(r, codes.OK)) }

func key(i int) string { return fmt.Sprintf("k%07d", i) }

// numbered returns a job of n rows with one cell each.
func numbered(table Table, tap *Tap, n int) Job {
	plan := textPlan(1)
	return Job{Table: table, Plan: plan, Tap: tap, Next: rowsOf(n, func(i int) cells.Row { return textRow(plan, key(i), []byte(secret)) })}
}

func rowsOf(n int, row func(i int) cells.Row) func() (cells.Row, error) {
	i := -1
	return func() (cells.Row, error) {
		if i++; i >= n {
			return nil, io.EOF
		}
		return row(i), nil
	}
}

// bothGates runs a test on a fake clock, with a Tap and without.
func bothGates(t *testing.T, test func(*testing.T, *Tap)) {
	t.Run("paced", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, NewTap(TapOptions{})) }) })
	t.Run("unpaced", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, nil) }) })
}

// together runs n functions at once.
func together(n int, do func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { do(i) })
	}
	group.Wait()
}
