{{- range $name, $pipeline := .Values.config.pipelines }}
{{- if and $pipeline.sql_file (not (hasKey $.Values.files (clean $pipeline.sql_file))) }}
{{- fail (printf "pipeline %s reads sql_file %s, which is not in files; add it with --set-file" $name $pipeline.sql_file) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "jaguchi.labels" . | nindent 4 }}
data:
  jaguchi.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
  {{- range $path, $text := .Values.files }}
  {{ include "jaguchi.fileKey" $path }}: {{ toJson $text }}
  {{- end }}
