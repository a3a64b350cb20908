# What the workers and the topics Job share: settings, secrets and the restricted profile.
- op: add
  path: /spec/template/spec/automountServiceAccountToken
  value: false
- op: add
  path: /spec/template/spec/enableServiceLinks
  value: false
- op: add
  path: /spec/template/spec/securityContext
  value:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile:
      type: RuntimeDefault
- op: add
  path: /spec/template/spec/volumes
  value:
    - name: config
      configMap:
        name: stream-nb-config
    - name: tls
      projected:
        defaultMode: 0440
        sources:
          - secret:
              name: stream-nb-tls
              optional: true
    - name: tmp
      emptyDir:
        sizeLimit: 128Mi
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
- op: add
  path: /spec/template/spec/containers/0/envFrom
  value:
    - configMapRef:
        name: stream-nb-env
    # STREAM_NB_HTTP_TOKEN, STREAM_NB_KAFKA_SASL_PASSWORD, STREAM_NB_KAFKA_KEY_PASSWORD.
    - secretRef:
        name: stream-nb-secrets
        optional: true
- op: add
  path: /spec/template/spec/containers/0/env
  value:
    - name: STREAM_NB_CONFIG
      value: /etc/stream-nb/config/stream-nb.toml
- op: add
  path: /spec/template/spec/containers/0/volumeMounts
  value:
    - name: config
      mountPath: /etc/stream-nb/config
      readOnly: true
    - name: tls
      mountPath: /etc/stream-nb/tls
      readOnly: true
    - name: tmp
      mountPath: /tmp
