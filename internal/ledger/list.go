package ledger

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// readAtOnce bounds the jobs that one call asks for.
const readAtOnce = 500

// ErrBadCursor means that a cursor did not come from a Page.
var ErrBadCursor = errors.New("not a page cursor")

// Filter chooses jobs. The zero Filter chooses all.
type Filter struct {
	Pipeline string
	States   []State
	// Object is the start of a gs:// URL.
	Object string
}

func (f Filter) admits(j *Job) bool {
	return (f.Pipeline == "" || j.Pipeline == f.Pipeline) && (len(f.States) == 0 || slices.Contains(f.States, j.State))
}

// Page is some of the jobs that a filter chose.
type Page struct {
	Jobs []*Job `json:"jobs"`
	// Next is the cursor of the following page, or "" if there is none.
	Next string `json:"next,omitempty"`
}

// List returns up to limit (at least 1) jobs after the cursor, newest first. With
// Filter.Object they are in order of object, and newest first within one.
func (l *Ledger) List(ctx context.Context, filter Filter, cursor string, limit int) (Page, error) {
	decoded, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return Page{}, fmt.Errorf("%q is %w", cursor, ErrBadCursor)
	}
	prefixes, err := l.prefixes(ctx, filter)
	if err != nil {
		return Page{}, err
	}
	page, after, lastListed := Page{Jobs: []*Job{}}, string(decoded), ""
	batch := min(limit, readAtOnce) + 1 // one more than the page shows whether another follows
	for {
		entries, err := l.merge(ctx, prefixes, after, batch)
		if err != nil {
			return Page{}, err
		}
		jobs, err := l.resolve(ctx, entries)
		if err != nil {
			return Page{}, err
		}
		for i, job := range jobs {
			// A job that is changing state has an entry under the old one, the new one or both.
			after = entries[i].order
			if after == lastListed || !strings.HasSuffix(entries[i].key, newestFirst(job)) || !filter.admits(job) {
				continue
			}
			if len(page.Jobs) >= limit {
				page.Next = base64.RawURLEncoding.EncodeToString([]byte(lastListed))
				return page, nil
			}
			page.Jobs, lastListed = append(page.Jobs, job), after
		}
		if len(entries) < batch {
			return page, nil
		}
	}
}

// All yields every job that the filter chooses, reading a page at a time.
func (l *Ledger) All(ctx context.Context, filter Filter) iter.Seq2[*Job, error] {
	return func(yield func(*Job, error) bool) {
		for cursor := ""; ; {
			page, err := l.List(ctx, filter, cursor, readAtOnce)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, job := range page.Jobs {
				if !yield(job, nil) {
					return
				}
			}
			if cursor = page.Next; cursor == "" {
				return
			}
		}
	}
}

// prefixes returns the narrowest index ranges that cover the filter.
func (l *Ledger) prefixes(ctx context.Context, filter Filter) ([]string, error) {
	whole, narrow := allPrefix, statePrefix
	if filter.Object != "" {
		whole, narrow = objectPrefix, stateObjectPrefix
	}
	if filter.Pipeline == "" && len(filter.States) == 0 {
		return []string{whole + filter.Object}, nil
	}
	pipelines := []Pipeline{{Name: filter.Pipeline}}
	if filter.Pipeline == "" {
		var err error
		if pipelines, err = l.Pipelines(ctx); err != nil {
			return nil, err
		}
	}
	var prefixes []string
	for _, state := range States() {
		if len(filter.States) == 0 || slices.Contains(filter.States, state) {
			for _, pipeline := range pipelines {
				prefixes = append(prefixes, narrow(state, pipeline.Name)+filter.Object)
			}
		}
	}
	return prefixes, nil
}

// merge returns the first entries of several ranges, in order. It goes past
// limit only to keep the entries of one job together.
func (l *Ledger) merge(ctx context.Context, prefixes []string, after string, limit int) ([]entry, error) {
	const scansAtOnce = 16
	found := make([][]entry, len(prefixes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(scansAtOnce)
	for i, prefix := range prefixes {
		group.Go(func() (err error) {
			found[i], err = l.scan(ctx, prefix, after, limit, false)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	entries := slices.Concat(found...)
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.order, b.order) })
	end := min(limit, len(entries))
	for end < len(entries) && entries[end].order == entries[end-1].order {
		end++
	}
	return entries[:end], nil
}

// Count counts a pipeline's jobs in one state, up to limit. It reads only the
// index, so a job that is changing state may be counted in both.
func (l *Ledger) Count(ctx context.Context, pipeline string, state State, limit int) (int, error) {
	entries, err := l.scan(ctx, statePrefix(state, pipeline), "", limit, false)
	return len(entries), err
}
