package ledger

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigtable"
)

// Index rows hold nothing but their key, which ends with a job's ID:
//
//	all#AGE#ID                                every job, newest first
//	state#STATE#PIPELINE#AGE#ID               the same, by state and pipeline
//	object#URL\nAGE#ID                        every job, by object
//	state-object#STATE#PIPELINE#URL\nAGE#ID   the same, by state and pipeline
//	waiting#SERIES#UPLOADED#ID                the unfinished jobs of a series, oldest first
//	pipeline#NAME                             each pipeline that has had a job
//
// Bigtable changes one row at a time, so an entry may outlive its truth, and
// readers check each against the job. An entry's cell timestamp is the job
// revision that it was written for, so a delete bounded by the revision that
// disproved it can never remove a later one.
const (
	allPrefix      = "all#"
	objectPrefix   = "object#"
	pipelinePrefix = "pipeline#"

	entryColumn  = "entry"
	loadedColumn = "loaded"
)

func statePrefix(state State, pipeline string) string {
	return "state#" + string(state) + "#" + pipeline + "#"
}

func stateObjectPrefix(state State, pipeline string) string {
	return "state-object#" + string(state) + "#" + pipeline + "#"
}

func waitingPrefix(series string) string { return "waiting#" + series + "#" }

// newestFirst ends each key that a job is listed by.
func newestFirst(j *Job) string {
	return fmt.Sprintf("%016x#%s", math.MaxInt64-j.QueuedAt.UnixMicro(), j.ID)
}

func indexKeys(j *Job) []string {
	if j.ID == "" {
		return nil
	}
	byAge := newestFirst(j)
	byObject := j.Object + "\n" + byAge
	keys := []string{
		allPrefix + byAge,
		statePrefix(j.State, j.Pipeline) + byAge,
		objectPrefix + byObject,
		stateObjectPrefix(j.State, j.Pipeline) + byObject,
	}
	if j.Series != "" && !j.State.Final() {
		keys = append(keys, fmt.Sprintf("%s%016x#%s", waitingPrefix(j.Series), max(0, j.UploadedAt.UnixMicro()), j.ID))
	}
	return keys
}

func revisionTime(revision int64) bigtable.Timestamp { return bigtable.Timestamp(revision * 1000) }

func (l *Ledger) addEntries(ctx context.Context, keys []string, revision int64, job *Job) error {
	var writes bulk
	for _, key := range keys {
		writes.add(key).Set(Family, entryColumn, revisionTime(revision), nil)
	}
	if revision == 1 {
		writes.add(pipelinePrefix+job.Pipeline).Set(Family, entryColumn, revisionTime(1), nil)
	}
	if job.State == Done && len(keys) > 0 {
		// The cell's own timestamp is the upload's, so the newest upload wins here too.
		// Older cells go now: until they are collected, each read of the row wades through them.
		loaded, uploaded := writes.add(pipelinePrefix+job.Pipeline), bigtable.Time(job.UploadedAt)
		loaded.DeleteTimestampRange(Family, loadedColumn, 0, uploaded)
		loaded.Set(Family, loadedColumn, uploaded, []byte(job.ID))
	}
	return l.apply(ctx, writes)
}

// drop deletes the entries that a job's revision disproves. Applying it may
// fail unnoticed, since the next reader of an entry drops it again.
func (b *bulk) drop(revision int64, keys ...string) {
	for _, key := range keys {
		b.add(key).DeleteTimestampRange(Family, entryColumn, 0, revisionTime(revision+1))
	}
}

// entry is an index row. Its order is what follows the prefix that was scanned.
type entry struct{ key, order string }

func (e entry) id() string { return e.key[strings.LastIndexByte(e.key, '#')+1:] }

func (e entry) describes(j *Job) bool { return slices.Contains(indexKeys(j), e.key) }

// scan returns up to limit entries under prefix whose order comes after the given one.
func (l *Ledger) scan(ctx context.Context, prefix, after string, limit int, reverse bool) ([]entry, error) {
	start, end := prefix, prefix+"\xff"
	options := []bigtable.ReadOption{
		bigtable.LimitRows(int64(limit)),
		bigtable.RowFilter(bigtable.ChainFilters(bigtable.CellsPerRowLimitFilter(1), bigtable.StripValueFilter())),
	}
	if reverse {
		options = append(options, bigtable.ReverseScan())
	}
	if after != "" && reverse {
		end = prefix + after
	} else if after != "" {
		start = prefix + after + "\x00"
	}
	var entries []entry
	err := l.call(ctx, func(ctx context.Context) error {
		return l.table.ReadRows(ctx, bigtable.NewRange(start, end), func(row bigtable.Row) bool {
			entries = append(entries, entry{row.Key(), row.Key()[len(prefix):]})
			return true
		}, options...)
	})
	return entries, err
}

// resolve returns the job of each entry as it now stands, and drops the entries
// that are stale. A job that was never stored has no ID.
func (l *Ledger) resolve(ctx context.Context, entries []entry) ([]*Job, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	var keys bigtable.RowList
	for _, e := range entries {
		keys = append(keys, jobPrefix+e.id())
	}
	rows := map[string]bigtable.Row{}
	err := l.call(ctx, func(ctx context.Context) error {
		return l.table.ReadRows(ctx, keys, func(row bigtable.Row) bool {
			rows[row.Key()] = row
			return true
		}, newestCells())
	})
	if err != nil {
		return nil, err
	}
	jobs := make([]*Job, len(entries))
	var repairs bulk
	for i, e := range entries {
		r, err := decode[Job](rows[keys[i]])
		if err != nil {
			return nil, err
		}
		if jobs[i] = &r.Value; !e.describes(jobs[i]) {
			repairs.drop(r.revision, e.key)
		}
	}
	_ = l.apply(ctx, repairs)
	return jobs, nil
}

// Pipeline is what the ledger knows of a pipeline.
type Pipeline struct {
	// Name is empty for uploads and messages that reached no pipeline.
	Name string
	// NewestLoaded is the time of the newest upload that has been loaded, by NewestJob.
	NewestLoaded time.Time
	NewestJob    string
}

// Pipelines returns every pipeline that has had a job, by name.
func (l *Ledger) Pipelines(ctx context.Context) ([]Pipeline, error) {
	var pipelines []Pipeline
	err := l.call(ctx, func(ctx context.Context) error {
		return l.table.ReadRows(ctx, bigtable.PrefixRange(pipelinePrefix), func(row bigtable.Row) bool {
			p := Pipeline{Name: strings.TrimPrefix(row.Key(), pipelinePrefix)}
			for _, cell := range row[Family] {
				if cell.Column == Family+":"+loadedColumn {
					p.NewestLoaded, p.NewestJob = cell.Timestamp.Time().UTC(), string(cell.Value)
				}
			}
			pipelines = append(pipelines, p)
			return true
		}, newestCells())
	})
	return pipelines, err
}
