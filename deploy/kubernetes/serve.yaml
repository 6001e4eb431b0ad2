apiVersion: apps/v1
kind: Deployment
metadata:
  name: isoup-serve
spec:
  replicas: 2  # each follows the stream's model by itself, and uses one core
  selector:
    matchLabels: {app.kubernetes.io/name: isoup-serve}
  template:
    metadata:
      labels: {app.kubernetes.io/name: isoup-serve}
    spec:
      containers:
        - name: isoup
          image: isoup
          args: [serve, --host, 0.0.0.0, --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}  # it holds the stream's state, and two models while it changes over
---
apiVersion: v1
kind: Service
metadata:
  name: isoup-serve
  labels: {app.kubernetes.io/name: isoup-serve}
spec:
  selector: {app.kubernetes.io/name: isoup-serve}
  ports:
    - {name: http, port: 8000, targetPort: http}
