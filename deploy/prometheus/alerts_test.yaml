# Run with: promtool test rules alerts_test.yaml
# A series has a value each minute. A check with no exp_alerts expects silence.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a rolling deploy is quiet, and losing the last worker is not
    interval: 1m
    input_series:
      - {series: 'jaguchi_slots_limit{pool="default", pod="a"}', values: 3x10 stale}
      - {series: 'jaguchi_slots_limit{pool="default", pod="b"}', values: _x14 3x15 stale}
    alert_rule_test:
      - {eval_time: 14m, alertname: JaguchiNoWorkers}
      - {eval_time: 29m, alertname: JaguchiNoWorkers}
      - eval_time: 42m
        alertname: JaguchiNoWorkers
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Jaguchi worker is being scraped
              runbook: docs/monitoring.md#jaguchinoworkers

  - name: a blip of the ledger is quiet, and an outage is not
    interval: 1m
    input_series:
      - {series: 'jaguchi_ledger_errors_total{namespace="blip"}', values: 0 0 40x30}
      - {series: 'jaguchi_ledger_errors_total{namespace="outage"}', values: 0+6x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: JaguchiLedgerUnreachable}
      - eval_time: 13m
        alertname: JaguchiLedgerUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, namespace: outage}
            exp_annotations:
              summary: Workers keep failing to reach the state table
              runbook: docs/monitoring.md#jaguchiledgerunreachable

  - name: the first failure fires, and a restart does not
    interval: 1m
    input_series:
      - {series: 'jaguchi_jobs_finished_total{pipeline="profiles", state="failed"}', values: 0x4 1x39 0x20}
      - {series: 'jaguchi_jobs_finished_total{pipeline="", state="failed"}', values: 0x9 1x55}
      - {series: 'jaguchi_jobs_finished_total{pipeline="segments", state="done"}', values: 0+1x65}
    alert_rule_test:
      - {eval_time: 4m, alertname: JaguchiJobsFailed}
      - eval_time: 11m
        alertname: JaguchiJobsFailed
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: profiles}
            exp_annotations:
              summary: Jobs of profiles have failed
              runbook: docs/monitoring.md#jaguchijobsfailed
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Messages that reached no pipeline have failed
              runbook: docs/monitoring.md#jaguchijobsfailed
      - {eval_time: 50m, alertname: JaguchiJobsFailed}

  - name: an old upload fires, unless it is paused or is a quick retry
    interval: 1m
    input_series:
      - {series: 'jaguchi_oldest_held_upload_seconds{pipeline="profiles", pod="a"}', values: 0+60x250}
      - {series: 'jaguchi_oldest_held_upload_seconds{pipeline="profiles", pod="b"}', values: 0x250}
      - {series: 'jaguchi_paused{pipeline="profiles"}', values: 0x250}
      - {series: 'jaguchi_oldest_held_upload_seconds{pipeline="retried"}', values: 0x149 90000x20 0x80}
      - {series: 'jaguchi_oldest_held_upload_seconds{pipeline="segments"}', values: 0+60x250}
      - {series: 'jaguchi_paused{pipeline="segments"}', values: 1x250}
    alert_rule_test:
      - {eval_time: 2h20m, alertname: JaguchiBacklogOld}
      - eval_time: 2h40m
        alertname: JaguchiBacklogOld
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: profiles}
            exp_annotations:
              summary: An upload for profiles is 2h 40m 0s old and not loaded
              runbook: docs/monitoring.md#jaguchibacklogold
      - {eval_time: 3h50m, alertname: JaguchiLeftPaused}
      - eval_time: 4h5m
        alertname: JaguchiLeftPaused
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: segments}
            exp_annotations:
              summary: segments has been paused for 4 hours
              runbook: docs/monitoring.md#jaguchileftpaused

  - name: a few refused rows are quiet, and a lasting share or all of them are not
    interval: 1m
    input_series:
      - {series: 'jaguchi_rows_written_total{pool="fine"}', values: 0+1000x30}
      - {series: 'jaguchi_rows_refused_total{pool="fine"}', values: 0+10x30}
      - {series: 'jaguchi_rows_written_total{pool="busy"}', values: 0+1000x30}
      - {series: 'jaguchi_rows_refused_total{pool="busy"}', values: 0+100x30}
      - {series: 'jaguchi_rows_written_total{pool="full"}', values: 0+0x30}
      - {series: 'jaguchi_rows_refused_total{pool="full"}', values: 0+100x30}
      - {series: 'jaguchi_rows_written_total{pool="idle"}', values: 0+0x30}
      - {series: 'jaguchi_rows_refused_total{pool="idle"}', values: 0+0x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: JaguchiTableOverloaded}
      - eval_time: 20m
        alertname: JaguchiTableOverloaded
        exp_alerts:
          - exp_labels: {severity: warning, pool: busy}
            exp_annotations:
              summary: Bigtable keeps refusing the writes of pool busy
              runbook: docs/monitoring.md#jaguchitableoverloaded
          - exp_labels: {severity: warning, pool: full}
            exp_annotations:
              summary: Bigtable keeps refusing the writes of pool full
              runbook: docs/monitoring.md#jaguchitableoverloaded

  - name: bad rows and unmatched uploads are told of for an hour
    interval: 1m
    input_series:
      - {series: 'jaguchi_bad_rows_total{pipeline="profiles"}', values: 0x4 12x70}
      - {series: 'jaguchi_jobs_finished_total{pipeline="", state="unmatched"}', values: 0x4 1x70}
    alert_rule_test:
      - eval_time: 6m
        alertname: JaguchiBadRows
        exp_alerts:
          - exp_labels: {severity: info, pipeline: profiles}
            exp_annotations:
              summary: Uploads for profiles had bad rows
              runbook: docs/monitoring.md#jaguchibadrows
      - eval_time: 6m
        alertname: JaguchiUnmatchedUploads
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: Uploads matched no pipeline
              runbook: docs/monitoring.md#jaguchiunmatcheduploads
      - {eval_time: 70m, alertname: JaguchiBadRows}
      - {eval_time: 70m, alertname: JaguchiUnmatchedUploads}
