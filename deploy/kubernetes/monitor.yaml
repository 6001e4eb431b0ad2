apiVersion: apps/v1
kind: Deployment
metadata:
  name: isoup-monitor
spec:
  replicas: 1
  strategy: {type: Recreate}  # two at once would double the sums in Prometheus
  selector:
    matchLabels: {app.kubernetes.io/name: isoup-monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: isoup-monitor}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8050"
    spec:
      containers:
        - name: isoup
          image: isoup
          args: [monitor, --web, --host, 0.0.0.0, --port, "8050"]
          ports:
            - {name: web, containerPort: 8050}
          livenessProbe:
            httpGet: {path: /healthz, port: web}
            initialDelaySeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /status, port: web}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: isoup-monitor
  labels: {app.kubernetes.io/name: isoup-monitor}
spec:
  selector: {app.kubernetes.io/name: isoup-monitor}
  ports:
    - {name: web, port: 8050, targetPort: web}
