# Every worker in the suite runs with this file, and so with default limits.
project: bench
subscription: jobs
state: {instance: serving, files: "gs://state/files"}
bigquery: {location: US, dataset: staging}

pipelines:
  copy:
    match: gs://uploads/copy/*
    key: user_id
    to: &users {instance: serving, table: users, app_profile: batch-low, family: profile}

  sql:
    match: gs://uploads/sql/*
    key: user_id
    # It keeps every row and column, so that it writes as much as the baseline.
    sql: &query >-
      SELECT user_id, segment, score, lower(country) AS country, updated_at, tag
      FROM upload WHERE score >= 0
    input: &typed {columns: {score: int64}}
    to: *users

  bigquery:
    match: gs://uploads/bigquery/*
    engine: bigquery
    key: user_id
    sql: *query
    input: *typed
    to: *users

  export:
    match: gs://uploads/export/*
    engine: export
    key: user_id
    sql: *query
    input: *typed
    to: *users

  snapshot:
    match: gs://uploads/snapshot/*
    mode: snapshot
    key: user_id
    to: *users
