package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/engine"
)

// State is where a job stands.
type State string

// The states. All but Queued and Running are final.
const (
	Queued     State = "queued"
	Running    State = "running"
	Done       State = "done"
	Failed     State = "failed"
	Superseded State = "superseded"
	Cancelled  State = "cancelled"
	Unmatched  State = "unmatched"
)

// States lists every state.
func States() []State {
	return []State{Queued, Running, Done, Failed, Superseded, Cancelled, Unmatched}
}

// Final reports whether a job in this state is over, until someone retries it.
func (s State) Final() bool { return s != Queued && s != Running }

// Phase is what a running job is doing.
type Phase string

// The phases.
const (
	Staging   Phase = "staging"
	Writing   Phase = "writing"
	Exporting Phase = "exporting"
)

const (
	idBytes      = 10
	maxTimeline  = 50
	maxTextBytes = 4000
	maxPayload   = 64 << 10
)

// Job is one pipeline applied to one object generation. Its JSON is both the
// stored form and what `jobs --json` prints.
type Job struct {
	ID         string    `json:"id"`
	Pipeline   string    `json:"pipeline"`
	Object     string    `json:"object"`
	Generation int64     `json:"generation"`
	Size       int64     `json:"size"`
	UploadedAt time.Time `json:"uploaded_at,omitzero"`
	Series     string    `json:"series,omitempty"`
	State      State     `json:"state"`
	// Attempts counts the runs of this round, less those that were not the job's fault.
	Attempts int    `json:"attempts"`
	Error    string `json:"error"`
	Progress

	QueuedAt   time.Time `json:"queued_at"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	UpdatedAt  time.Time `json:"updated_at"`
	// NotBefore ends a back-off.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Overloads counts back-offs for overload, which grow but cost no attempt.
	Overloads int `json:"overloads,omitempty"`

	// Round counts retries by an operator. Force is the latest one's --force.
	Round int  `json:"round,omitempty"`
	Force bool `json:"force,omitempty"`
	// CancelRequested asks the job's worker to stop it.
	CancelRequested bool `json:"cancel_requested,omitempty"`

	// Holder is the worker that last received the job's message.
	Holder string `json:"holder,omitempty"`
	// Owner is set while the job runs.
	Owner Owner `json:"owner,omitzero"`
	// Crashed is the token of the last attempt whose worker vanished. Such a job runs alone.
	Crashed string `json:"crashed,omitempty"`

	Steps    []engine.Step `json:"bigquery,omitempty"`
	Timeline []Event       `json:"timeline"`
	// Payload is the start of a message that could not be read.
	Payload *Payload `json:"payload,omitempty"`
}

// Progress is what an attempt has found and done.
type Progress struct {
	Phase Phase `json:"phase,omitempty"`
	// Rows counts the good rows of the result.
	Rows int64 `json:"rows"`
	// ToWrite is fewer than Rows when rows repeat, or a snapshot leaves them unchanged.
	// It includes a snapshot's Removed rows.
	ToWrite int64 `json:"rows_to_write"`
	Written int64 `json:"rows_written"`
	Removed int64 `json:"rows_removed,omitempty"`
	// RowsPerSecond is this attempt's mean write rate.
	RowsPerSecond float64    `json:"rows_per_second,omitempty"`
	Checkpoint    Checkpoint `json:"checkpoint,omitzero"`

	BadRows      int64           `json:"bad_rows"`
	BadRowsFile  string          `json:"bad_rows_file,omitempty"`
	FirstBadRows []engine.BadRow `json:"first_bad_rows,omitempty"`
}

// Checkpoint says that the first Partitions of the staged rows are written.
// It counts only for rows with the same Digest.
type Checkpoint struct {
	Partitions int    `json:"partitions"`
	Digest     uint64 `json:"digest,string"`
}

// Owner names the attempt that may change a job or a series.
type Owner struct {
	// Pool holds the slot that guards the row. Only a claim there can take the row over.
	Pool   string `json:"pool"`
	Worker string `json:"worker"`
	Token  string `json:"token"`
}

// Event is a line of a job's timeline.
type Event struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// Payload is a Pub/Sub message.
type Payload struct {
	Data       []byte            `json:"data"`
	Attributes map[string]string `json:"attributes,omitempty"`
}

// NewJob returns a queued job, with the ID that every worker would give it.
func NewJob(pipeline string, object blob.Object) *Job {
	job := &Job{ID: hashID(pipeline, strconv.FormatInt(object.Generation, 10), object.URL()), Pipeline: pipeline, State: Queued, QueuedAt: now()}
	job.SetObject(object)
	job.Note("recorded")
	return job
}

// NewUnreadable returns the failed job that stands for a message that is not one.
func NewUnreadable(data []byte, attributes map[string]string, cause error) *Job {
	job := &Job{ID: hashID("", "message", fmt.Sprint(attributes), string(data)), QueuedAt: now(), Payload: &Payload{data[:min(len(data), maxPayload)], attributes}}
	job.Finish(Failed, "unreadable message: "+cause.Error())
	return job
}

// hashID is part of the stored format: a change would run every upload again.
func hashID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:idBytes])
}

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// SetObject records what is known of the upload.
func (j *Job) SetObject(object blob.Object) {
	j.Object, j.Generation, j.Size, j.UploadedAt = object.URL(), object.Generation, object.Size, object.Created
}

// Ref names the upload.
func (j *Job) Ref() blob.Ref {
	ref, _ := blob.ParseURL(j.Object) // only an unreadable message has none
	ref.Generation = j.Generation
	return ref
}

// RunID names this round of the job outside the ledger. It includes the time
// of recording, so that a new ledger never adopts an old one's BigQuery jobs.
func (j *Job) RunID() string {
	return fmt.Sprintf("%s-%s-%d", j.ID, strconv.FormatInt(j.QueuedAt.UnixMilli(), 36), j.Round)
}

// Note adds a line to the timeline, which keeps its first line and the latest.
func (j *Job) Note(text string) {
	if len(j.Timeline) == maxTimeline {
		j.Timeline = slices.Delete(j.Timeline, 1, 2)
	}
	j.Timeline = append(j.Timeline, Event{now(), clip(text, maxTextBytes/10)})
}

// Finish puts the job in a final state. Cause is empty when it is Done.
func (j *Job) Finish(state State, cause string) {
	j.leave(state, cause)
	j.FinishedAt, j.CancelRequested, j.Holder, j.Checkpoint = now(), false, "", Checkpoint{}
	j.Note(strings.TrimSuffix(string(state)+": "+cause, ": "))
}

// Requeue makes the job wait again, for at least delay. Cause may be empty.
func (j *Job) Requeue(why, cause string, delay time.Duration) {
	j.leave(Queued, cause)
	if delay > 0 {
		j.NotBefore = now().Add(delay)
	}
	j.Note(strings.TrimSuffix(why+": "+cause, ": "))
}

func (j *Job) leave(state State, cause string) {
	j.State, j.Error = state, clip(cause, maxTextBytes)
	j.Owner, j.Phase, j.RowsPerSecond, j.NotBefore = Owner{}, "", 0, time.Time{}
}

// Restart begins a new round of a finished job.
func (j *Job) Restart(force bool) {
	j.Round++
	j.Force, j.Attempts, j.Overloads, j.Crashed = force, 0, 0, ""
	j.Progress, j.Steps, j.StartedAt, j.FinishedAt = Progress{}, nil, time.Time{}, time.Time{}
	why := "retried"
	if force {
		why = "retried with --force"
	}
	j.Requeue(why, "", 0)
}

// SetStep adds or replaces a BigQuery step.
func (j *Job) SetStep(step engine.Step) {
	if i := slices.IndexFunc(j.Steps, func(s engine.Step) bool { return s.ID == step.ID }); i >= 0 {
		j.Steps[i] = step
		return
	}
	j.Steps = append(j.Steps, step)
}

// RunningStep returns the BigQuery job that has not been seen to end, if any.
func (j *Job) RunningStep() (engine.Step, bool) {
	for _, step := range slices.Backward(j.Steps) {
		if step.State == engine.StepRunning {
			return step, true
		}
	}
	return engine.Step{}, false
}

func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}
