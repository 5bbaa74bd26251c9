apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: first-release
  annotations:
    argocd.argoproj.io/sync-wave: "0"
stringData:
  password: first-password
