apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The Kafka cluster's namespace: its operators watch that one, and put the certificates there.
namespace: kafka
resources: [../../base]
components: [../../components/strimzi]
