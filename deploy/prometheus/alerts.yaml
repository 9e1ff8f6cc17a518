# Alerts for Jaguchi's workers. Each has an entry in docs/monitoring.md.
# They aggregate by namespace, so that deployments are told apart.
groups:
  - name: jaguchi
    rules:
      - alert: JaguchiNoWorkers
        expr: absent(jaguchi_slots_limit)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No Jaguchi worker is being scraped
          runbook: docs/monitoring.md#jaguchinoworkers

      - alert: JaguchiLedgerUnreachable
        expr: sum by (namespace) (increase(jaguchi_ledger_errors_total[3m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Workers keep failing to reach the state table
          runbook: docs/monitoring.md#jaguchiledgerunreachable

      - alert: JaguchiJobsFailed
        expr: sum by (namespace, pipeline) (increase(jaguchi_jobs_finished_total{state="failed"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ with $labels.pipeline }}Jobs of {{ . }}{{ else }}Messages that reached no pipeline{{ end }} have failed'
          runbook: docs/monitoring.md#jaguchijobsfailed

      - alert: JaguchiBacklogOld
        expr: |
          max by (namespace, pipeline) (jaguchi_oldest_held_upload_seconds) > 2 * 3600
          unless max by (namespace, pipeline) (jaguchi_paused) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: An upload for {{ $labels.pipeline }} is {{ $value | humanizeDuration }} old and not loaded
          runbook: docs/monitoring.md#jaguchibacklogold

      - alert: JaguchiLeftPaused
        expr: max by (namespace, pipeline) (jaguchi_paused) == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.pipeline }} has been paused for 4 hours'
          runbook: docs/monitoring.md#jaguchileftpaused

      - alert: JaguchiTableOverloaded
        expr: |
          sum by (namespace, pool) (rate(jaguchi_rows_refused_total[5m]))
          > 0.05 * sum by (namespace, pool) (rate(jaguchi_rows_written_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Bigtable keeps refusing the writes of pool {{ $labels.pool }}
          runbook: docs/monitoring.md#jaguchitableoverloaded

      - alert: JaguchiBadRows
        expr: sum by (namespace, pipeline) (increase(jaguchi_bad_rows_total[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: Uploads for {{ $labels.pipeline }} had bad rows
          runbook: docs/monitoring.md#jaguchibadrows

      - alert: JaguchiUnmatchedUploads
        expr: sum by (namespace) (increase(jaguchi_jobs_finished_total{state="unmatched"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: Uploads matched no pipeline
          runbook: docs/monitoring.md#jaguchiunmatcheduploads
