// Package doctor checks the resources, settings and permissions that a config
// needs. It only reads. Permissions are those of whoever runs it.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
)

const (
	// runTimeout ends the clients' own retries of a service that is down.
	runTimeout = 15 * time.Second
	// preflightTimeout outlasts the first seconds of a Pod, when its credentials can fail.
	preflightTimeout = 20 * time.Second
	// preflightAttempt keeps a silent service from hiding what another has answered.
	preflightAttempt = 5 * time.Second
)

// Status is the outcome of one check.
type Status string

// The outcomes. Only StatusFailed means that jobs fail or data is at risk.
const (
	StatusOK         Status = "ok"
	StatusWarning    Status = "warning"
	StatusFailed     Status = "failed"
	StatusNotChecked Status = "not checked"
)

// Finding is one line of the report.
type Finding struct {
	// Check says what was looked at, such as "subscription expiry".
	Check string `json:"check"`
	// Subject names the resource.
	Subject string `json:"subject"`
	Status  Status `json:"status"`
	Detail  string `json:"detail,omitempty"`
	// Fix is the shell command that mends a warning or a failure.
	Fix string `json:"fix,omitempty"`
}

type doctor struct {
	cfg     *config.Config
	clients *cloud.Clients
}

// An exam makes the checks that depend on one resource, in order.
type exam func(context.Context, *report)

// Run makes every check that cfg calls for, at once, and returns the findings
// in a stable order.
func Run(ctx context.Context, cfg *config.Config, clients *cloud.Clients) []Finding {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	d := doctor{cfg, clients}
	return examine(ctx, slices.Concat(
		[]exam{d.subscription, d.topic, d.stateTable, d.stateProfile, d.stateFiles},
		d.uploadBuckets(), d.destinations(), d.loadProfiles(), d.bigQuery(),
	)).findings
}

// Preflight returns an error if no job at all could run: the subscription, the
// topic, the state table or one of its families is missing, or the state
// profile allows no transactions. What cannot be checked in time is no error.
func Preflight(ctx context.Context, cfg *config.Config, clients *cloud.Clients) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	d := doctor{cfg, clients}
	vital := []exam{
		func(ctx context.Context, r *report) { _, _ = d.findSubscription(ctx, r) },
		func(ctx context.Context, r *report) { _ = d.findTopic(ctx, r) },
		func(ctx context.Context, r *report) { _, _ = d.findStateTable(ctx, r) },
		func(ctx context.Context, r *report) { _, _ = d.findStateProfile(ctx, r) },
	}
	var fatal error
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, preflightAttempt)
		defer cancel()
		r := examine(ctx, vital)
		if fatal = failures(r.findings); fatal != nil {
			return struct{}{}, nil
		}
		return struct{}{}, r.transient
	})
	return fatal
}

func failures(findings []Finding) error {
	var errs []error
	for _, f := range findings {
		if f.Status == StatusFailed {
			errs = append(errs, fmt.Errorf("%s (%s): %s; to fix: %s", f.Check, f.Subject, f.Detail, f.Fix))
		}
	}
	return errors.Join(errs...)
}

func examine(ctx context.Context, exams []exam) report {
	reports := make([]report, len(exams))
	var running sync.WaitGroup
	for i, exam := range exams {
		running.Go(func() { exam(ctx, &reports[i]) })
	}
	running.Wait()
	var all report
	for _, r := range reports {
		all.findings = append(all.findings, r.findings...)
		all.transient = errors.Join(all.transient, r.transient)
	}
	return all
}

// ownAffair stands for a check of something that only p's SQL names.
func ownAffair(p *config.Pipeline, check string) exam {
	return func(_ context.Context, r *report) {
		r.subject = p.Name
		r.add(check, StatusNotChecked, "only the pipeline's own EXPORT DATA statement names it", "")
	}
}

func (d doctor) local() bool { return d.clients.Buckets != nil }

// pipelines returns the pipelines by name.
func (d doctor) pipelines() []*config.Pipeline {
	var all []*config.Pipeline
	for _, name := range slices.Sorted(maps.Keys(d.cfg.Pipelines)) {
		all = append(all, d.cfg.Pipelines[name])
	}
	return all
}

func (d doctor) uses(engines ...config.Engine) bool {
	return slices.ContainsFunc(d.pipelines(), func(p *config.Pipeline) bool { return slices.Contains(engines, p.Engine) })
}
