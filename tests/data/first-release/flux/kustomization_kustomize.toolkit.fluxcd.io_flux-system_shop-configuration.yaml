apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop-configuration
  namespace: flux-system
  annotations:
    plimsoll/stage: configuration
spec:
  interval: 10m
  retryInterval: 1m
  timeout: 5m
  sourceRef:
    kind: GitRepository
    name: flux-system
  path: ./flux/5002-configuration
  prune: true
  wait: false
  dependsOn:
  - name: shop-pre-hooks
