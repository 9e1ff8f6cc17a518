package ledger

import (
	"context"
	"time"
)

// Series is the memory of the uploads that delete each other's cells.
type Series struct {
	// Owner is set while one of its jobs runs.
	Owner Owner `json:"owner,omitzero"`
	// NewestJob is the last to have started writing, and NewestUpload its upload's time.
	NewestJob    string    `json:"newest_job,omitempty"`
	NewestUpload time.Time `json:"newest_upload,omitzero"`
	// Manifest is the URL of NewestJob's keys and hashes, if it is a snapshot.
	Manifest string `json:"manifest,omitempty"`
	// Complete says that the table holds all of Manifest.
	Complete bool `json:"complete,omitempty"`
}

// Overtook reports whether a newer upload than the job's has started writing.
func (s *Series) Overtook(job *Job) bool {
	if order := s.NewestUpload.Compare(job.UploadedAt); order != 0 {
		return order > 0
	}
	return s.NewestJob > job.ID
}

// Series returns a series, which is empty if no job of it has run.
func (l *Ledger) Series(ctx context.Context, name string) (*Series, error) {
	return l.UpdateSeries(ctx, name, func(*Series) error { return ErrUnchanged })
}

// UpdateSeries changes a series, as Update does a job.
func (l *Ledger) UpdateSeries(ctx context.Context, name string, change func(*Series) error) (*Series, error) {
	r, err := update(ctx, l, "series#"+name, func(r *record[Series]) error { return change(&r.Value) })
	if err != nil {
		return nil, err
	}
	return &r.Value, nil
}

// NextInSeries returns the unfinished job with the oldest upload, or with the
// newest. It returns nil if all are finished.
func (l *Ledger) NextInSeries(ctx context.Context, name string, newest bool) (*Job, error) {
	for after := ""; ; {
		entries, err := l.scan(ctx, waitingPrefix(name), after, 1, newest)
		if err != nil || len(entries) == 0 {
			return nil, err
		}
		jobs, err := l.resolve(ctx, entries)
		if err != nil {
			return nil, err
		}
		if entries[0].describes(jobs[0]) {
			return jobs[0], nil
		}
		after = entries[0].order
	}
}
