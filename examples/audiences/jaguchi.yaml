# yaml-language-server: $schema=../../internal/config/jaguchi.schema.json
#
# One list of IDs for each segment. Each upload is the whole list, so Jaguchi
# writes only who joined and deletes who left. The data is made up.
#
#   jaguchi dev --once
#   jaguchi get --local audiences u0007
#
# Then take u0007 out of lists/sports.txt, and run both again.

project: acme-ads
subscription: jaguchi-jobs
state: {instance: serving, table: jaguchi_state, files: "gs://acme-jaguchi/state"}

pipelines:
  audiences:
    match: gs://acme-uploads/lists/{segment}.txt
    mode: snapshot
    series: [segment] # each list owns its own qualifier
    input: {header: false, names: [user_id]}
    sql: SELECT user_id AS rowkey, '1' AS member FROM upload
    to: {instance: serving, table: users, family: audience, qualifiers: {member: "{segment}"}}
