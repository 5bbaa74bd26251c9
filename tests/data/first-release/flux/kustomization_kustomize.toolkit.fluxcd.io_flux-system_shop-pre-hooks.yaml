apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop-pre-hooks
  namespace: flux-system
  annotations:
    plimsoll/stage: pre-hooks
spec:
  interval: 10m
  retryInterval: 1m
  timeout: 5m
  sourceRef:
    kind: GitRepository
    name: flux-system
  path: ./flux/0002-pre-hooks
  prune: true
  wait: true
  dependsOn:
  - name: shop-crds
