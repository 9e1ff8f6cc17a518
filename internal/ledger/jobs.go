package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cloud.google.com/go/bigtable"

	"github.com/jaguchi/jaguchi/internal/blob"
)

// ErrNoJob means that the ledger has no job with that ID.
var ErrNoJob = errors.New("no such job")

const jobPrefix = "job#"

// Job returns the job with this ID.
func (l *Ledger) Job(ctx context.Context, id string) (*Job, error) {
	r, err := read[Job](ctx, l, jobPrefix+id)
	if err != nil {
		return nil, err
	}
	if r.revision == 0 {
		return nil, fmt.Errorf("%w: %q", ErrNoJob, id)
	}
	return &r.Value, nil
}

// Find returns the one job whose ID starts with prefix.
func (l *Ledger) Find(ctx context.Context, prefix string) (*Job, error) {
	if prefix == "" {
		return nil, fmt.Errorf("%w: the ID is empty", ErrNoJob)
	}
	entries, err := l.scan(ctx, jobPrefix+prefix, "", 2, false)
	switch {
	case err != nil:
		return nil, err
	case len(entries) == 0:
		return nil, fmt.Errorf("%w: %q", ErrNoJob, prefix)
	case len(entries) > 1:
		return nil, fmt.Errorf("more than one job's ID starts with %q; give more of it", prefix)
	}
	return l.Job(ctx, entries[0].id())
}

// Record stores a new job. If its ID is already there, it returns that job instead.
func (l *Ledger) Record(ctx context.Context, job *Job) (stored *Job, created bool, err error) {
	stored, err = l.writeJob(ctx, job.ID, func(r *record[Job]) error {
		if created = r.revision == 0; !created {
			return ErrUnchanged
		}
		r.Value = *job
		return nil
	})
	return stored, created, err
}

// Update changes a job, and returns it as it then stands. Change may be called
// more than once.
func (l *Ledger) Update(ctx context.Context, id string, change func(*Job) error) (*Job, error) {
	return l.writeJob(ctx, id, func(r *record[Job]) error {
		if r.revision == 0 {
			return fmt.Errorf("%w: %q", ErrNoJob, id)
		}
		return change(&r.Value)
	})
}

// writeJob keeps the indexes a superset of the truth: entries are added before
// the job changes and removed after.
func (l *Ledger) writeJob(ctx context.Context, id string, change func(*record[Job]) error) (*Job, error) {
	var mayExist []string
	r, err := update(ctx, l, jobPrefix+id, func(r *record[Job]) error {
		before := indexKeys(&r.Value)
		if err := change(r); err != nil {
			return err
		}
		r.Value.UpdatedAt = now()
		added := without(indexKeys(&r.Value), before)
		mayExist = slices.Concat(mayExist, before, added)
		return l.addEntries(ctx, added, r.revision+1, &r.Value)
	})
	if err != nil {
		return nil, err
	}
	var stale bulk
	stale.drop(r.revision, without(mayExist, indexKeys(&r.Value))...)
	_ = l.apply(ctx, stale)
	return &r.Value, nil
}

func without(keys, unwanted []string) []string {
	return slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(unwanted, key) })
}

// Forget deletes the record of an unmatched upload.
func (l *Ledger) Forget(ctx context.Context, job *Job) error {
	// The entries go first, since no reader can drop one whose job is gone.
	for _, keys := range [][]string{indexKeys(job), {jobPrefix + job.ID}} {
		var writes bulk
		for _, key := range keys {
			writes.add(key).DeleteRow()
		}
		if err := l.apply(ctx, writes); err != nil {
			return err
		}
	}
	return nil
}

// PinParts records the generations that every attempt in this round will read.
func (l *Ledger) PinParts(ctx context.Context, job *Job, found []blob.Object) error {
	_, err := update(ctx, l, "parts#"+job.RunID(), func(r *record[[]blob.Object]) error {
		r.Value = found
		return nil
	})
	return err
}

// Parts returns what PinParts stored, or nil.
func (l *Ledger) Parts(ctx context.Context, job *Job) ([]blob.Object, error) {
	r, err := read[[]blob.Object](ctx, l, "parts#"+job.RunID())
	if err != nil {
		return nil, err
	}
	return r.Value, nil
}

// bulk is a set of unconditional writes.
type bulk struct {
	keys      []string
	mutations []*bigtable.Mutation
}

func (b *bulk) add(key string) *bigtable.Mutation {
	mutation := bigtable.NewMutation()
	b.keys, b.mutations = append(b.keys, key), append(b.mutations, mutation)
	return mutation
}

func (l *Ledger) apply(ctx context.Context, writes bulk) error {
	if writes.keys == nil {
		return nil
	}
	return l.call(ctx, func(ctx context.Context) error {
		errs, err := l.table.ApplyBulk(ctx, writes.keys, writes.mutations)
		return errors.Join(append(errs, err)...)
	})
}
