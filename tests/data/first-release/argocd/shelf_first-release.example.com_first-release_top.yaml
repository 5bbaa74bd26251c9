apiVersion: first-release.example.com/v1
kind: Shelf
metadata:
  name: top
  namespace: first-release
  annotations:
    argocd.argoproj.io/sync-wave: "2"
    argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true,Validate=false
spec:
  size: 1
  login: shop:first-password
