apiVersion: v1
kind: ConfigMap
metadata:
  name: before
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
  namespace: first-release
data:
  greeting: first
