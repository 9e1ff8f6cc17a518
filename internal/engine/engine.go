// Package engine is the contract between a job and the engines that run its SQL.
package engine

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/scratch"
)

// Request is one upload for one pipeline.
type Request struct {
	Pipeline *config.Pipeline
	Captures config.Captures
	// Files make up the table `upload`. There are none under `files: none`.
	Files   []File
	Scratch *scratch.Dir
	// Reject takes each row that is left out, one call at a time. It returns
	// an error once there are too many to go on; the engine then returns it.
	Reject func(BadRow) error
}

// File is one input file.
type File struct {
	// Name gives the extension, and names the file in messages.
	Name string
	// Size is the stored size in bytes.
	Size int64
	// Open reads the stored bytes. Its errors, and the reader's, are already classed.
	Open func(context.Context) (io.ReadCloser, error)
}

// Result is a pipeline's query, ready to be read. Errors are classed.
type Result interface {
	// Schema describes the result's columns.
	Schema() []cells.Field
	// Read passes every row to emit, in batches shaped by plan.Sources, one call
	// at a time. It is called once. Rows count for nothing unless it returns nil.
	Read(ctx context.Context, plan *cells.Plan, emit func(*cells.Batch) error) error
	// Locate fills in File and Line from Row, where a result row can be traced to one
	// of the upload. It may be slow. It is called after Read, with rows in Row order.
	Locate(ctx context.Context, rows []*BadRow) error
	// Close frees the result and its scratch files.
	Close() error
}

// BadRow is a row that cannot be written. It is a line of the bad-row report.
type BadRow struct {
	File string `json:"file,omitempty"`
	Line int64  `json:"line,omitempty"`
	// Row counts the rows that Read delivered, from 1.
	Row   int64  `json:"row,omitempty"`
	Key   string `json:"key,omitempty"`
	Cause string `json:"cause"`
	// Text is the start of the row itself. It is data, so it stays out of logs.
	Text string `json:"text,omitempty"`
}

// String says where the row is and what is wrong with it.
func (b BadRow) String() string {
	var where []string
	if b.File != "" {
		where = append(where, b.File)
	}
	if b.Line > 0 {
		where = append(where, fmt.Sprint("line ", b.Line))
	} else if b.Row > 0 {
		where = append(where, fmt.Sprint("result row ", b.Row))
	}
	if b.Key != "" {
		where = append(where, fmt.Sprintf("key %.80q", b.Key))
	}
	if where == nil {
		return b.Cause
	}
	return strings.Join(where, ", ") + ": " + b.Cause
}

// Step is one BigQuery job run on a job's behalf. The ledger stores it as it is.
type Step struct {
	// Name says what the BigQuery job does, such as StepExport.
	Name string `json:"step"`
	// ID is unique among a job's steps.
	ID       string    `json:"id"`
	Location string    `json:"location"`
	State    StepState `json:"state"`
	// Error is BigQuery's message for a failed step.
	Error       string    `json:"error,omitempty"`
	Submitted   time.Time `json:"submitted"`
	QueueMillis int64     `json:"queue_ms"`
	SlotMillis  int64     `json:"slot_ms"`
	BytesBilled int64     `json:"bytes_billed"`
}

// StepExport is the step in which BigQuery writes to Bigtable.
const StepExport = "export"

// StepState is how far a Step is known to have come.
type StepState string

// The states of a Step.
const (
	StepRunning StepState = "running" // about to be submitted, pending or running
	StepDone    StepState = "done"
	StepFailed  StepState = "failed"
)
