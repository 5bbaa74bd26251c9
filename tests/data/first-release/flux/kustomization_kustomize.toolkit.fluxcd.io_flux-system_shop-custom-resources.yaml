apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop-custom-resources
  namespace: flux-system
  annotations:
    plimsoll/stage: custom-resources
spec:
  interval: 10m
  retryInterval: 1m
  timeout: 5m
  sourceRef:
    kind: GitRepository
    name: flux-system
  path: ./flux/5005-custom-resources
  prune: true
  wait: true
  dependsOn:
  - name: shop-configuration
