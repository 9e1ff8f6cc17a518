package incident_test

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/sim/incident"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

// tiny gives the table's queue room for all of 3 jobs, but not for the burst.
var tiny = incident.Scenario{Replicas: 1, Uploads: 8, Capacity: 4000, Seed: 1, Work: 2 * time.Second, Patience: 5 * time.Minute}

// replay fails the test if the replay leaves a temporary file.
func replay(ctx context.Context, t *testing.T, s incident.Scenario, progress func(incident.Policy, int)) (*incident.Result, error) {
	t.Helper()
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	result, err := incident.Replay(ctx, s, progress)
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
	return result, err
}

func TestReplay(t *testing.T) {
	result, err := replay(t.Context(), t, tiny, func(incident.Policy, int) {})
	testenv.Must(t, err)
	rows := int64(tiny.Uploads * tiny.Rows())
	for i, policy := range incident.Policies() {
		o := result.Outcomes[i]
		if o.Policy != policy || !o.Finished || o.Table.Accepted < rows || o.Table.Reads == 0 {
			t.Errorf("%s: want all %d rows loaded under reads, got %+v", policy, rows, result.Summary().Policies[i])
		}
		if len(o.Runs) != tiny.Uploads+o.FailedJobs {
			t.Errorf("%s: %d runs for %d uploads and %d failures", policy, len(o.Runs), tiny.Uploads, o.FailedJobs)
		}
		switch {
		case policy == incident.Jaguchi && (o.FailedJobs > 0 || o.Table.Accepted != rows):
			t.Errorf("Jaguchi failed %d jobs, and wrote %d of %d rows", o.FailedJobs, o.Table.Accepted, rows)
		case policy == incident.PerReplica && o.Table.Refused > 0:
			t.Errorf("3 jobs fit the queue, yet %d rows were refused", o.Table.Refused)
		case policy == incident.NoLimit && (o.FailedJobs > 0) != (o.Table.Refused > 0):
			t.Errorf("%d rows were refused, and %d jobs failed", o.Table.Refused, o.FailedJobs)
		}
	}
	checkCharts(t, result)
}

func TestPolicyThatRunsOutOfTimeIsShownAsUnfinished(t *testing.T) {
	s := tiny
	s.Work, s.Patience = time.Minute, 500*time.Millisecond
	result, err := replay(t.Context(), t, s, func(incident.Policy, int) {})
	testenv.Must(t, err)
	for _, figures := range result.Summary().Policies {
		if took := figures.Text()[0]; figures.Finished || !strings.HasPrefix(took, ">") {
			t.Errorf("%s finished a minute's work in %s", figures.Policy, took)
		}
		if figures.Policy == incident.Jaguchi && figures.FailedJobs != 0 {
			t.Errorf("being stopped counted as %d failed jobs", figures.FailedJobs)
		}
	}
	checkCharts(t, result)
}

func TestInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := replay(ctx, t, tiny, func(_ incident.Policy, loaded int) {
		if loaded > 0 {
			interrupt()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
}

// flaws matches whatever could load another file, and what bad numbers or escaping leave.
var flaws = regexp.MustCompile(`<(script|link|img|image|iframe)|(src|href)=|url\(|@import|NaN|Inf\b|ZgotmplZ`)

func checkCharts(t *testing.T, result *incident.Result) {
	t.Helper()
	var page, image bytes.Buffer
	testenv.Must(t, result.WriteHTML(&page))
	testenv.Must(t, result.WriteSVG(&image))
	if flaw := flaws.Find(page.Bytes()); flaw != nil {
		t.Errorf("the page has %q", flaw)
	}
	if !bytes.Contains(page.Bytes(), image.Bytes()) {
		t.Error("the page does not hold the image")
	}
	var parsed struct {
		Title string `xml:"title"`
	}
	testenv.Must(t, xml.Unmarshal(image.Bytes(), &parsed))
	for _, figures := range result.Summary().Policies {
		for _, want := range append(figures.Text(), string(figures.Policy), "modelled") {
			if !strings.Contains(parsed.Title, want) {
				t.Errorf("the image's title lacks %q: %s", want, parsed.Title)
			}
		}
	}
}
