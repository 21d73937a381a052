# Two job managers, S3, TLS and tokens. docs/deployment.md says which Secrets to create first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manifests.yaml
images:
  - name: millrace
    newTag: 0.2.0
configMapGenerator:
  - name: millrace-storage
    literals:
      # Jobs, checkpoints and savepoints. No other cluster may use it.
      - STORAGE_DIR=s3://my-bucket/millrace
      - AWS_REGION=us-east-1
