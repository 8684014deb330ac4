# Three replicas on a PostgreSQL of yours, in place of likewise.yaml. It needs the secrets
# likewise-tokens and likewise-store: see docs/reference/scaling.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: likewise
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: likewise}
  template:
    metadata:
      labels: {app: likewise}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      # Or a service would set LIKEWISE_PORT, which the server reads as its --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: likewise}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: likewise
          image: likewise:0.3.0
          env:
            - {name: LIKEWISE_TOKENS, value: /tokens/tokens.yaml}
            - name: LIKEWISE_STORE
              valueFrom:
                secretKeyRef: {name: likewise-store, key: url}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
          # Not /readyz, which fails on every replica at once when the database is lost.
          startupProbe:
            httpGet: {path: /readyz/reads, port: http}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz/reads, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # It goes on answering until the services have stopped sending it calls.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /cache}
            - {name: scratch, mountPath: /tmp}
            - {name: tokens, mountPath: /tokens, readOnly: true}
      volumes:
        - {name: models, emptyDir: {}} # for the embedding models that it fetches
        - {name: scratch, emptyDir: {}}
        - name: tokens
          secret: {secretName: likewise-tokens}
---
# For gRPC. Its name resolves to every ready replica, and a client spreads its calls over them.
apiVersion: v1
kind: Service
metadata:
  name: likewise
spec:
  clusterIP: None
  selector: {app: likewise}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
---
# For the console and the JSON API.
apiVersion: v1
kind: Service
metadata:
  name: likewise-http
spec:
  selector: {app: likewise}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: likewise
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: likewise}
