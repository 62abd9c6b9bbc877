apiVersion: apps/v1
kind: Deployment
metadata:
  name: temporal-jobset-worker
  namespace: temporal-jobset
  labels:
    app.kubernetes.io/name: temporal-jobset
spec:
  # Both run workflows. One also watches the cluster, and the other takes that over if it dies.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: temporal-jobset
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: temporal-jobset
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '9090'
    spec:
      serviceAccountName: temporal-jobset-worker
      # A Service called `temporal` or `jobset` would put variables among our settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        # The image names its user. OpenShift refuses a pod that does.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: temporal-jobset
      containers:
        - name: worker
          # Build it from deploy/Dockerfile, and name yours under `images` in an overlay.
          image: temporal-jobset:0.1.0
          args: [worker]
          env:
            - { name: JOBSET_OWN_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
            # Every address of the pod, of either family.
            - { name: JOBSET_HTTP, value: ':8080' }
            - { name: JOBSET_METRICS, value: ':9090' }
          envFrom:
            - configMapRef:
                name: temporal-jobset-settings
            # For TEMPORAL_API_KEY, or TEMPORAL_TLS_CLIENT_CERT_DATA and TEMPORAL_TLS_CLIENT_KEY_DATA.
            - secretRef:
                name: temporal-jobset-credentials
                optional: true
          ports:
            - name: health
              containerPort: 8080
            - name: metrics
              containerPort: 9090
          startupProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 5
            timeoutSeconds: 5
          # No CPU limit: throttling would slow the very bursts that a restart consists of.
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: temporal-jobset-worker
  namespace: temporal-jobset
spec:
  maxUnavailable: 1
  # While Temporal is down no worker is ready, which must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: temporal-jobset
