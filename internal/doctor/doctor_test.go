package doctor_test

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/doctor"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

func line(f doctor.Finding) string { return fmt.Sprintf("%s: %s (%s)", f.Status, f.Check, f.Subject) }

func having(findings []doctor.Finding, statuses ...doctor.Status) []doctor.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f doctor.Finding) bool { return !slices.Contains(statuses, f.Status) })
}

func TestHealthyProjectPassesInAStableOrder(t *testing.T) {
	w := healthy(t)
	clients := w.start(t)
	findings := doctor.Run(t.Context(), w.cfg, clients)
	seen := map[string]bool{}
	for _, f := range findings {
		if f.Status != doctor.StatusOK || f.Fix != "" || f.Subject == "" || seen[line(f)] {
			t.Errorf("got %+v, want each check once, and passed", f)
		}
		seen[line(f)] = true
	}
	for range 5 {
		if diff := cmp.Diff(findings, doctor.Run(t.Context(), w.cfg, clients)); diff != "" {
			t.Fatalf("another run differs:\n%s", diff)
		}
	}
	testenv.Must(t, doctor.Preflight(t.Context(), w.cfg, clients))
}

func TestWhatCannotBeCheckedNeitherPassesNorFails(t *testing.T) {
	for code, restStatus := range map[codes.Code]int{
		codes.PermissionDenied: http.StatusForbidden,
		codes.Unimplemented:    http.StatusNotImplemented,
		codes.Unavailable:      http.StatusServiceUnavailable,
	} {
		t.Run(code.String(), func(t *testing.T) {
			t.Parallel()
			w := healthy(t)
			w.refuse, w.restStatus = func() error { return status.Error(code, "refused") }, restStatus
			clients := w.start(t)
			// The clients retry an unavailable service for as long as they may.
			brief := func() context.Context {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				t.Cleanup(cancel)
				return ctx
			}

			findings := doctor.Run(brief(), w.cfg, clients)
			for _, f := range findings {
				if pubsub := f.Subject == "jobs" || f.Subject == "dead"; !pubsub && (f.Status != doctor.StatusNotChecked || f.Detail == "") {
					t.Errorf("got %+v, want not checked, and why", f)
				}
			}
			for _, check := range []string{"state table", "state transactions", "load priority", "bucket versioning", "dataset location", "reservation edition", "bigtable.tables.mutateRows"} {
				if !slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Check == check }) {
					t.Errorf("no line for %s", check)
				}
			}
			testenv.Must(t, doctor.Preflight(brief(), w.cfg, clients))
		})
	}
}

func TestOwnStatementsDestinationIsNotGuessed(t *testing.T) {
	w := healthy(t)
	own := w.cfg.Pipelines["segments"]
	own.OwnStatement, own.To = true, config.Destination{}
	var got []string
	for _, f := range having(doctor.Run(t.Context(), w.cfg, w.start(t)), doctor.StatusNotChecked, doctor.StatusWarning, doctor.StatusFailed) {
		got = append(got, line(f))
	}
	if want := []string{"not checked: table (segments)", "not checked: load profile (segments)"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// onlyDuckDB drops the pipelines that need BigQuery.
func onlyDuckDB(cfg *config.Config) {
	delete(cfg.Pipelines, "joined")
	delete(cfg.Pipelines, "segments")
}

func TestPlainEmulators(t *testing.T) {
	env := testenv.Start(t)
	env.CreateQueue("jobs")
	env.CreateBucket("uploads")
	env.CreateTable("serving", "jaguchi_state", "fleet", "ledger")
	env.CreateTable("serving", "users", "profile")
	cfg := healthy(t).cfg
	onlyDuckDB(cfg)

	var got []string
	for _, f := range doctor.Run(t.Context(), cfg, env.Clients) {
		got = append(got, line(f))
		if f.Subject == cfg.Project || f.Subject == cfg.BigQuery.Dataset {
			t.Errorf("no pipeline needs BigQuery, but got %+v", f)
		}
	}
	for _, want := range []string{
		"ok: subscription (jobs)",
		"ok: bucket versioning (gs://uploads)",
		"failed: state bucket (gs://own)",
		"not checked: state transactions (serving/state)",
		"not checked: pubsub.topics.publish (jobs)",
		"not checked: storage.objects.get (gs://uploads)",
		"not checked: bigtable.tables.get (serving/users)",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, strings.Join(got, "\n"))
		}
	}
	testenv.Must(t, doctor.Preflight(t.Context(), cfg, env.Clients))
}

func TestLocalModeLeavesStorageAndBigQueryAlone(t *testing.T) {
	w := healthy(t)
	w.subscriptions["jobs"].ExpirationPolicy = nil
	clients := w.start(t)
	clients.Buckets = struct{ blob.Store }{}
	if got := having(doctor.Run(t.Context(), w.cfg, clients), doctor.StatusWarning, doctor.StatusFailed); len(got) > 0 {
		t.Errorf("got complaints %+v", got)
	}
	if calls := w.restCalls.Load(); calls > 0 {
		t.Errorf("made %d calls to Cloud Storage or BigQuery", calls)
	}
}

func TestPreflightNamesEveryFatalProblem(t *testing.T) {
	w := healthy(t)
	w.topics, w.subscriptions, w.tables = nil, nil, nil
	err := doctor.Preflight(t.Context(), w.cfg, w.start(t))
	for _, want := range []string{"subscription (jobs): does not exist", "gcloud pubsub topics create jobs", "jaguchi setup"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Preflight = %v, want %q", err, want)
		}
	}
}

func TestPreflightWaitsForCredentials(t *testing.T) {
	w := healthy(t)
	delete(w.tables, "jaguchi_state")
	var calls atomic.Int64
	w.refuse = func() error {
		if calls.Add(1) <= 4 {
			return status.Error(codes.Unauthenticated, "no token yet")
		}
		return nil
	}
	if err := doctor.Preflight(t.Context(), w.cfg, w.start(t)); err == nil || !strings.Contains(err.Error(), "state table") {
		t.Errorf("Preflight = %v, want the missing table that shows once credentials work", err)
	}
}

func TestNamesStayTextInAFix(t *testing.T) {
	const family = `it's $(echo a) "b"; c`
	w := healthy(t)
	w.cfg.Pipelines["profiles"].To.Family = family
	failed := having(doctor.Run(t.Context(), w.cfg, w.start(t)), doctor.StatusFailed)
	if len(failed) != 1 {
		t.Fatalf("got %+v, want one missing family", failed)
	}
	words, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+failed[0].Fix).Output()
	testenv.Must(t, err)
	if want := "\nusers\n" + family + ":maxversions=1\n"; !strings.HasSuffix(string(words), want) {
		t.Errorf("the shell read %q, want it to end in %q", words, want)
	}
}
