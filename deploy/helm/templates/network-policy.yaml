{{- if .Values.security.networkPolicy -}}
# A pod may call the REST port if it has the label millrace/client=true, or its namespace has.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name | quote }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: {{ .Release.Name | quote }}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{ include "millrace.labels" (dict "root" . "component" "taskmanager") }}
      ports: [{port: rpc}, {port: exchange}]
    - from:
        - podSelector:
            matchLabels: {{ include "millrace.labels" (dict "root" . "component" "jobmanager") }}
        - podSelector:
            matchLabels: {millrace/client: "true"}
        - namespaceSelector:
            matchLabels: {millrace/client: "true"}
      ports: [{port: rest}]
{{- end }}
