# yaml-language-server: $schema=../../internal/config/jaguchi.schema.json
#
# A burst of uploads for an ad platform's serving table. The data is made up.
#
#   jaguchi dev --once
#   jaguchi get --local segments u0007

project: acme-ads
subscription: jaguchi-jobs
state: {instance: serving, table: jaguchi_state, files: "gs://acme-jaguchi/state"}

pools:
  default: {max_jobs: 3}

pipelines:
  # The smallest pipeline: each column of the file becomes a cell.
  profiles:
    match: gs://acme-uploads/profiles/**/*.csv
    priority: 1
    key: user_id
    to: {instance: serving, table: users, family: profile}

  # One folder for each segment, and one qualifier: seg:sports, seg:news, ...
  segments:
    match: gs://acme-uploads/segments/{segment}/*.csv
    input: {columns: {score: int64}}
    sql: SELECT user_id AS rowkey, score FROM upload WHERE score > 20
    to: {instance: serving, table: users, family: seg, qualifiers: {score: "{segment}"}}
