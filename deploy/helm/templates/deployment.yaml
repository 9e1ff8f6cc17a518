apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "jaguchi.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # Old and new Pods share the fleet's slots, so they may overlap. A config
  # that does not load never becomes ready, and the old Pods carry on.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "jaguchi.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "jaguchi.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ list .Values.config .Values.files | toJson | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "jaguchi.serviceAccount" . }}
      # Workload Identity goes through the node's metadata server, not this token.
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - worker
            - -c
            - /etc/jaguchi/jaguchi.yaml
            - --listen=:8080
            - --scratch-dir=/scratch
            - --scratch-limit={{ .Values.scratch.jobLimit }}
          env:
            - name: TMPDIR
              value: /scratch
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
          # Leaves time for the start-up checks to wait for credentials.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # Lenient, since killing a busy worker costs each of its jobs an attempt.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/jaguchi, readOnly: true}
            - {name: scratch, mountPath: /scratch}
      volumes:
        - name: config
          configMap:
            name: {{ .Release.Name | quote }}
            items:
              - {key: jaguchi.yaml, path: jaguchi.yaml}
              {{- range $path, $_ := .Values.files }}
              - {key: {{ include "jaguchi.fileKey" $path }}, path: {{ quote $path }}}
              {{- end }}
        - name: scratch
          {{- if eq .Values.scratch.type "emptyDir" }}
          emptyDir:
            sizeLimit: {{ .Values.scratch.size }}
          {{- else }}
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                {{- with .Values.scratch.storageClassName }}
                storageClassName: {{ quote . }}
                {{- end }}
                resources:
                  requests:
                    storage: {{ .Values.scratch.size }}
          {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "jaguchi.selector" . | nindent 14 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
