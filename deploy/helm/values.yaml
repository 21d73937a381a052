image:
  repository: millrace
  # The chart's own version if empty.
  tag: ""
  pullSecrets: []

storage:
  # An s3:// path for jobs, checkpoints and savepoints, which no other cluster may use. If empty, a volume holds them.
  url: ""
  # Every pod mounts the volume, so its class must allow ReadWriteMany. `helm uninstall` leaves it.
  size: 20Gi
  className: ""

security:
  # A Secret with the keys `token`, for clients, and `rpc-token`. If empty, the chart makes one, and keeps it.
  tokensSecret: ""
  # Asks for no token, which leaves the network policy alone to guard the cluster.
  allowAnonymous: false
  # Without a token, the console answers only to the Service's names, localhost, addresses, and these, such as an ingress's.
  allowedHosts: []
  # A Secret with tls.crt, tls.key and ca.crt. The certificate must bear the name RELEASE-jobmanager.
  tlsSecret: ""
  # Lets only the pods with the label millrace/client=true, or in a namespace with it, call the REST port.
  networkPolicy: true

# For both kinds of server: their settings, such as `parallelism.default: 2`, and more of their environment.
settings: {}
envFrom: []

jobManager:
  # Elects a leader through a Lease. More than one replica needs it.
  highAvailability: false
  replicas: 1
  # Every address of the pod, since `kubectl port-forward` calls its loopback. In an IPv6 cluster: "::".
  bind: 0.0.0.0
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations: []

taskManager:
  replicas: 2
  slots: 2
  extraArgs: []
  # Millrace takes its memory budget from the limit.
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 2Gi}
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations: []

# What `millrace apply` is given after each install, upgrade and rollback. With no script it is not run.
jobs:
  # The text of each script, by a name for its file. Also: --set-file jobs.scripts.totals=totals.sql
  scripts: {}
  # Statements that come before each script, such as shared tables.
  init: ""
  # What ${var:NAME} stands for.
  variables: {}
  # Such as --rebuild and --prune.
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}
