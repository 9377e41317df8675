# A job's worker, and one that stands by or shares the work.
# They need no disk, no stable names and no way to reach each other:
# they share the work through Kafka, if the input has a partition for each.
apiVersion: v1
kind: ConfigMap
metadata:
  name: demand
data:
  config.yaml: |
    name: demand
    kafka:
      brokers: [kafka:9092]
      input: rides
    data:
      label: count
    http:
      listen: 0.0.0.0:9464
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demand
spec:
  replicas: 2
  selector:
    matchLabels: {app: demand}
  template:
    metadata:
      labels: {app: demand}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"} # for alerts.yaml
    spec:
      terminationGracePeriodSeconds: 30 # a worker takes at most 25 to save
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: # with the container's, the Pod Security level "restricted"
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: etastream # built from the Dockerfile, and pushed to your registry
          args: [run, -c, /etc/etastream/config.yaml, --log-format, json]
          ports:
            - {name: http, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /livez, port: http} # not /healthz, which also fails for what no restart cures
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          env:
            - {name: GOMEMLIMIT, value: 1800MiB}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi} # without a CPU limit it takes all the node's cores
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/etastream}
      volumes:
        - name: config
          configMap: {name: demand}
