{{- $values := .Values.jobs }}
{{- $client := dict "root" . "component" "apply" "values" $values }}
{{- $tls := .Values.security.tlsSecret }}
{{- if $values.scripts -}}
{{ include "millrace.serviceAccount" $client }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-scripts
data:
  {{- with $values.init }}
  init: {{ toJson . }}
  {{- end }}
  {{- range $name, $text := $values.scripts }}
  {{- if $text }}
  {{ printf "%s.sql" $name | quote }}: {{ toJson $text }}
  {{- end }}
  {{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-apply
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  # To try a failed upgrade again would only interrupt the job again.
  backoffLimit: 0
  template:
    metadata:
      labels: {{ merge (dict "millrace/client" "true") (include "millrace.labels" $client | printf "labels: %s" | fromYaml).labels | toJson }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      {{- include "millrace.pod" $client | nindent 6 }}
      containers:
        - {{ include "millrace.container" $client | indent 10 | trim }}
          args:
            - apply
            - --await-cluster
            - --jobmanager={{ empty $tls | ternary "http" "https" }}://{{ .Release.Name }}-jobmanager:8081
            {{- if not .Values.security.allowAnonymous }}
            - --token-file=/etc/millrace/tokens/token
            {{- end }}
            {{- if $tls }}
            - --ca-file=/etc/millrace/tls/ca.crt
            {{- end }}
            {{- if $values.init }}
            - --init=/etc/millrace/scripts/init
            {{- end }}
            {{- range $name, $value := $values.variables }}
            {{- if not (kindIs "invalid" $value) }}
            {{- /* Kubernetes would read $(NAME) as a reference to the environment. */}}
            - {{ printf "--var=%s=%s" $name (include "millrace.text" $value) | replace "$" "$$" | toJson }}
            {{- end }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
            {{- range $name, $text := $values.scripts }}
            {{- if $text }}
            - {{ printf "/etc/millrace/scripts/%s.sql" $name | quote }}
            {{- end }}
            {{- end }}
          volumeMounts:
            - {name: scripts, mountPath: /etc/millrace/scripts, readOnly: true}
            {{- if not .Values.security.allowAnonymous }}
            - {name: tokens, mountPath: /etc/millrace/tokens, readOnly: true}
            {{- end }}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/millrace/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: scripts
          configMap: {name: {{ .Release.Name }}-scripts}
        {{- if not .Values.security.allowAnonymous }}
        - name: tokens
          secret:
            secretName: {{ include "millrace.tokensSecret" . }}
            items: [{key: token, path: token}]
        {{- end }}
        {{- with $tls }}
        - name: tls
          secret:
            secretName: {{ . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
{{- end }}
