{{/* A value as it was written. As JSON, a large number keeps its digits. */}}
{{- define "millrace.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* A -D for each setting. Nested maps, which `--set` makes of a name with dots, are joined again. */}}
{{- define "millrace.settings" -}}
{{- range $name, $value := .settings }}
{{- if kindIs "map" $value }}
{{- include "millrace.settings" (dict "prefix" (printf "%s%s." $.prefix $name) "settings" $value) }}
{{- else if kindIs "slice" $value }}
- {{ printf "-D%s%s=%s" $.prefix $name (join ";" $value) | quote }}
{{- else if not (kindIs "invalid" $value) }}
- {{ printf "-D%s%s=%s" $.prefix $name (include "millrace.text" $value) | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "millrace.tokensSecret" -}}
{{ .Values.security.tokensSecret | default (printf "%s-tokens" .Release.Name) }}
{{- end }}
