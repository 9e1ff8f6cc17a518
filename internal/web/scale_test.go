package web_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"

	"github.com/jaguchi/jaguchi/internal/ledger"
)

// rowCounter counts the rows that the Bigtable emulator sends.
type rowCounter struct{ atomic.Int64 }

func (c *rowCounter) option() grpc.ServerOption {
	return grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		return handle(server, countedStream{stream, c})
	})
}

type countedStream struct {
	grpc.ServerStream
	rows *rowCounter
}

func (s countedStream) SendMsg(message any) error {
	if response, ok := message.(*bigtablepb.ReadRowsResponse); ok {
		for _, chunk := range response.Chunks {
			if chunk.GetCommitRow() {
				s.rows.Add(1)
			}
		}
	}
	return s.ServerStream.SendMsg(message)
}

// poll is a request that the page repeats, and the most rows that it may read.
type poll struct {
	name, path string
	rows       int64
}

// fill records jobs, of which 30 have failed, and returns the page's polls.
func (s *site) fill(jobs int) []poll {
	const failed = 30
	var last *ledger.Job
	for i := range jobs {
		state := ledger.Done
		if i < failed {
			state = ledger.Failed
		}
		last = s.record(fmt.Sprintf("profiles/%06d.csv", i), state)
	}
	// A page is 25 jobs, their index entries, and a few more rows to see what follows.
	const page = 2*25 + 10
	return []poll{
		{"status", "/api/status", failed + 10},
		{"jobs", "/api/jobs", page},
		{"failed", "/api/jobs?state=failed", page},
		{"pipeline", "/api/jobs?pipeline=profiles", page + failed},
		{"search", "/api/jobs?object=" + bucket, page},
		{"search-failed", "/api/jobs?state=failed&object=" + bucket, page},
		{"job", "/api/job?id=" + last.ID, 10},
	}
}

func (s *site) ask(p poll) {
	if got := s.call("GET "+p.path, "", nil); got.code != http.StatusOK {
		s.t.Fatalf("%s: %d %s", p.path, got.code, got.body)
	}
}

func TestPollsReadOnlyWhatTheyShow(t *testing.T) {
	var read rowCounter
	s := newSite(t, read.option())
	for _, p := range s.fill(400) {
		read.Store(0)
		s.ask(p)
		if got := read.Load(); got == 0 || got > p.rows {
			t.Errorf("%s read %d rows, want 1 to %d", p.path, got, p.rows)
		}
	}
}

// BenchmarkPolls times the page's requests with 100,000 jobs in the ledger.
func BenchmarkPolls(b *testing.B) {
	var read rowCounter
	s := newSite(b, read.option())
	for _, p := range s.fill(100_000) {
		b.Run(p.name, func(b *testing.B) {
			read.Store(0)
			for b.Loop() {
				s.ask(p)
			}
			b.ReportMetric(float64(read.Load())/float64(b.N), "rows/op")
		})
	}
}
