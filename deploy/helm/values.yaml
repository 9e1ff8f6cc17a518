# Built from the repository's Dockerfile. Both repository and tag are required.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# jaguchi.yaml. Terraform's helm_values output gives all of it but pools and pipelines.
config: {}

# Files to put beside jaguchi.yaml, by path, for sql_file:
#   --set-file 'files.sql/segments\.sql=sql/segments.sql'
files: {}

# Replicas add CPU and resilience. They never add jobs: max_jobs holds for the fleet.
replicas: 2

resources:
  requests:
    cpu: "2"
    memory: 2Gi
  limits:
    memory: 2Gi

# A job needs about twice its decompressed file. One Pod can come to run all of
# the fleet's jobs, so size should cover jobLimit times the pools' max_jobs.
scratch:
  # volume is a disk that lives and dies with the Pod; emptyDir is the node's own disk.
  type: volume
  size: 100Gi
  jobLimit: 32GiB
  # Empty means the cluster's default.
  storageClassName: ""

serviceAccount:
  create: true
  # Empty means the release's name.
  name: ""
  annotations: {}

# A worker hands back its jobs and exits within 10 seconds.
terminationGracePeriodSeconds: 30

disruptionBudget:
  enabled: true
  maxUnavailable: 1

metrics:
  # none, gke (a PodMonitoring for Managed Service for Prometheus) or
  # operator (a PodMonitor for the Prometheus Operator).
  scraper: none
  interval: 30s
  labels: {}

env: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
