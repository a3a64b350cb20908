# KEDA needs the offsets, and no mail.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: stream-nb-keda
  labels:
    app.kubernetes.io/name: stream-nb
    strimzi.io/cluster: my-cluster
spec:
  authentication:
    type: tls
  authorization:
    type: simple
    acls:
      - resource: {type: group, name: stream-nb}
        operations: [Describe]
      - resource: {type: topic, name: stream-nb.unlabelled}
        operations: [Describe]
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: stream-nb-keda
  labels:
    app.kubernetes.io/name: stream-nb
spec:
  secretTargetRef:
    - {parameter: ca, name: my-cluster-cluster-ca-cert, key: ca.crt}
    - {parameter: cert, name: stream-nb-keda, key: user.crt}
    - {parameter: key, name: stream-nb-keda, key: user.key}
