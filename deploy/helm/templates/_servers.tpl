{{/* What both kinds of server share. Each template takes (dict "root" . "component" NAME "values" ITS_VALUES). */}}

{{- define "millrace.labels" -}}
{app.kubernetes.io/name: {{ .root.Release.Name | quote }}, app.kubernetes.io/component: {{ .component }}}
{{- end }}

{{- define "millrace.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .root.Release.Name }}-{{ .component }}
  {{- with .values.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "millrace.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .root.Release.Name }}-{{ .component }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ include "millrace.labels" . }}
{{- end }}

{{- define "millrace.pod" -}}
serviceAccountName: {{ .root.Release.Name }}-{{ .component }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{ include "millrace.labels" . }}
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with .values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "millrace.container" -}}
name: {{ .component }}
image: {{ .root.Values.image.repository }}:{{ include "millrace.text" (.root.Values.image.tag | default .root.Chart.AppVersion) }}
env:
  - name: POD_IP
    valueFrom: {fieldRef: {fieldPath: status.podIP}}
  - name: POD_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
{{- with .root.Values.envFrom }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
resources: {{- toYaml .values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "millrace.args" -}}
{{- if .root.Values.security.allowAnonymous }}
- -Dmillrace.security.allow-anonymous=true
{{- else if eq .component "jobmanager" }}
- -Dmillrace.security.token-file=/etc/millrace/tokens/token
- -Dmillrace.security.rpc-token-file=/etc/millrace/tokens/rpc-token
{{- else }}
- -Dmillrace.security.token-file=/etc/millrace/tokens/rpc-token
{{- end }}
{{- if .root.Values.security.tlsSecret }}
- -Dmillrace.security.tls.certificate=/etc/millrace/tls/tls.crt
- -Dmillrace.security.tls.key=/etc/millrace/tls/tls.key
- -Dmillrace.security.tls.ca=/etc/millrace/tls/ca.crt
- -Dmillrace.security.tls.server-name={{ .root.Release.Name }}-jobmanager
{{- end }}
{{- include "millrace.settings" (dict "prefix" "" "settings" .root.Values.settings) }}
{{- range .values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{- define "millrace.volumeMounts" -}}
{{- if not .root.Values.storage.url }}
- {name: checkpoints, mountPath: /var/lib/millrace/shared}
{{- end }}
{{- if not .root.Values.security.allowAnonymous }}
- {name: tokens, mountPath: /etc/millrace/tokens, readOnly: true}
{{- end }}
{{- if .root.Values.security.tlsSecret }}
- {name: tls, mountPath: /etc/millrace/tls, readOnly: true}
{{- end }}
{{- end }}

{{- define "millrace.volumes" -}}
{{- if not .root.Values.storage.url }}
- name: checkpoints
  persistentVolumeClaim: {claimName: {{ .root.Release.Name }}-checkpoints}
{{- end }}
{{- if not .root.Values.security.allowAnonymous }}
- name: tokens
  secret:
    secretName: {{ include "millrace.tokensSecret" .root }}
    {{- if eq .component "taskmanager" }}
    items: [{key: rpc-token, path: rpc-token}]
    {{- end }}
{{- end }}
{{- with .root.Values.security.tlsSecret }}
- name: tls
  secret: {secretName: {{ . }}}
{{- end }}
{{- end }}
