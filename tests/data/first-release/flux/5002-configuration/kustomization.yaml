apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- secret_first-release_login.yaml
- configmap_first-release_settings.yaml
