package incident

import (
	"fmt"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Summary is a Result without its timelines, as `simulate --json` prints it.
type Summary struct {
	// Modelled is always true, so that the figures never travel without the label.
	Modelled bool `json:"modelled"`
	Scenario
	RowsPerUpload int       `json:"rows_per_upload"`
	Policies      []Figures `json:"policies"`
}

// Figures are the headline of an Outcome.
type Figures struct {
	Policy         Policy  `json:"policy"`
	Finished       bool    `json:"finished"`
	Seconds        float64 `json:"seconds"`
	UploadsLoaded  int     `json:"uploads_loaded"`
	FailedJobs     int     `json:"failed_jobs"`
	AcceptedWrites int64   `json:"accepted_writes"`
	RefusedWrites  int64   `json:"refused_writes"`
	RefusedPercent float64 `json:"refused_percent"`
	ReadP99Millis  int64   `json:"read_p99_ms"`
}

// Summary returns the result's figures.
func (r *Result) Summary() Summary {
	summary := Summary{Modelled: true, Scenario: r.Scenario, RowsPerUpload: r.Rows()}
	for _, o := range r.Outcomes {
		summary.Policies = append(summary.Policies, o.figures())
	}
	return summary
}

func (o Outcome) figures() Figures {
	hundredths := func(x float64) float64 { return math.Round(100*x) / 100 }
	return Figures{
		Policy:         o.Policy,
		Finished:       o.Finished,
		Seconds:        hundredths(o.Took.Seconds()),
		UploadsLoaded:  o.Loaded,
		FailedJobs:     o.FailedJobs,
		AcceptedWrites: o.Table.Accepted,
		RefusedWrites:  o.Table.Refused,
		RefusedPercent: hundredths(100 * o.Table.RefusedShare()),
		ReadP99Millis:  o.Table.ReadP99.Milliseconds(),
	}
}

// Headings names the values of Figures.Text.
func Headings() []string {
	return []string{"time to finish", "failed jobs", "refused writes", "read p99"}
}

// Text returns the figures for people to read.
func (f Figures) Text() []string {
	took := fmt.Sprintf("%.1f s", f.Seconds)
	if !f.Finished {
		took = fmt.Sprintf("> %.0f s", f.Seconds)
	}
	refused := fmt.Sprintf("%.1f%%", f.RefusedPercent)
	if f.RefusedWrites > 0 && f.RefusedPercent < 0.1 {
		refused = "< 0.1%"
	}
	return []string{took, strconv.Itoa(f.FailedJobs), refused, humanize.Comma(f.ReadP99Millis) + " ms"}
}

// String describes the scenario in a line.
func (s Scenario) String() string {
	return fmt.Sprintf("%s of %s rows at once, %s, a table that writes %s rows/s",
		english.Plural(s.Uploads, "upload", ""), humanize.Comma(int64(s.Rows())),
		english.Plural(s.Replicas, "replica", ""), humanize.Comma(int64(s.Capacity)))
}
