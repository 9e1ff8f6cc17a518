package incident

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/pubsub/v2"

	"github.com/jaguchi/jaguchi/internal/baseline"
	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/upload"
)

// A failed job's message comes back after about firstRetry, doubling up to
// lastRetry. That stands for a subscription's retry policy, which pstest lacks.
const firstRetry, lastRetry = time.Second, 4 * time.Second

// plain is the talk's pattern: Receive, with the baseline loader as the job.
type plain struct {
	*rig
	maxOutstanding int // negative for no limit
	seed           uint64

	mu   sync.Mutex
	runs []Run
}

func (p *plain) serve(ctx context.Context, clients *cloud.Clients) error {
	queue, err := clients.PubSub()
	if err != nil {
		return err
	}
	tables, err := clients.Bigtable(p.destination().Instance, "")
	if err != nil {
		return err
	}
	table := tables.Open(p.destination().Table)
	subscriber := queue.Subscriber(p.config.Subscription)
	subscriber.ReceiveSettings.MaxOutstandingMessages = p.maxOutstanding
	var retries sync.WaitGroup
	defer retries.Wait()
	return subscriber.Receive(ctx, func(_ context.Context, message *pubsub.Message) {
		event, err := upload.Parse(message.Data, message.Attributes)
		if err != nil || ctx.Err() != nil {
			message.Nack()
			return
		}
		run := p.load(ctx, table, event.Object.Ref)
		failures := p.record(run)
		if run.Ending == Loaded {
			message.Ack()
			return
		}
		// The wait is outside the callback, so that it holds no slot.
		retries.Go(func() {
			_ = clock.Sleep(ctx, p.retryDelay(run.Upload, failures)) // at shutdown, hand it back at once
			message.Nack()
		})
	})
}

func (p *plain) load(ctx context.Context, table *bigtable.Table, ref blob.Ref) Run {
	run := Run{Upload: p.bucket.index(ref), Start: p.elapsed(), Ending: Loaded}
	file, err := p.bucket.Open(ctx, ref)
	if err == nil {
		defer file.Close()
		_, err = baseline.Load(ctx, table, p.destination().Family, file)
	}
	if run.End = p.elapsed(); err != nil && ctx.Err() != nil {
		run.Ending = Stopped
	} else if err != nil {
		run.Ending = Failed
	}
	return run
}

// record keeps a run, and returns how many runs its upload had before.
func (p *plain) record(run Run) (earlier int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range p.runs {
		if other.Upload == run.Upload {
			earlier++
		}
	}
	p.runs = append(p.runs, run)
	return earlier
}

// retryDelay has jitter, or jobs that failed together would do so for ever.
func (p *plain) retryDelay(upload, earlier int) time.Duration {
	jitter := rand.New(rand.NewPCG(p.seed, uint64(upload)<<32|uint64(earlier))).Float64()
	return time.Duration((0.5 + jitter) * float64(min(firstRetry<<min(earlier, 16), lastRetry)))
}

func (p *plain) loaded() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	uploads := map[int]bool{}
	for _, run := range p.runs {
		if run.Ending == Loaded {
			uploads[run.Upload] = true
		}
	}
	return len(uploads)
}

func (p *plain) history(context.Context) (runs []Run, failures int, err error) {
	for _, run := range p.runs {
		if run.Ending == Failed {
			failures++
		}
	}
	return p.runs, failures, nil
}
