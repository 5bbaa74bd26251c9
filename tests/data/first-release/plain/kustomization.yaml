apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- customresourcedefinition_shelves.first-release.example.com.yaml
- configmap_first-release_before.yaml
- secret_first-release_login.yaml
- configmap_first-release_settings.yaml
- shelf_first-release.example.com_first-release_top.yaml
