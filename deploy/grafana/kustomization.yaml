# The dashboard as a ConfigMap, with the label that the Grafana chart's sidecar looks for.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: stream-nb-dashboard
    files: [stream-nb.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: stream-nb
        grafana_dashboard: "1"
