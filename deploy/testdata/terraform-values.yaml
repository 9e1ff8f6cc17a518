"config":
  "bigquery":
    "dataset": "jaguchi_staging"
    "location": "asia-northeast1"
  "project": "acme-ads"
  "state":
    "app_profile": "jaguchi-state"
    "files": "gs://acme-ads-jaguchi-state/jaguchi"
    "instance": "serving"
    "table": "jaguchi_state"
  "subscription": "jaguchi-jobs"
  "topic": "jaguchi-jobs"
"serviceAccount":
  "annotations":
    "iam.gke.io/gcp-service-account": "jaguchi-worker@acme-ads.iam.gserviceaccount.com"
  "name": "jaguchi"
