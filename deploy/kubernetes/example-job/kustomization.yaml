# Submits job.sql to the production cluster of the same namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - submit.yaml
configMapGenerator:
  - name: millrace-example
    files: [job.sql]
images:
  - name: millrace
    newTag: 0.2.0
