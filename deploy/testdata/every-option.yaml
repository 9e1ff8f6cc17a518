# Takes the branches of the templates that the defaults do not.
imagePullSecrets: [{name: pull}]
scratch: {type: emptyDir, size: 10Gi, jobLimit: 3GiB}
env: [{name: TZ, value: Asia/Tokyo}]
podAnnotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
podLabels: {team: ads}
nodeSelector: {kubernetes.io/arch: amd64}
tolerations: [{key: batch, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 1
        preference:
          matchExpressions: [{key: cloud.google.com/gke-spot, operator: DoesNotExist}]
