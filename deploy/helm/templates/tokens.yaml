{{- if not (or .Values.security.tokensSecret .Values.security.allowAnonymous) -}}
{{- $name := include "millrace.tokensSecret" . -}}
{{- $existing := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
data:
  {{- range list "token" "rpc-token" }}
  {{ . }}: {{ get $existing . | default (randAlphaNum 48 | b64enc) }}
  {{- end }}
{{- end }}
