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
# Source: millrace/templates/jobmanager.yaml
# One job manager is always left to lead.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: millrace-jobmanager
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: jobmanager}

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
# Source: millrace/templates/election.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: millrace-election
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["millrace"]
    verbs: [get, update]
---
# Source: millrace/templates/election.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: millrace-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: millrace-election}
subjects:
  - {kind: ServiceAccount, name: millrace-jobmanager}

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
  replicas: 2
  # All are ready: a standby passes REST calls on, and task managers try the Service until they reach the leader.
  strategy: {type: RollingUpdate}
  selector:
    matchLabels: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: jobmanager}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "millrace", app.kubernetes.io/component: jobmanager}
    spec:
      automountServiceAccountToken: true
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
          envFrom:
            - configMapRef:
                name: millrace-storage
            - secretRef:
                name: millrace-s3
                optional: true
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
            - -Dhigh-availability.type=kubernetes
            - "-Dhigh-availability.storageDir=$(STORAGE_DIR)"
            - -Dkubernetes.cluster-id=millrace
            - -Dmillrace.security.token-file=/etc/millrace/tokens/token
            - -Dmillrace.security.rpc-token-file=/etc/millrace/tokens/rpc-token
            - -Dmillrace.security.tls.certificate=/etc/millrace/tls/tls.crt
            - -Dmillrace.security.tls.key=/etc/millrace/tls/tls.key
            - -Dmillrace.security.tls.ca=/etc/millrace/tls/ca.crt
            - -Dmillrace.security.tls.server-name=millrace-jobmanager
          ports:
            - {name: rest, containerPort: 8081}
            - {name: rpc, containerPort: 6123}
          readinessProbe:
            httpGet: {path: /healthz, port: rest, scheme: HTTPS}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: rest, scheme: HTTPS}
            failureThreshold: 6
          volumeMounts:
            - {name: tokens, mountPath: /etc/millrace/tokens, readOnly: true}
            - {name: tls, mountPath: /etc/millrace/tls, readOnly: true}
      volumes:
        - name: tokens
          secret:
            secretName: millrace-tokens
        - name: tls
          secret: {secretName: millrace-tls}
---
# Source: millrace/templates/taskmanager.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: millrace-taskmanager
spec:
  replicas: 3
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
          envFrom:
            - configMapRef:
                name: millrace-storage
            - secretRef:
                name: millrace-s3
                optional: true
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
            - -Dmillrace.security.token-file=/etc/millrace/tokens/rpc-token
            - -Dmillrace.security.tls.certificate=/etc/millrace/tls/tls.crt
            - -Dmillrace.security.tls.key=/etc/millrace/tls/tls.key
            - -Dmillrace.security.tls.ca=/etc/millrace/tls/ca.crt
            - -Dmillrace.security.tls.server-name=millrace-jobmanager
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
            - {name: tokens, mountPath: /etc/millrace/tokens, readOnly: true}
            - {name: tls, mountPath: /etc/millrace/tls, readOnly: true}
      volumes:
        # Working state only: a new pod restores from the checkpoint.
        - name: state
          emptyDir: {}
        - name: tokens
          secret:
            secretName: millrace-tokens
            items: [{key: rpc-token, path: rpc-token}]
        - name: tls
          secret: {secretName: millrace-tls}
---
# Source: millrace/templates/election.yaml
# The Lease is made here, so that the job managers need no right to create one, which could not be limited to a name.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: "millrace"
