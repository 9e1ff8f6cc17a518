# The talk's set-up: each upload starts one BigQuery export to Bigtable, and
# three run at a time. Try it with no Google Cloud project: jaguchi dev --once
project: acme-ads
subscription: jaguchi-jobs
state:
  instance: serving
  app_profile: jaguchi-state
  files: gs://acme-jaguchi/state
bigquery:
  location: asia-northeast1
  dataset: jaguchi_staging

pools:
  default:
    max_jobs: 3 # for the whole fleet, however many workers run

pipelines:
  # Jaguchi checks the query's rows, and writes the EXPORT DATA statement.
  segments:
    match: gs://acme-uploads/segments/{segment}/*.csv
    engine: export
    sql_file: segments.sql
    input:
      columns: {score: int64}
    to:
      instance: serving
      table: users
      app_profile: batch-low
      family: seg
      qualifiers: {score: "{segment}"}

  # An existing EXPORT DATA statement, run as written.
  frequency:
    match: gs://acme-uploads/frequency/*.csv
    engine: export
    sql_file: frequency.sql
    input:
      columns: {seen_at: timestamp}
    to: {instance: serving, table: users} # only tells `jaguchi get` where to look
