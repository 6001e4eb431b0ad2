apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, monitor.yaml, serve.yaml]

images:
  - name: isoup
    newName: registry.example.com/isoup
    newTag: 0.1.0

# Any option can be set here as ISOUP_*. A change rolls the pods.
configMapGenerator:
  - name: isoup
    literals:
      - ISOUP_BROKERS=kafka:9092
      - ISOUP_STREAM=tags
      - ISOUP_PARTITIONS=2
      # With the secret `isoup-kafka`:
      # - ISOUP_KAFKA_CONFIG=/etc/isoup/client.properties

patches:
  - path: pod.yaml
    target: {kind: Deployment}
