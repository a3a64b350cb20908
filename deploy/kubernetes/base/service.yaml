apiVersion: v1
kind: Service
metadata:
  name: stream-nb
spec:
  selector:
    app.kubernetes.io/name: stream-nb
    app.kubernetes.io/component: worker
  ports:
    - name: http
      port: 8380
      targetPort: http
