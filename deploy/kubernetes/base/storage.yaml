# Jobs and checkpoints. Every pod mounts it at the same path, so its storage class must allow ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: millrace-checkpoints
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi
