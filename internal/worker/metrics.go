package worker

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/writer"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

// metrics has labels only from the config and from fixed sets, never from messages.
type metrics struct {
	worker *Worker

	messages, attempts, jobs, badRows *prometheus.CounterVec
	rowsWritten, rowsRefused          *prometheus.CounterVec
	ledgerErrors, swept               prometheus.Counter
	running                           *prometheus.GaugeVec
	freshness, writes, probeReads     *prometheus.HistogramVec
}

func newMetrics(w *Worker) *metrics {
	auto := promauto.With(w.Metrics)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, first float64, label string) *prometheus.HistogramVec {
		return auto.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(first, 2, 15)}, []string{label})
	}
	m := &metrics{
		worker:       w,
		messages:     counter("jaguchi_messages_total", "Deliveries, by what they were.", "kind"),
		attempts:     counter("jaguchi_attempts_total", "Attempts, by how they ended.", "pipeline", "outcome"),
		jobs:         counter("jaguchi_jobs_finished_total", "Jobs that reached a final state.", "pipeline", "state"),
		badRows:      counter("jaguchi_bad_rows_total", "Rows that finished jobs left out.", "pipeline"),
		rowsWritten:  counter("jaguchi_rows_written_total", "Rows that Bigtable accepted from this worker.", "pool"),
		rowsRefused:  counter("jaguchi_rows_refused_total", "Rows that Bigtable refused for overload, and that were sent again.", "pool"),
		ledgerErrors: counter("jaguchi_ledger_errors_total", "Failed calls to the state table.").WithLabelValues(),
		swept:        counter("jaguchi_jobs_republished_total", "Jobs that the sweep queued again.").WithLabelValues(),
		running:      auto.NewGaugeVec(prometheus.GaugeOpts{Name: "jaguchi_jobs_running", Help: "Jobs running on this worker."}, []string{"pipeline"}),
		freshness:    histogram("jaguchi_upload_to_done_seconds", "Time from an upload to the end of its job.", 1, "pipeline"),
		writes:       histogram("jaguchi_write_seconds", "Latency of write batches.", 0.001, "pool"),
		probeReads:   histogram("jaguchi_probe_read_seconds", "Latency of probe reads.", 0.001, "pool"),
	}
	// A series that starts at 1 shows no increase, and the first failure would raise no alert.
	m.jobs.WithLabelValues("", string(ledger.Failed))
	m.jobs.WithLabelValues("", string(ledger.Unmatched))
	for name := range w.Config.Pipelines {
		m.jobs.WithLabelValues(name, string(ledger.Done))
		m.jobs.WithLabelValues(name, string(ledger.Failed))
		m.badRows.WithLabelValues(name)
		m.running.WithLabelValues(name)
	}
	if w.Metrics != nil {
		w.Metrics.MustRegister(prometheus.CollectorFunc(m.collectGauges))
	}
	return m
}

// collectGauges reads the worker's present state at each scrape.
func (m *metrics) collectGauges(out chan<- prometheus.Metric) {
	gauge := func(name, help, label, labelValue string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, []string{label}, nil), prometheus.GaugeValue, value, labelValue)
	}
	for name, share := range m.worker.window.shares {
		jobs, oldest := share.backlog()
		gauge("jaguchi_jobs_held", "Unfinished jobs whose messages this worker holds.", "pipeline", name, float64(jobs))
		gauge("jaguchi_oldest_held_upload_seconds", "Age of the oldest upload among them.", "pipeline", name, oldest.Seconds())
		var paused float64
		if m.worker.controls.gate(name).paused {
			paused = 1
		}
		gauge("jaguchi_paused", "1 while the pipeline or its pool is paused.", "pipeline", name, paused)
	}
	for name := range m.worker.Config.Pools {
		var view fleet.View
		var status writer.Status
		if p := m.worker.pools.find(name); p != nil {
			view, status = p.View(), p.tap.Status()
		}
		gauge("jaguchi_slots_limit", "The fleet's job limit now in force.", "pool", name, float64(view.Limit))
		gauge("jaguchi_slots_used", "Slots taken across the fleet.", "pool", name, float64(len(view.Slots)))
		gauge("jaguchi_allowed_rows_per_second", "The rate that this worker allows itself.", "pool", name, status.Allowed)
	}
}

func (m *metrics) finished(job *ledger.Job) {
	var pipeline string
	if _, known := m.worker.Config.Pipelines[job.Pipeline]; known {
		pipeline = job.Pipeline
		m.badRows.WithLabelValues(pipeline).Add(float64(job.BadRows))
	}
	m.jobs.WithLabelValues(pipeline, string(job.State)).Inc()
	if job.State == ledger.Done {
		m.freshness.WithLabelValues(pipeline).Observe(job.FinishedAt.Sub(job.UploadedAt).Seconds())
	}
}

func (m *metrics) writeObserver(pool string) func(writer.Sample) {
	written, refused, latency := m.rowsWritten.WithLabelValues(pool), m.rowsRefused.WithLabelValues(pool), m.writes.WithLabelValues(pool)
	return func(s writer.Sample) {
		written.Add(float64(s.Rows))
		refused.Add(float64(s.Refused))
		latency.Observe(s.Latency.Seconds())
	}
}

func startSpan(ctx context.Context, name string, attrs ...attribute.KeyValue) (context.Context, trace.Span) {
	return otel.Tracer("github.com/jaguchi/jaguchi").Start(ctx, name, trace.WithAttributes(attrs...))
}
