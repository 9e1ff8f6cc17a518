# What a user adds to Terraform's values.
image: {repository: jaguchi, tag: test}
config:
  lease: 45s
  bigquery: {max_bytes_billed: 1000000000000}
  pools:
    default: {max_jobs: 3, max_rows_per_second: 5000000}
    exports: {max_jobs: 2}
  pipelines:
    profiles:
      match: gs://acme-uploads/profiles/**/*.csv
      key: user_id
      input: {delimiter: "\t"}
      to: {instance: serving, table: users, app_profile: jaguchi-load, family: profile}
    segments:
      match: gs://acme-uploads/segments/{segment}/*.csv.gz
      engine: export
      pool: exports
      sql_file: sql/segments.sql
      input: {columns: {score: int64}}
      to: {instance: serving, table: users, app_profile: jaguchi-load, family: seg, qualifiers: {score: "{segment}"}}
