# One server on one volume. It needs the secret likewise-tokens: see docs/guides/production.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: likewise
spec:
  serviceName: likewise
  replicas: 1
  selector:
    matchLabels: {app: likewise}
  template:
    metadata:
      labels: {app: likewise}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      # Or the service below would set LIKEWISE_PORT, which the server reads as its --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: likewise
          image: likewise:0.3.0
          env:
            - {name: LIKEWISE_TOKENS, value: /tokens/tokens.yaml}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: models, mountPath: /cache}
            - {name: scratch, mountPath: /tmp}
            - {name: tokens, mountPath: /tokens, readOnly: true}
      volumes:
        - {name: models, emptyDir: {}} # for the embedding models that it fetches
        - {name: scratch, emptyDir: {}}
        - name: tokens
          secret: {secretName: likewise-tokens}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: likewise
spec:
  selector: {app: likewise}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
    - {name: http, port: 8080, targetPort: http}
