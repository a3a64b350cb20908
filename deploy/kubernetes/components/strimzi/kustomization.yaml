# For the Kafka resource `my-cluster` in the same namespace. Its listener on 9093 needs TLS with
# `authentication: {type: tls}`, and the cluster needs `authorization: {type: simple}`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - topics.yaml
  - user.yaml
configMapGenerator:
  - name: stream-nb-env
    behavior: merge
    literals:
      - STREAM_NB_BROKERS=my-cluster-kafka-bootstrap.kafka.svc:9093
      - STREAM_NB_KAFKA_SECURITY_PROTOCOL=SSL
      - STREAM_NB_KAFKA_CA_FILE=/etc/stream-nb/tls/ca.crt
      - STREAM_NB_KAFKA_CERT_FILE=/etc/stream-nb/tls/user.crt
      - STREAM_NB_KAFKA_KEY_FILE=/etc/stream-nb/tls/user.key
patches:
  - path: certificates.yaml
  - target: {kind: KafkaTopic|KafkaUser}
    patch: |
      - op: add
        path: /metadata/labels
        value: {app.kubernetes.io/name: stream-nb, strimzi.io/cluster: my-cluster}
  # The Topic Operator creates the topics, so the user needs no right to.
  - patch: |
      $patch: delete
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: stream-nb-topics
