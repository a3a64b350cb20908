apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-nb
spec:
  template:
    spec:
      volumes:
        - name: tls
          projected:
            sources:
              - secret:
                  name: my-cluster-cluster-ca-cert
                  items:
                    - {key: ca.crt, path: ca.crt}
              - secret:
                  name: stream-nb
                  items:
                    - {key: user.crt, path: user.crt}
                    - {key: user.key, path: user.key}
