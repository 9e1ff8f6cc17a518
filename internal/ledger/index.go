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
//	all#AGE#ID                     every job, newest first
//	state#STATE#PIPELINE#AGE#ID    the same, by state and pipeline
//	object#URL\nAGE#ID             by object
//	waiting#SERIES#UPLOADED#ID     the unfinished jobs of a series, oldest first
//	pipeline#NAME                  each pipeline that has had a job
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

func waitingPrefix(series string) string { return "waiting#" + series + "#" }

func indexKeys(j *Job) []string {
	if j.ID == "" {
		return nil
	}
	newestFirst := fmt.Sprintf("%016x#%s", math.MaxInt64-j.QueuedAt.UnixMicro(), j.ID)
	keys := []string{
		allPrefix + newestFirst,
		statePrefix(j.State, j.Pipeline) + newestFirst,
		objectPrefix + j.Object + "\n" + newestFirst,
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
		writes.add(pipelinePrefix+job.Pipeline).Set(Family, loadedColumn, bigtable.Time(job.UploadedAt), []byte(job.ID))
	}
	return l.apply(ctx, writes)
}

// dropEntries may fail unnoticed: the next reader of an entry drops it.
func (l *Ledger) dropEntries(ctx context.Context, keys []string, revision int64) {
	var writes bulk
	for _, key := range keys {
		writes.add(key).DeleteTimestampRange(Family, entryColumn, 0, revisionTime(revision+1))
	}
	_ = l.apply(ctx, writes)
}

// entry is an index row. Its order is what follows the prefix that was scanned.
type entry struct{ key, order string }

func (e entry) id() string { return e.key[strings.LastIndexByte(e.key, '#')+1:] }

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

// resolve returns the job of each entry, or nil where the entry is stale.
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
	for i, e := range entries {
		r, err := decode[Job](rows[keys[i]])
		if err != nil {
			return nil, err
		}
		if slices.Contains(indexKeys(&r.Value), e.key) {
			jobs[i] = &r.Value
		} else {
			l.dropEntries(ctx, []string{e.key}, r.revision)
		}
	}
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
