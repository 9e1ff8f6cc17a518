{{- define "jaguchi.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "jaguchi.labels" -}}
{{ include "jaguchi.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- define "jaguchi.serviceAccount" -}}
{{ .Values.serviceAccount.name | default .Release.Name | quote }}
{{- end }}

{{/* A ConfigMap's keys hold no slashes; the volume maps each back to its path. */}}
{{- define "jaguchi.fileKey" -}}
{{ sha256sum . | trunc 8 }}-{{ base . }}
{{- end }}
