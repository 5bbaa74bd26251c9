apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- configmap_first-release_before.yaml
