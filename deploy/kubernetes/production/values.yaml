storage:
  url: $(STORAGE_DIR)
security:
  tokensSecret: millrace-tokens
  tlsSecret: millrace-tls
envFrom:
  - configMapRef: {name: millrace-storage}
  - secretRef: {name: millrace-s3, optional: true}
jobManager:
  highAvailability: true
  replicas: 2
taskManager:
  replicas: 3
