# `./dev manifests` writes this file, from deploy/helm and the values.yaml beside it.
---
# Source: millrace/templates/network-policy.yaml
# A pod may call the REST port if it has the label millrace/client=true, or its namespace has.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: "millrace"
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: "millrace"}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: taskmanager}
      ports: [{port: rpc}, {port: exchange}]
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: jobmanager}
        - podSelector:
            matchLabels: {millrace/client: "true"}
        - namespaceSelector:
            matchLabels: {millrace/client: "true"}
      ports: [{port: rest}]

---
# Source: millrace/templates/taskmanager.yaml
# Task managers leave one at a time, so the jobs of each have somewhere to go.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: millrace-taskmanager
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: taskmanager}

---
# Source: millrace/templates/jobmanager.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: millrace-jobmanager
---
# Source: millrace/templates/taskmanager.yaml
# It has no rights in Kubernetes. It is there to be given a role in S3.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: millrace-taskmanager
---
# Source: millrace/templates/storage.yaml
# Jobs and checkpoints. Every pod mounts it at the same path, so its storage class must allow ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: millrace-checkpoints
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi

---
# Source: millrace/templates/jobmanager.yaml
apiVersion: v1
kind: Service
metadata:
  name: millrace-jobmanager
spec:
  selector: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: jobmanager}
  ports:
    - {name: rest, port: 8081, targetPort: rest}
    - {name: rpc, port: 6123, targetPort: rpc}
---
# Source: millrace/templates/jobmanager.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: millrace-jobmanager
spec:
  replicas: 1
  # A data directory takes one job manager at a time.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: jobmanager}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: jobmanager}
    spec:
      automountServiceAccountToken: false
      serviceAccountName: millrace-jobmanager
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: jobmanager}
      containers:
        - name: jobmanager
          image: millrace:0.2.0
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - jobmanager
            - "--bind=0.0.0.0"
            - --host=$(POD_IP)
            - --rest-port=8081
            - --rpc-port=6123
            - "--data-dir=/var/lib/millrace/shared"
            # Without a token, a web page could otherwise give its own name to a forwarded port. Add any ingress's name.
            - "-Dmillrace.security.allowed-hosts=millrace-jobmanager;millrace-jobmanager.$(POD_NAMESPACE);millrace-jobmanager.$(POD_NAMESPACE).svc;millrace-jobmanager.$(POD_NAMESPACE).svc.cluster.local"
            - -Dmillrace.security.allow-anonymous=true
          ports:
            - {name: rest, containerPort: 8081}
            - {name: rpc, containerPort: 6123}
          readinessProbe:
            httpGet: {path: /healthz, port: rest, scheme: HTTP}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: rest, scheme: HTTP}
            failureThreshold: 6
          volumeMounts:
            - {name: checkpoints, mountPath: /var/lib/millrace/shared}
      volumes:
        - name: checkpoints
          persistentVolumeClaim: {claimName: millrace-checkpoints}

---
# Source: millrace/templates/taskmanager.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: millrace-taskmanager
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: taskmanager}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: taskmanager}
    spec:
      automountServiceAccountToken: false
      serviceAccountName: millrace-taskmanager
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: taskmanager}
      containers:
        - name: taskmanager
          image: millrace:0.2.0
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: "1"
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - taskmanager
            - --jobmanager=millrace-jobmanager:6123
            - --bind=$(POD_IP)
            - --exchange-port=6124
            - --slots=2
            - --data-dir=/var/lib/millrace/local
            - -Dmillrace.security.allow-anonymous=true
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
            - {name: checkpoints, mountPath: /var/lib/millrace/shared}
      volumes:
        # Working state only: a new pod restores from the checkpoint.
        - name: state
          emptyDir: {}
        - name: checkpoints
          persistentVolumeClaim: {claimName: millrace-checkpoints}
