apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- shelf_first-release.example.com_first-release_top.yaml
