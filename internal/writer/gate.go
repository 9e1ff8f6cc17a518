package writer

import (
	"context"
	"math"
	"time"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"golang.org/x/sync/semaphore"

	"github.com/jaguchi/jaguchi/internal/pace"
)

// gate decides when a job's batches leave. It is a Tap, or unpaced.
type gate interface {
	// batchSize returns how large to make the next batch.
	batchSize() pace.Size
	// reserve waits for room to hold a batch until all of it is written.
	reserve(context.Context, *batch) (release func(), err error)
	// admit waits until some of a batch may be sent. The grant must then go to
	// done, or to forgo if no RPC was made.
	admit(context.Context, *batch) (grant, error)
	done(grant, pace.Outcome, *bigtablepb.RateLimitInfo)
	forgo(grant)
}

// grant allows one RPC, for the first entries of a batch.
type grant struct {
	entries, bytes int
	at             time.Time
	ticket         pace.Ticket
}

// unpaced keeps eight batches of 1,000 rows in flight, whatever the table says.
type unpaced struct{ batches *semaphore.Weighted }

func newUnpaced() unpaced { return unpaced{semaphore.NewWeighted(8)} }

func (unpaced) batchSize() pace.Size { return pace.Size{Rows: 1000, Cost: math.Inf(1)} }

func (u unpaced) reserve(ctx context.Context, _ *batch) (func(), error) {
	return func() { u.batches.Release(1) }, u.batches.Acquire(ctx, 1)
}

func (unpaced) admit(ctx context.Context, b *batch) (grant, error) {
	return grant{entries: b.entries()}, ctx.Err()
}

func (unpaced) done(grant, pace.Outcome, *bigtablepb.RateLimitInfo) {}

func (unpaced) forgo(grant) {}
