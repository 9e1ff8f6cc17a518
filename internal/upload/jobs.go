package upload

import (
	"maps"
	"net/url"
	"slices"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

// Jobs returns a new job for each pipeline that matches the object, by name.
// If only is not empty, it is the one pipeline to try.
func Jobs(cfg *config.Config, object blob.Object, only string) []*ledger.Job {
	var jobs []*ledger.Job
	for _, name := range slices.Sorted(maps.Keys(cfg.Pipelines)) {
		pipeline := cfg.Pipelines[name]
		if captures, ok := pipeline.Match.Match(object.Bucket, object.Name); ok && (only == "" || only == name) {
			job := ledger.NewJob(name, object)
			job.Series = Series(pipeline, captures)
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// Series names the uploads that must run one at a time with this one. It is
// empty for a pipeline that does not delete.
func Series(pipeline *config.Pipeline, captures config.Captures) string {
	if !pipeline.Deletes() {
		return ""
	}
	series := pipeline.Name
	for _, name := range slices.Sorted(slices.Values(pipeline.Series)) {
		series += "/" + url.PathEscape(captures[name])
	}
	return series
}

// Unmatched returns the record of an upload that no pipeline wants.
func Unmatched(object blob.Object) *ledger.Job {
	job := ledger.NewJob("", object)
	job.Finish(ledger.Unmatched, "no pipeline matches this object")
	return job
}
