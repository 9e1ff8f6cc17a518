package writer

import (
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/mem"

	"github.com/jaguchi/jaguchi/internal/pace"
)

const (
	// A batch closes on reaching maxBatchBytes, so it may be one row larger.
	maxBatchBytes = 2 << 20
	// maxBatchMutations is half of what Bigtable allows in a request.
	maxBatchMutations = 50_000
	// minBatchBuffer is above the size under which gRPC never hands a buffer back.
	minBatchBuffer = 4 << 10
)

// batch is an encoded MutateRowsRequest. It does not change once it has been sent.
type batch struct {
	wire []byte
	// bounds[i] is where entry i starts and the last is len(wire). The table's
	// name and the app profile come before the first.
	bounds []int
	// lent counts gRPC's holds on wire, which can outlast a failed call.
	lent atomic.Int32
}

func (b *batch) entries() int { return len(b.bounds) - 1 }

// closeEntry ends the entry just appended to wire, if there is one.
func (b *batch) closeEntry() {
	if len(b.wire) > b.bounds[b.entries()] {
		b.bounds = append(b.bounds, len(b.wire))
	}
}

// bytes returns the size of the first n entries.
func (b *batch) bytes(n int) int { return b.bounds[n] - b.bounds[0] }

// fills says whether the first n entries make a batch of that size.
func (b *batch) fills(n int, size pace.Size) bool {
	return n >= size.Rows || b.bytes(n) >= maxBatchBytes || pace.Cost(n, b.bytes(n)) >= size.Cost
}

// copyEntry appends entry i of another batch.
func (b *batch) copyEntry(from *batch, i int) {
	b.wire = append(b.wire, from.wire[from.bounds[i]:from.bounds[i+1]]...)
	b.closeEntry()
}

// lend gives gRPC the request for the first n entries, without copying it.
func (b *batch) lend(n int) mem.Buffer {
	b.lent.Add(1)
	wire := b.wire[:b.bounds[n]]
	return mem.NewBuffer(&wire, (*loan)(b))
}

// loan is the mem.BufferPool through which gRPC says that it is done with a batch.
type loan batch

func (l *loan) Put(*[]byte) { l.lent.Add(-1) }

func (l *loan) Get(n int) *[]byte { return new(make([]byte, n)) }

// freeBatches outlives a job, so that a short one need not grow its own.
var freeBatches = sync.Pool{New: func() any { return &batch{wire: make([]byte, 0, minBatchBuffer)} }}

// newBatch returns a request that has no entries yet.
func newBatch(header []byte) *batch {
	b := freeBatches.Get().(*batch)
	b.wire, b.bounds = append(b.wire[:0], header...), append(b.bounds[:0], len(header))
	return b
}

// free lets the batch be reused. One that gRPC may still be reading is left to
// the garbage collector, as is one that a huge row has stretched.
func (b *batch) free() {
	if b.lent.Load() == 0 && cap(b.wire) <= 2*maxBatchBytes {
		freeBatches.Put(b)
	}
}
