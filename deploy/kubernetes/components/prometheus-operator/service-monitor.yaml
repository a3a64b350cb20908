apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: stream-nb
  labels:
    app.kubernetes.io/name: stream-nb
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: stream-nb
  endpoints:
    - port: http
      path: /metrics
      interval: 15s
