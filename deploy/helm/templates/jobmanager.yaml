{{- $values := .Values.jobManager }}
{{- $server := dict "root" . "component" "jobmanager" "values" $values }}
{{- $storage := .Values.storage.url | default "/var/lib/millrace/shared" }}
{{- if and (gt (int $values.replicas) 1) (not $values.highAvailability) }}
{{- fail "a data directory takes one job manager at a time: set jobManager.highAvailability=true for more" }}
{{- end -}}
{{ include "millrace.serviceAccount" $server }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-jobmanager
spec:
  selector: {{ include "millrace.labels" $server }}
  ports:
    - {name: rest, port: 8081, targetPort: rest}
    - {name: rpc, port: 6123, targetPort: rpc}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-jobmanager
spec:
  replicas: {{ $values.replicas }}
  {{- if $values.highAvailability }}
  # All are ready: a standby passes REST calls on, and task managers try the Service until they reach the leader.
  strategy: {type: RollingUpdate}
  {{- else }}
  # A data directory takes one job manager at a time.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{ include "millrace.labels" $server }}
  template:
    metadata:
      labels: {{ include "millrace.labels" $server }}
    spec:
      automountServiceAccountToken: {{ $values.highAvailability }}
      {{- include "millrace.pod" $server | nindent 6 }}
      containers:
        - {{ include "millrace.container" $server | indent 10 | trim }}
          args:
            - jobmanager
            - {{ printf "--bind=%s" $values.bind | quote }}
            - --host=$(POD_IP)
            - --rest-port=8081
            - --rpc-port=6123
            {{- if $values.highAvailability }}
            - -Dhigh-availability.type=kubernetes
            - {{ printf "-Dhigh-availability.storageDir=%s" $storage | quote }}
            - -Dkubernetes.cluster-id={{ .Release.Name }}
            {{- else }}
            - {{ printf "--data-dir=%s" $storage | quote }}
            {{- end }}
            {{- if .Values.security.allowAnonymous }}
            {{- $hosts := .Values.security.allowedHosts }}
            {{- range list "" ".$(POD_NAMESPACE)" ".$(POD_NAMESPACE).svc" ".$(POD_NAMESPACE).svc.cluster.local" }}
            {{- $hosts = append $hosts (printf "%s-jobmanager%s" $.Release.Name .) }}
            {{- end }}
            # Without a token, a web page could otherwise give its own name to a forwarded port. Add any ingress's name.
            - {{ printf "-Dmillrace.security.allowed-hosts=%s" (join ";" $hosts) | quote }}
            {{- end }}
            {{- include "millrace.args" $server | trim | nindent 12 }}
          ports:
            - {name: rest, containerPort: 8081}
            - {name: rpc, containerPort: 6123}
          {{- $scheme := empty .Values.security.tlsSecret | ternary "HTTP" "HTTPS" }}
          readinessProbe:
            httpGet: {path: /healthz, port: rest, scheme: {{ $scheme }}}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: rest, scheme: {{ $scheme }}}
            failureThreshold: 6
          volumeMounts: {{- include "millrace.volumeMounts" $server | trim | nindent 12 }}
      volumes: {{- include "millrace.volumes" $server | trim | nindent 8 }}
{{- if $values.highAvailability }}
---
# One job manager is always left to lead.
{{ include "millrace.disruptionBudget" $server }}
{{- end }}
