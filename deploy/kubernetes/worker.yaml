apiVersion: apps/v1
kind: Deployment
metadata:
  name: isoup-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: isoup-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: isoup-worker}
    spec:
      terminationGracePeriodSeconds: 30  # a stopping worker writes its snapshots
      containers:
        - name: isoup
          image: isoup
          args: [worker, --health-host, 0.0.0.0, --health-port, "8080"]
          ports:
            - {name: health, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          resources:  # when one worker is left, it holds every partition
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: isoup-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: isoup-worker}
