apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: first-release
  annotations:
    argocd.argoproj.io/sync-wave: "0"
data:
  greeting: first
