{{- $server := dict "root" . "component" "taskmanager" "values" .Values.taskManager -}}
# It has no rights in Kubernetes. It is there to be given a role in S3.
{{ include "millrace.serviceAccount" $server }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-taskmanager
spec:
  replicas: {{ .Values.taskManager.replicas }}
  selector:
    matchLabels: {{ include "millrace.labels" $server }}
  template:
    metadata:
      labels: {{ include "millrace.labels" $server }}
    spec:
      automountServiceAccountToken: false
      {{- include "millrace.pod" $server | nindent 6 }}
      containers:
        - {{ include "millrace.container" $server | indent 10 | trim }}
          args:
            - taskmanager
            - --jobmanager={{ .Release.Name }}-jobmanager:6123
            - --bind=$(POD_IP)
            - --exchange-port=6124
            - --slots={{ .Values.taskManager.slots }}
            - --data-dir=/var/lib/millrace/local
            {{- include "millrace.args" $server | trim | nindent 12 }}
          ports:
            - {name: exchange, containerPort: 6124}
          readinessProbe:
            tcpSocket: {port: exchange}
            periodSeconds: 2
          livenessProbe:
            tcpSocket: {port: exchange}
            failureThreshold: 6
          volumeMounts:
            - {name: state, mountPath: /var/lib/millrace/local}
            {{- include "millrace.volumeMounts" $server | trim | nindent 12 }}
      volumes:
        # Working state only: a new pod restores from the checkpoint.
        - name: state
          emptyDir: {}
        {{- include "millrace.volumes" $server | trim | nindent 8 }}
---
# Task managers leave one at a time, so the jobs of each have somewhere to go.
{{ include "millrace.disruptionBudget" $server }}
