{{- if ne .Values.metrics.scraper "none" }}
{{- $gke := eq .Values.metrics.scraper "gke" }}
apiVersion: {{ ternary "monitoring.googleapis.com/v1" "monitoring.coreos.com/v1" $gke }}
kind: {{ ternary "PodMonitoring" "PodMonitor" $gke }}
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "jaguchi.labels" . | nindent 4 }}
    {{- with .Values.metrics.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "jaguchi.selector" . | nindent 6 }}
  {{ ternary "endpoints" "podMetricsEndpoints" $gke }}:
    - port: http
      path: /metrics
      interval: {{ .Values.metrics.interval }}
{{- end }}
