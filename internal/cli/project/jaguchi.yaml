# yaml-language-server: $schema=jaguchi.schema.json

# `jaguchi dev` needs none of these to exist. Name your own before you deploy.
project: my-project
subscription: jaguchi-jobs
state:
  instance: serving
  table: jaguchi_state
  files: gs://my-jaguchi-files/state

pools:
  default:
    max_jobs: 3 # for the whole fleet

pipelines:
  # Copies each column of a file into the family `profile`.
  profiles:
    match: gs://uploads/profiles/**/*.csv # locally, the folder buckets/uploads/profiles
    key: user_id
    to: {instance: serving, table: users, family: profile}
